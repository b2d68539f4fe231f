# Relacy replaces operator new and switches stacks with longjmp, and no sanitizer survives that.
if get_option('b_sanitize') != 'none' or not cpp.has_header('relacy/relacy.hpp')
  subdir_done()
endif

protocol_headers = []
foreach name : ['claim_mark', 'funnel', 'help_board', 'leases', 'order_window', 'published_list',
                'read_claim', 'ready_set', 'rx_ring', 'send_progress', 'shard_rings', 'sleep_gate',
                'staged_intake', 'try_lock', 'watch_post']
  protocol_headers += files('../../lib/ring' / name + '.hpp')
endforeach

mutants = custom_target(
  output: 'mutants.hpp', input: 'mutate.py', depend_files: protocol_headers,
  command: [find_program('python3'), '@INPUT@', meson.project_source_root() / 'lib/ring',
            '@OUTPUT@'])

# Relacy's operator delete has no sized form, and glibc's fortified longjmp refuses its fibers.
test('relacy',
     executable('relacy_test', 'relacy_test.cpp', mutants, include_directories: includes,
                cpp_args: ['-fno-sized-deallocation', '-U_FORTIFY_SOURCE'],
                override_options: ['optimization=1'], dependencies: gtest_main),
     suite: 'ring', timeout: 300)
