stress_packages = [gtest_main, threads]
test('ring stress',
     executable('stress_test', 'stress_test.cpp', plan_sources, include_directories: includes,
                dependencies: stress_packages),
     suite: 'ring', timeout: 120)

# The core needs no DPDK, so it can run under ThreadSanitizer inside the ordinary build.
if get_option('b_sanitize') == 'none' and cpp.has_link_argument('-fsanitize=thread')
  test('ring stress under tsan',
       executable('stress_test_tsan', 'stress_test.cpp', plan_sources,
                  include_directories: includes,
                  cpp_args: ['-fsanitize=thread', '-g1', '-DTUTTI_UNDER_TSAN'],
                  link_args: '-fsanitize=thread', override_options: ['optimization=1'],
                  dependencies: stress_packages),
       env: {'TSAN_OPTIONS': 'halt_on_error=1'}, suite: 'ring', timeout: 120)
endif

rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h',
                              required: get_option('tests'))
if rapidcheck.found()
  test('ring freezes and properties',
       executable('ring_test', 'freeze_test.cpp', 'property_test.cpp', plan_sources,
                  include_directories: includes, override_options: ['optimization=1'],
                  dependencies: [gtest_main, rapidcheck]),
       env: {'RC_PARAMS': 'seed=1 max_success=500'}, suite: 'ring', timeout: 120)
endif

test('short soak', executable('soak', 'soak.cpp', dependencies: dpdk_test),
     args: ['1M', '1', '2', '8'], suite: 'ring', timeout: 120)
