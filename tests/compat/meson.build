# A sanitized library cannot be used with pkg-config alone, and the other tests run the programs.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

test('compat', pytest, args: pytest_args + meson.current_source_dir(), env: pytest_env,
     depends: [tutti_fwd, tutti_model, tutti_run, tutti_preload, top_library],
     suite: 'compat', timeout: 1200)
