up_to_prefix = ''
foreach part : get_option('libdir').split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach
package_names = []
foreach package : rx_packages
  package_names += package.name()
endforeach
foreach name : ['tutti-config.cmake', 'tutti-config-version.cmake']
  configure_file(
    input: name + '.in', output: name, install_dir: get_option('libdir') / 'cmake/tutti',
    configuration: {'VERSION': meson.project_version(), 'ABI': abi,
                    'RX_PACKAGES': ' '.join(package_names),
                    'HEADERS_FROM_LIBRARIES': up_to_prefix / get_option('includedir')})
endforeach
