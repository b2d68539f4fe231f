plan_sources = files('sleep/estimator.cpp', 'sleep/plan.cpp')
poll_sources += plan_sources

# For tutti-model and the tests. The installed libraries do not carry it.
simulator_sources = files('formulas.cpp', 'simulated_intake.cpp', 'simulator.cpp')

shard_simulator = files('shard_simulator.cpp')  # For a benchmark and its test.
