rx_sources += files('flow.cpp')
shard_sources = files('filer.cpp', 'holder.cpp', 'inlet.cpp', 'shard_set.cpp')
top_sources += shard_sources
