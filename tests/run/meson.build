views_test = executable('views_test', 'real_queues_test.cpp', 'views_test.cpp',
                        dependencies: [dpdk_test, net_ring])
foreach name, run : {'views': [['--share'], '-by_flow.*'],
                     'shards': [['--by-flow'], 'by_flow.*:any_port.*'],
                     'plain ports': [[], 'any_port.*']}
  test(name, tutti_run, args: [run[0], '--', views_test, '--gtest_filter=' + run[1]],
       depends: tutti_preload, suite: 'run', timeout: 60)
endforeach

pmds_test = executable('pmds_test', 'pmds_test.cpp', dependencies: nic_test,
                       override_options: 'optimization=0')
foreach suite, options : {'shared': [], 'native': ['--native']}
  test(suite + ' PMDs', tutti_run, depends: tutti_preload, suite: 'run', timeout: 60,
       args: ['--share', options, '--', pmds_test, '--gtest_filter=@0@.*'.format(suite)])
endforeach

test('run', pytest, args: pytest_args + files('test_run.py'), env: pytest_env,
     depends: [tutti_run, tutti_preload, tutti_static_preload, clock_nic], suite: 'run', timeout: 240)
test('loops', pytest, args: pytest_args + files('test_loops.py'), env: pytest_env,
     depends: [tutti_run, tutti_preload, clock_nic, stock_fwd], suite: 'run', timeout: 240)
test('static', pytest, args: pytest_args + files('test_static.py'), env: pytest_env,
     depends: [tutti_run, tutti_static_preload, tutti_relink, rx_library, poll_library, top_library],
     suite: 'run', timeout: 1200)
test('install', pytest, args: pytest_args + files('test_install.py'), env: pytest_env,
     depends: [tutti_run, tutti_preload, tutti_fwd, rx_library, poll_library, top_library],
     suite: 'run', timeout: 1200)
