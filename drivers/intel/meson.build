rx_sources += files('adoption.cpp', 'family.cpp', 'port.cpp', 'ring.cpp',
                    'shadow.cpp', 'survey.cpp')
if host_machine.cpu_family() == 'x86_64'
  rx_sources += files('avx2.cpp', 'avx512.cpp', 'sse4.cpp')
endif
device_drivers += 'intel'
