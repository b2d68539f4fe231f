rx_sources += files('idle_bursts.cpp', 'port.cpp', 'queues.cpp')
device_drivers += 'ethdev'
