// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <sstream>

#include <rte_ethdev.h>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"
#include "apps/run/elf_file.hpp"

namespace tutti::preload {
namespace {

namespace fs = std::filesystem;

constexpr const char* relink =
    "link it again, with the options of `pkg-config --libs tutti-run` ahead of DPDK's";
constexpr const char* use_the_call =
    "call tutti_poll_attach() or tutti::attach_poller() in its source instead";
constexpr const char* name_it_last =
    "put wrappers before tutti-run, and the DPDK program itself after it";

[[noreturn]] void refuse(const fs::path& program, const std::string& fault,
                         const std::string& remedy) {
    throw config_error(app::quoted(program.native()) + " " + fault + "; " + remedy);
}

bool is_runnable(const fs::path& file) {
    std::error_code ignored;
    return fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

void require_whole(const fs::path& path, const elf_file& file) {
    using enum elf_file::state;
    switch (file.found) {
        case unreadable:
            refuse(path, "cannot be read, so its DPDK cannot be checked",
                   "give it read permission");
        case script:
            refuse(path, "is a script", name_it_last);
        case not_elf:
            refuse(path, "is not an ELF program", name_it_last);
        case cut_short:
            refuse(path, "is cut short", "build or install it again");
        case whole:
            return;
    }
}

/// The loader ignores LD_PRELOAD where the kernel sets AT_SECURE: see ld.so(8).
void require_no_new_privilege(const fs::path& program) {
    struct stat file {};
    struct statvfs mount {};
    if (stat(program.c_str(), &file) != 0 || statvfs(program.c_str(), &mount) != 0 ||
        (mount.f_flag & ST_NOSUID) != 0) {
        return;
    }
    const char* gain = nullptr;
    if ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) {
        gain = "is set-user-ID";
    } else if ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()) {
        gain = "is set-group-ID";
    } else if (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0) {
        gain = "has file capabilities";
    }
    if (gain != nullptr) {
        refuse(program, std::string{gain} + ", so the loader would ignore a preloaded library",
               use_the_call);
    }
}

/// Every library that `file` would load, as ldd prints them. If the loader fails, the program is
/// refused in the loader's own words.
std::string list_libraries(const std::string& loader, const fs::path& file) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw device_error(std::string{"cannot make a pipe: "} + std::strerror(errno));
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    const fs::path real = fs::canonical(file);  // $ORIGIN is where the file is, not a link to it.
    const std::array<const char*, 4> words{loader.c_str(), "--list", real.c_str(), nullptr};
    pid_t child = 0;
    const int error = posix_spawn(&child, words[0], &actions, nullptr,
                                  const_cast<char* const*>(words.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    std::string listing;
    std::array<char, 4096> piece{};
    for (ssize_t n = 0; (n = read(ends[0], piece.data(), piece.size())) > 0;) {
        listing.append(piece.data(), n);
    }
    close(ends[0]);
    if (error != 0) {
        refuse(file, "needs the loader " + app::quoted(loader) + ", which cannot be run",
               "build it for this system");
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status != 0) {
        const std::string said = listing.substr(0, listing.find_last_not_of('\n') + 1);
        refuse(file, "cannot be loaded: " + app::quoted(said),
               "install what it lacks, or set LD_LIBRARY_PATH");
    }
    return listing;
}

/// The first name in `listing` that starts with `stem`, such as "librte_ethdev.so.23".
std::string soname_in(const std::string& listing, const std::string& stem) {
    const std::size_t at = listing.find(stem);
    return at == std::string::npos ? ""
                                   : listing.substr(at, listing.find_first_of(" :\n", at) - at);
}

void require_same_abi(const fs::path& program, const std::string& theirs, const std::string& ours) {
    const std::string their_dpdk = soname_in(theirs, "librte_ethdev.so");
    const std::string our_dpdk = soname_in(ours, "librte_ethdev.so");
    if (their_dpdk.empty()) {
        refuse(program, "neither loads DPDK nor exports its symbols",
               std::string{"if DPDK is linked into it, "} + relink + "; otherwise " + name_it_last);
    }
    if (their_dpdk != our_dpdk) {
        refuse(program, "uses " + their_dpdk + ", another DPDK ABI than Tutti's " + our_dpdk,
               std::string{"build Tutti against that DPDK, or "} + use_the_call);
    }
}

/// For a program that has DPDK linked in. The library itself checks DPDK's version.
void require_bindable(const fs::path& program, const elf_file& file, const elf_file& ours,
                      const settings& wanted) {
    if (wanted.share) {
        refuse(program, "has DPDK linked in, so its queues cannot be shared from outside", relink);
    }
    for (const std::string& name : ours.imports) {
        if (name.find("rte_") != std::string::npos && !file.exports.contains(name)) {
            refuse(program, "has DPDK linked in, and does not export its " + name, relink);
        }
    }
    if (file.exports.at("rte_eth_fp_ops") != sizeof rte_eth_fp_ops) {
        refuse(program, "has a DPDK of another version or max_ethports than Tutti's",
               "build Tutti against that DPDK");
    }
}

/// LD_PRELOAD is split at spaces and colons, with no escape, so such a path goes by descriptor.
std::string preload_name(const fs::path& library) {
    if (library.native().find_first_of(" :$") == std::string::npos) {
        return library;
    }
    return "/proc/self/fd/" + std::to_string(open(library.c_str(), O_RDONLY));
}

}  // namespace

fs::path find_program(const std::string& name) {
    if (name.find('/') != std::string::npos) {
        if (!is_runnable(name)) {
            refuse(name, "is not an executable file", "check its path and its permissions");
        }
        return name;
    }
    const char* path = std::getenv("PATH");
    std::istringstream folders{path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin"};
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (fs::path file = fs::path{folder.empty() ? "." : folder} / name; is_runnable(file)) {
            return file;
        }
    }
    refuse(name, "is not a program on the PATH", "give its path");
}

preloads require_preloadable(const fs::path& program, const settings& wanted,
                             const library_finder& find) {
    const elf_file file{program};
    require_whole(program, file);
    if (!file.relinked_with.empty()) {
        if (file.relinked_with != TUTTI_VERSION) {
            refuse(program, "was linked with Tutti " + app::quoted(file.relinked_with), relink);
        }
        return {};
    }
    // A program that loads DPDK may have its own copy of a variable, but never of a function.
    const bool has_dpdk = file.exports.contains("rte_eth_dev_is_valid_port");
    const fs::path library = find(has_dpdk ? "libtutti-run-static.so" : "libtutti-run.so");
    const elf_file ours{library};
    if (file.machine != ours.machine) {
        refuse(program, "is built for another architecture", use_the_call);
    }
    if (file.loader.empty()) {
        refuse(program, "is statically linked, so nothing can be preloaded into it", relink);
    }
    require_no_new_privilege(program);

    const std::string their_list = list_libraries(file.loader, program);
    const std::string our_list = list_libraries(file.loader, library);
    if (has_dpdk) {
        require_bindable(program, file, ours, wanted);
    } else {
        require_same_abi(program, their_list, our_list);
    }
    return {soname_in(their_list + our_list, "libasan.so"), preload_name(library)};
}

}  // namespace tutti::preload
