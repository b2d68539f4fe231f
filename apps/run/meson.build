preload_dir = get_option('prefix') / get_option('libdir') / 'tutti'
preload_exports = meson.current_source_dir() / 'preload/exports.map'

tutti_preload = shared_library('tutti-run',
  'preload/configure.cpp', 'preload/interrupts.cpp', 'preload/lcores.cpp', 'preload/other_work.cpp',
  'preload/ports.cpp', 'preload/process.cpp', 'preload/queues.cpp', 'preload/real_queue.cpp',
  'preload/rx_setups.cpp', 'preload/shared_port.cpp', 'preload/shared_rx.cpp',
  'preload/shared_tx.cpp', 'preload/vhost.cpp',
  cpp_args: '-DALLOW_EXPERIMENTAL_API',
  link_args: '-Wl,--version-script=' + preload_exports, link_depends: preload_exports,
  dependencies: [tutti_private, dependency('dl')],
  install: true, install_dir: preload_dir)

tutti_run = executable('tutti-run', 'main.cpp', 'program.cpp',
  cpp_args: ['-DTUTTI_VERSION="@0@"'.format(meson.project_version()),
             '-DTUTTI_BIN_DIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
             '-DTUTTI_PRELOAD_DIR="@0@"'.format(preload_dir)],
  dependencies: [units, poll_private, rx_private],
  install: true)
