fwd_l3 = declare_dependency(
  link_with: static_library('l3', 'l3/route_file.cpp', 'l3/route_table.cpp', 'l3/router.cpp',
                            dependencies: [quiet_eal, dependency('icu-uc', include_type: 'system')]),
  dependencies: quiet_eal)

fwd_sources = files(
  'alarm.cpp', 'command_line.cpp', 'forwarder.cpp', 'handler.cpp', 'main.cpp', 'options.cpp',
  'commands.cpp', 'one_team.cpp', 'pool_size.cpp', 'prompt.cpp', 'text_output.cpp',
  'output_paths.cpp', 'recorder.cpp', 'report.cpp', 'summary.cpp', 'supervisor.cpp', 'tally.cpp',
  'topology.cpp', 'peers/devices.cpp', 'peers/dispatch.cpp', 'peers/replays.cpp',
  'peers/teams.cpp')
fwd_sources += vcs_tag(input: 'commit.cpp.in', output: 'commit.cpp', command: [
  'sh', '-c', 'git -C "$0" describe --always --dirty 2>/dev/null', meson.project_source_root()])

tutti_fwd = executable('tutti-fwd', fwd_sources,
  cpp_args: '-DTUTTI_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [tutti_private, quiet_eal, fwd_l3, command_line, json],
  install: true)
