top_sources += files('intake.cpp', 'launch.cpp', 'ordered_exit.cpp', 'run.cpp', 'sender.cpp',
                     'team.cpp', 'worker.cpp')
