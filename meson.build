project('tutti', 'c', 'cpp',
  version: '0.3.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0.0',
  default_options: ['cpp_std=c++20', 'c_std=gnu11', 'buildtype=release', 'warning_level=2'])

cpp = meson.get_compiler('cpp')
# Options are structs whose members all have defaults, so naming only some of them is no slip.
add_project_arguments(
  cpp.get_supported_arguments('-Wno-missing-field-initializers', '-Wno-tsan'),
  '-fvisibility=hidden', '-fvisibility-inlines-hidden',
  language: 'cpp')

# Public headers are <tutti/name.hpp>; private ones are named from the root, "lib/ring/name.hpp".
public_includes = include_directories('include')
includes = [public_includes, include_directories('.')]

threads = dependency('threads')
dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')

# Each folder adds its files and packages to the library that it belongs to.
rx_sources = []
rx_packages = []
poll_sources = []
poll_packages = [dpdk, threads]
top_sources = []

subdir('model')
subdir('drivers')
subdir('lib')

if get_option('apps').disable_auto_if(meson.is_subproject()).allowed()
  subdir('apps')
  subdir('tests')
  subdir('bench')
endif
