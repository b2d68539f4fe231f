units = declare_dependency(
  link_with: static_library('units', 'units.cpp', 'work.cpp', include_directories: includes,
                            dependencies: fmt),
  include_directories: includes, dependencies: fmt)

command_line = declare_dependency(
  link_with: static_library('command_line', 'command_line.cpp', dependencies: [units, cli11],
                            cpp_args: '-DTUTTI_VERSION="@0@"'.format(meson.project_version())),
  dependencies: units)

quiet_eal = declare_dependency(
  link_with: static_library('eal', 'eal.cpp', 'eal_options.cpp', 'log.cpp',
                            dependencies: [units, dpdk]),
  dependencies: [units, dpdk])
