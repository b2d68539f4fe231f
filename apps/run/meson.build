preload_dir = get_option('prefix') / get_option('libdir') / 'tutti'
preload_exports = meson.current_source_dir() / 'preload/exports.map'
preload_link = {'link_args': '-Wl,--version-script=' + preload_exports,
                'link_depends': preload_exports, 'install': true, 'install_dir': preload_dir}
run_version = '-DTUTTI_VERSION="@0@"'.format(meson.project_version())

# For a program that loads DPDK's shared libraries.
tutti_preload = shared_library('tutti-run',
  'preload/configure.cpp', 'preload/interrupts.cpp', 'preload/lcores.cpp', 'preload/other_work.cpp',
  'preload/own_interrupts.cpp', 'preload/ports.cpp', 'preload/process.cpp', 'preload/queues.cpp',
  'preload/real_queue.cpp', 'preload/rx_setups.cpp', 'preload/shared_data_path.cpp',
  'preload/shared_port.cpp', 'preload/shared_rx.cpp', 'preload/shared_tx.cpp', 'preload/vhost.cpp',
  cpp_args: ['-DALLOW_EXPERIMENTAL_API', run_version],
  dependencies: [tutti_private, dependency('dl')], kwargs: preload_link)

# For one that has DPDK linked in, and exports it.
tutti_static_preload = shared_library('tutti-run-static', 'static/scout.cpp',
  objects: [poll_archive.extract_all_objects(recursive: true)],
  cpp_args: '-DALLOW_EXPERIMENTAL_API', include_directories: includes,
  override_options: 'b_lundef=false',
  dependencies: [dpdk.partial_dependency(compile_args: true, includes: true), threads],
  kwargs: preload_link)

# For linking into any program.
tutti_relink = custom_target(
  input: tutti_preload.extract_all_objects(recursive: false),
  output: ['tutti-run.o', 'tutti-run.wrap'],
  command: [find_program('static/wrap.py'), find_program('cc'),
            find_program('nm'), find_program('objcopy'), '@OUTPUT@', '@INPUT@'],
  install: true, install_dir: preload_dir)
pkgconfig.generate(
  name: 'tutti-run', description: 'What tutti-run preloads, for linking in ahead of a static DPDK',
  version: meson.project_version(),
  variables: {'libraries': '${libdir}', 'objects': '${libdir}/tutti'},
  uninstalled_variables: {'libraries': '${prefix}/lib', 'objects': '${prefix}/apps/run'},
  libraries: ['-Wl,@${objects}/tutti-run.wrap', '${objects}/tutti-run.o', '-L${libraries}',
              static_names['tutti'], '-lstdc++', '-lm', '-pthread'])

tutti_run = executable('tutti-run', 'elf_file.cpp', 'main.cpp', 'options.cpp', 'program.cpp',
  cpp_args: [run_version,
             '-DTUTTI_BIN_DIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
             '-DTUTTI_PRELOAD_DIR="@0@"'.format(preload_dir)],
  dependencies: [command_line, poll_private, rx_private,
                 dependency('libelf', include_type: 'system')],
  install: true)
