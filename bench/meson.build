gbench = dependency('benchmark', include_type: 'system', required: get_option('benchmarks'))
if not gbench.found()
  subdir_done()
endif

if is_variable('emulated_nics')
  benchmark('nic', executable('bench-nic', 'nic/contender.cpp', 'nic/drain.cpp', 'nic/field.cpp',
                              'nic/freeze.cpp', 'nic/main.cpp',
                              dependencies: [emulated_nics, tutti_private, quiet_eal, cli11]),
            timeout: 300)
  shared_module('treadmill', 'nic/treadmill.cpp', dependencies: [emulated_nics, dpdk],
                override_options: 'b_sanitize=none')
endif

kernel_drivers = executable('kernel-drivers', 'kernel_drivers.cpp',
                            dependencies: [rx_private, quiet_eal])
benchmark('kernel-drivers', kernel_drivers, timeout: 300)

benchmark('windows',
          executable('bench-windows', 'windows.cpp', dependencies: [rx_private, quiet_eal]))

foreach name : ['claim', 'pipelines']
  # rte_reorder's sequence number is experimental in DPDK 22.11.
  benchmark(name, executable('bench-' + name, name + '.cpp', cpp_args: '-DALLOW_EXPERIMENTAL_API',
                             dependencies: [gbench, tutti_private, quiet_eal]), timeout: 300)
endforeach

benchmark('gateway', executable('bench-gateway', 'gateway.cpp',
                                dependencies: [gbench, tutti_private, quiet_eal, libcrypto]))

benchmark('worker', executable('bench-worker', 'worker.cpp', '../drivers/replay/synth_frames.cpp',
                               dependencies: [tutti_dep, quiet_eal]))

benchmark('flows', executable('bench-flows', 'flows/dpdk_peers.cpp', 'flows/main.cpp',
                              dependencies: [gbench, tutti_private, quiet_eal]), timeout: 300)
executable('bench-flow-scaling', 'flows/scaling.cpp', shard_simulator, include_directories: includes)

benchmark('moving',
          executable('bench-moving', 'moving/contenders.cpp', 'moving/main.cpp',
                     'moving/simulated.cpp', 'moving/traffic.cpp',
                     cpp_args: '-DALLOW_EXPERIMENTAL_API',  # For rte_event_maintain, in DPDK 22.11.
                     dependencies: [gbench, tutti_private, quiet_eal, cli11, json, simulator]),
          timeout: 300)
