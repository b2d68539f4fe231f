fmt = dependency('fmt', include_type: 'system')
cli11 = dependency('CLI11', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')

subdir('common')
subdir('fwd')
subdir('check')
subdir('model')
subdir('run')

# The Python programs. Each is a package, with a launcher for the build tree and one to install.
launcher = files('common/launcher.py')
python_folder = get_option('prefix') / get_option('datadir') / 'tutti'
foreach name : ['ctl', 'lab']
  names = {'NAME': 'tutti-' + name, 'VERSION': meson.project_version()}
  install_subdir(name / 'tutti_' + name, install_dir: python_folder,
                 exclude_directories: ['__pycache__', 'experiments/__pycache__',
                                       'versus/__pycache__'])
  install_data(
    configure_file(input: launcher, output: name + '-launcher', configuration: names + {
      'PROGRAMS': get_option('prefix') / get_option('bindir'), 'PACKAGES': python_folder}),
    rename: 'tutti-' + name, install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
  subdir(name)
endforeach

subdir('examples')

# Each program's man page is made from its --help.
help2man = find_program('help2man', required: false, disabler: true)
pages = {
  'tutti-check': [tutti_check, 'try native claims on a NIC'],
  'tutti-ctl': [tutti_ctl, 'watch and steer a running program that uses Tutti'],
  'tutti-fwd': [tutti_fwd, 'forward packets with threads that share a queue, and sleep'],
  'tutti-lab': [tutti_lab, 'run experiments on latency and CPU use'],
  'tutti-model': [tutti_model, 'predict the latency and CPU use of a poller'],
  'tutti-run': [tutti_run, 'give an unmodified DPDK program shared queues and sleep'],
}
foreach name, page : meson.can_run_host_binaries() ? pages : {}
  custom_target(input: page[0], output: name + '.1', install: true,
                install_dir: get_option('mandir') / 'man1', env: {'COLUMNS': '200'},
                command: [help2man, '--no-info', '--name', page[1], '--output', '@OUTPUT@', '@INPUT@'])
endforeach
