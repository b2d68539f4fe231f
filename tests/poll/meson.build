test('poll', executable('poll_test', 'borrowed_test.cpp', 'diagnosis_test.cpp', 'placement_test.cpp',
                        'poller_test.cpp', 'power_test.cpp', 'timers_test.cpp',
                        dependencies: [dpdk_test, net_ring]),
     suite: 'poll', timeout: 180)
test('poll-report', pytest, args: pytest_args + files('test_report.py'), env: pytest_env,
     depends: tutti_fwd, suite: 'poll', timeout: 180)
