test('l3', executable('l3-test', 'l3_test.cpp', dependencies: [dpdk_test, fwd_l3]),
     suite: 'l3', protocol: 'gtest', timeout: 120)
test('l3 mode', pytest, args: pytest_args + files('test_l3_mode.py'), env: pytest_env,
     depends: tutti_fwd, suite: 'l3', timeout: 120)
test('monitor example', pytest, args: pytest_args + files('test_paper_examples.py'),
     env: pytest_env, depends: flow_monitor_example, suite: 'l3', timeout: 120)
test('gateway example', pytest, args: pytest_args + files('test_gateway.py'), env: pytest_env,
     depends: gateway_example, suite: 'l3', timeout: 120)
