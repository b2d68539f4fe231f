# Optimised in every build, since it would otherwise take most of a sanitized test run.
simulator = declare_dependency(
  link_with: static_library('simulator', simulator_sources, include_directories: includes,
                            override_options: 'optimization=2'),
  dependencies: poll_private)

tutti_model = executable('tutti-model', 'main.cpp', 'forecast.cpp', 'json.cpp', 'load.cpp',
                         'modes.cpp', 'options.cpp', 'probe.cpp', 'question.cpp', 'text.cpp',
                         dependencies: [simulator, tutti_private, quiet_eal, command_line, json],
                         install: true)
