test('worker', executable('worker_test', 'stall_test.cpp', 'step_test.cpp', 'streak_test.cpp',
                          'worker_test.cpp', override_options: 'optimization=1', dependencies: dpdk_test),
     suite: 'worker', protocol: 'gtest', timeout: 180)
