poll_sources += files('borrowed/attach.cpp', 'borrowed/borrowed_queue.cpp', 'borrowed/grace.cpp',
                      'borrowed/loop.cpp', 'borrowed/polled_ring.cpp', 'borrowed/roster.cpp',
                      'borrowed/watch_seat.cpp',
                      'diagnosis.cpp',
                      'ethdev_watch.cpp', 'pacer.cpp',
                      'option_checks.cpp', 'placement.cpp', 'poller.cpp', 'power.cpp', 'prompt_wakeups.cpp',
                      'queue_set.cpp', 'steering.cpp', 'telemetry.cpp',
                      'timers_ahead.cpp', 'topology.cpp', 'waiting_room.cpp')
