top_sources += files('admission.cpp', 'intake.cpp', 'launch.cpp', 'ordered_exit.cpp', 'run.cpp',
                     'sender.cpp', 'team.cpp', 'worker.cpp')
