test('flow', executable('flow_test', 'fragment_test.cpp', 'hand_off_test.cpp', 'homes_test.cpp',
                        'key_test.cpp', 'shard_test.cpp', 'sorter_test.cpp', 'simulator_test.cpp',
                        'synth_test.cpp', shard_simulator, shard_sources,
                        override_options: 'optimization=1', dependencies: dpdk_test),
     suite: 'flow', protocol: 'gtest', timeout: 180)

if get_option('b_sanitize') == 'none' and cpp.has_link_argument('-fsanitize=thread')
  test('shards under tsan',
       executable('race_test', 'race_test.cpp', shard_sources,
                  cpp_args: ['-fsanitize=thread', '-g1'], link_args: '-fsanitize=thread',
                  override_options: 'optimization=1', dependencies: dpdk_test),
       env: {'TSAN_OPTIONS': 'halt_on_error=1'}, suite: 'flow', protocol: 'gtest', timeout: 180)
endif

rss_test = executable('rss_test', 'rss_test.cpp', override_options: 'optimization=0',
                      dependencies: dpdk_test)
foreach name, options : {'by_default': [], 'with_a_flow_key': ['--flow-key', 'inner']}
  test('rss ' + name, tutti_run, depends: tutti_preload, suite: 'flow', timeout: 60,
       args: ['--by-flow', options, '--', rss_test, '--gtest_filter=@0@.*'.format(name)])
endforeach

test('flow programs', pytest, args: pytest_args + meson.current_source_dir(), env: pytest_env,
     depends: [tutti_fwd, tutti_run, tutti_preload, firewall_example, flow_monitor_example,
               executable('lcore-tables', 'lcore_tables.c', dependencies: dpdk),
               executable('conversations', 'conversations.cpp', override_options: 'optimization=1',
                          dependencies: [quiet_eal, tutti_private])],
     suite: 'flow', timeout: 240)

# scripts/fuzz builds this with Clang. Here it is only checked, and made known to clang-tidy.
static_library('flow_fuzz', 'fuzz.cpp', include_directories: includes,
               override_options: 'optimization=0')
