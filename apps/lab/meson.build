tutti_lab = configure_file(input: launcher, output: 'tutti-lab', configuration: names + {
  'PROGRAMS': meson.current_build_dir(), 'PACKAGES': meson.current_source_dir()})

# The clock NIC, and the program that `tutti-lab versus-stock` runs on it.
lab_dir = get_option('prefix') / get_option('libdir') / 'tutti'

clock_nic_model = declare_dependency(
  link_with: static_library('clock_nic_model', 'nic/outcome.cpp', 'nic/settings.cpp',
                            'nic/traffic.cpp', dependencies: units),
  dependencies: units)

clock_nic = shared_library('tutti-clock-nic',
  'nic/eal.cpp', 'nic/ethdev.cpp', 'nic/port.cpp', 'nic/queues.cpp',
  dependencies: [clock_nic_model, dpdk, threads, dependency('dl')],
  install: true, install_dir: lab_dir)

stock_fwd = executable('stock-fwd', 'stock_fwd.cpp', dependencies: [units, dpdk],
                       install: true, install_dir: lab_dir)
