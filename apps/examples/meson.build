count_example = executable('count', 'count.c', dependencies: tutti_dep)

flow_monitor_example = executable('flow-monitor', 'flow_monitor.cpp', dependencies: tutti_dep)
firewall_example = executable('firewall', 'firewall.cpp', dependencies: tutti_dep)
libcrypto = dependency('libcrypto', include_type: 'system', required: false, disabler: true)
gateway_example = executable('esp-gateway', 'esp_gateway.cpp', dependencies: [tutti_dep, libcrypto])

forwarder_examples = [
  executable('shared-queue', 'shared_queue.cpp', dependencies: tutti_dep),
  executable('paced-loop', 'paced_loop.cpp', dependencies: tutti_dep),
  executable('forwarder', 'forwarder.cpp', dependencies: tutti_dep),
]
