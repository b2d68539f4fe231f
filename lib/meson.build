subdir('capture')
subdir('rx')
subdir('tx')
subdir('flow')
subdir('meters')
subdir('poll')
subdir('worker')
subdir('c')

# The project's own programs and tests link these archives, and so reach private headers too.
rx_archive = static_library('rx', rx_sources, include_directories: includes,
                            dependencies: rx_packages, pic: true)
poll_archive = static_library('poll', poll_sources, include_directories: includes,
                              dependencies: poll_packages, pic: true)
top_archive = static_library('top', top_sources, include_directories: includes,
                             dependencies: [dpdk, threads], pic: true)

rx_private = declare_dependency(link_with: rx_archive, include_directories: includes,
                                dependencies: rx_packages)
poll_private = declare_dependency(link_with: poll_archive, include_directories: includes,
                                  dependencies: poll_packages)
tutti_private = declare_dependency(link_with: top_archive,
                                   dependencies: [rx_private, poll_private])

# What is installed is made of the same objects. Until 1.0, each minor release has its own soname.
version = meson.project_version().split('.')
abi = version[0] == '0' ? '0.' + version[1] : version[0]
exports = meson.current_source_dir() / 'exports.map'
installed = {
  'version': meson.project_version(),
  'soversion': abi,
  'link_language': 'cpp',
  'link_args': '-Wl,--version-script=' + exports,
  'link_depends': exports,
  'install': true,
}
rx_library = both_libraries('tutti-rx', objects: rx_archive.extract_all_objects(recursive: true),
                            dependencies: rx_packages, kwargs: installed)
poll_library = both_libraries('tutti-poll',
                              objects: poll_archive.extract_all_objects(recursive: true),
                              dependencies: poll_packages, kwargs: installed)
top_library = both_libraries('tutti', objects: top_archive.extract_all_objects(recursive: true),
                             link_with: [rx_library, poll_library], dependencies: [dpdk, threads],
                             install_rpath: '$ORIGIN', kwargs: installed)
alias_target('libraries', top_library.get_shared_lib())
subdir('cmake')
install_subdir(meson.project_source_root() / 'include/tutti', install_dir: get_option('includedir'))

# Outside /usr the loader does not find a library unaided, so programs are told where it is.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']
# DPDK 22.11's headers draw warnings in C++20, unless they are system headers.
dpdk_headers = dpdk.get_variable(pkgconfig: 'includedir', default_value: '')
quiet_dpdk = dpdk_headers.endswith('/dpdk') ? ['-isystem' + dpdk_headers] : []
pkgconfig = import('pkgconfig')
pkgconfig.generate(rx_library, requires: 'libdpdk', libraries: run_path,
                   libraries_private: ['-lstdc++', '-lm'], extra_cflags: quiet_dpdk,
                   description: 'DPDK receive and transmit queues that threads share')
pkgconfig.generate(poll_library, requires: 'libdpdk', libraries: run_path,
                   libraries_private: ['-lstdc++', '-lm'], extra_cflags: quiet_dpdk,
                   description: 'Sleep-and-wake polling for DPDK queues')
pkgconfig.generate(top_library, requires: [rx_library, poll_library],
                   description: 'Shared queues and sleeping pollers for DPDK, in C and C++')

# What the examples link, and what dependency() finds when Tutti is a subproject.
if get_option('default_library') == 'static'
  rx_library = rx_library.get_static_lib()
  poll_library = poll_library.get_static_lib()
  top_library = top_library.get_static_lib()
endif
tutti_rx_dep = declare_dependency(link_with: rx_library, include_directories: public_includes,
                                  dependencies: [dpdk, threads])
tutti_poll_dep = declare_dependency(link_with: poll_library, include_directories: public_includes,
                                    dependencies: [dpdk, threads])
tutti_dep = declare_dependency(link_with: top_library, dependencies: [tutti_rx_dep, tutti_poll_dep])
meson.override_dependency('tutti-rx', tutti_rx_dep)
meson.override_dependency('tutti-poll', tutti_poll_dep)
meson.override_dependency('tutti', tutti_dep)

# The install_rpath of an installed program that links those.
tutti_install_rpath = get_option('prefix') / get_option('libdir')
