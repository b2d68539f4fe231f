subdir('capture')
subdir('rx')
subdir('tx')
subdir('flow')
subdir('meters')
subdir('poll')
subdir('worker')
subdir('c')

# PREFETCHW is harmless on the few x86-64 CPUs that lack it.
write_prefetch = host_machine.cpu_family() == 'x86_64' ? ['-mprfchw'] : []

# The project's own programs and tests link these archives, and so reach private headers too.
rx_archive = static_library('rx', rx_sources, include_directories: includes,
                            dependencies: [dpdk, threads, rx_packages], pic: true)
poll_archive = static_library('poll', poll_sources, include_directories: includes,
                              dependencies: poll_packages, pic: true)
# Between bursts, the worker copies small structs that were just stored field by field. A vector
# load of those would stall the CPU.
top_archive = static_library('top', top_sources, include_directories: includes,
                             cpp_args: ['-fno-plt', '-fno-tree-slp-vectorize', write_prefetch],
                             dependencies: [dpdk, threads], pic: true)

rx_private = declare_dependency(link_with: rx_archive, include_directories: includes,
                                dependencies: [dpdk, threads, rx_packages])
poll_private = declare_dependency(link_with: poll_archive, include_directories: includes,
                                  dependencies: poll_packages)
tutti_private = declare_dependency(link_with: top_archive,
                                   dependencies: [rx_private, poll_private])

# What is installed is made of the same objects. Until 1.0, each minor release has its own soname.
version = meson.project_version().split('.')
abi = version[0] == '0' ? '0.' + version[1] : version[0]
exports = meson.current_source_dir() / 'exports.map'
installed = {
  'version': meson.project_version(),
  'soversion': abi,
  'link_language': 'cpp',
  # A library calls its own functions directly, so the C calls cost next to nothing over C++'s.
  'link_args': ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions'],
  'link_depends': exports,
  'install': true,
}
rx_library = both_libraries('tutti-rx', 'base/one_dpdk.cpp',
                            objects: rx_archive.extract_all_objects(recursive: true),
                            dependencies: [dpdk, threads, rx_packages], kwargs: installed)
poll_library = both_libraries('tutti-poll', 'base/one_dpdk.cpp',
                              objects: poll_archive.extract_all_objects(recursive: true),
                              dependencies: poll_packages, kwargs: installed)
top_library = both_libraries('tutti', objects: top_archive.extract_all_objects(recursive: true),
                             link_with: [rx_library, poll_library], dependencies: [dpdk, threads],
                             install_rpath: '$ORIGIN', kwargs: installed)
alias_target('libraries', top_library.get_shared_lib())
subdir('cmake')
install_subdir(meson.project_source_root() / 'include/tutti', install_dir: get_option('includedir'))

# Outside /usr the loader does not find a library unaided, so programs are told where it is.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libraries}']
# DPDK 22.11's headers draw warnings in C++20, unless they are system headers.
dpdk_headers = dpdk.get_variable(pkgconfig: 'includedir', default_value: '')
quiet_dpdk = dpdk_headers.endswith('/dpdk') ? ['-isystem' + dpdk_headers] : []
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'tutti-libs', description: 'For the other Tutti packages alone',
  version: meson.project_version(),
  variables: {'libraries': '${libdir}', 'headers': '${includedir}'},
  uninstalled_variables: {'libraries': '${prefix}/lib', 'headers': '${srcdir}/include'},
  libraries: ['-L${libraries}', '-Wl,--as-needed', '-ltutti', '-ltutti-rx', '-ltutti-poll', run_path],
  extra_cflags: ['-I${headers}', quiet_dpdk])

# As in DPDK's own package, a static link takes the archives first, and then needs no shared
# library. Each package requires DPDK once, since its whole archives must not be named twice.
static_names = {'tutti-rx': ['-l:libtutti-rx.a'], 'tutti-poll': ['-l:libtutti-poll.a']}
static_names += {'tutti': ['-l:libtutti.a', static_names['tutti-rx'], static_names['tutti-poll']]}
foreach name, about : {'tutti-rx': 'DPDK receive and transmit queues that threads share',
                       'tutti-poll': 'Sleep-and-wake polling for DPDK queues',
                       'tutti': 'Shared queues and sleeping pollers for DPDK, in C and C++'}
  pkgconfig.generate(name: name, description: about, version: meson.project_version(),
                     requires: ['tutti-libs', 'libdpdk'],
                     requires_private: name == 'tutti-poll' ? [] : rx_packages,
                     libraries_private: [static_names[name], '-lstdc++', '-lm'])
endforeach

# What the examples link, and what dependency() finds when Tutti is a subproject.
if get_option('default_library') == 'static'
  rx_library = rx_library.get_static_lib()
  poll_library = poll_library.get_static_lib()
  top_library = top_library.get_static_lib()
endif
tutti_rx_dep = declare_dependency(link_with: rx_library, include_directories: public_includes,
                                  dependencies: [dpdk, threads])
tutti_poll_dep = declare_dependency(link_with: poll_library, include_directories: public_includes,
                                    dependencies: [dpdk, threads])
tutti_dep = declare_dependency(link_with: top_library, dependencies: [tutti_rx_dep, tutti_poll_dep])
meson.override_dependency('tutti-rx', tutti_rx_dep)
meson.override_dependency('tutti-poll', tutti_poll_dep)
meson.override_dependency('tutti', tutti_dep)

# The install_rpath of an installed program that links those.
tutti_install_rpath = get_option('prefix') / get_option('libdir')
