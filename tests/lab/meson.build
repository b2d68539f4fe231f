test('clock NIC', executable('clock_nic_test', 'clock_nic_test.cpp',
                             override_options: 'optimization=0',
                             dependencies: [clock_nic_model, gtest_main]),
     suite: 'lab')
test('clock port', executable('clock_port_test', 'clock_port_test.cpp', link_with: clock_nic,
                              override_options: 'optimization=0',
                              dependencies: [quiet_eal, gtest_main]),
     suite: 'lab', timeout: 120)

# The rest of the lab is Python, so a sanitizer would only slow down the programs that it drives.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

test('lab', pytest, args: pytest_args + meson.current_source_dir(), env: pytest_env,
     depends: [tutti_fwd, tutti_model, tutti_run, tutti_preload, clock_nic, stock_fwd],
     suite: 'lab', timeout: 300)
