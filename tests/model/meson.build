test('model', executable('model_test', 'adaptive_test.cpp', 'closed_forms_test.cpp',
                         'controller_test.cpp', 'home_test.cpp', 'lookout_test.cpp',
                         'modes_test.cpp', 'schedule_test.cpp', 'sharing_test.cpp',
                         'sweep_test.cpp', 'verdict_test.cpp',
                         override_options: 'optimization=0',  # The time is in the simulator.
                         dependencies: [simulator, gtest_main]),
     suite: 'model', timeout: 180)
test('tutti-model', pytest, args: pytest_args + files('test_tutti_model.py'), env: pytest_env,
     depends: [tutti_model, tutti_fwd], suite: 'model', timeout: 180)
