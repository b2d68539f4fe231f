// SPDX-License-Identifier: BSD-3-Clause
#include "apps/common/eal.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string_view>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include <tutti/error.hpp>

#include "apps/common/runtime_folder.hpp"
#include "apps/common/units.hpp"

namespace tutti::app {
namespace {

using strings = std::vector<std::string>;

/// By prefix, since a value may be joined to its option: "-l0-3", "--lcores=0@1".
bool has_any(const strings& options, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(options, [&](const std::string& option) {
        return std::ranges::any_of(names, [&](auto name) { return option.starts_with(name); });
    });
}

bool hugepages_free() {
    std::error_code absent;
    for (const auto& size :
         std::filesystem::directory_iterator{"/sys/kernel/mm/hugepages", absent}) {
        if (unsigned pages = 0;
            std::ifstream{size.path() / "free_hugepages"} >> pages && pages > 0) {
            return true;
        }
    }
    return false;
}

std::vector<unsigned> members(const cpu_set_t& set) {
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set)) {
            cpus.push_back(cpu);
        }
    }
    return cpus;
}

strings completed(const strings& options, std::uint64_t memory_bytes, unsigned first_cpu) {
    constexpr std::uint64_t eal_megabytes = 64;  // For its own tables, and the PMDs'.
    strings all{"tutti"};
    const auto add = [&](const strings& more) { all.insert(all.end(), more.begin(), more.end()); };
    const bool wants_hugepages =
        has_any(options, {"--huge", "--socket-mem", "--in-memory", "--proc-type"});
    bool no_huge = has_any(options, {"--no-huge"});
    if (options.empty() || (!no_huge && !wants_hugepages && !hugepages_free())) {
        no_huge = true;
        add({"--no-huge"});
        if (!has_any(options, {"-a", "--allow", "-b", "--block", "--no-pci"})) {
            add({"--no-pci"});
        }
    }
    if (no_huge && !has_any(options, {"-m"})) {
        add({"-m", std::to_string(eal_megabytes + (memory_bytes >> 20U))});
    }
    if (no_huge && !has_any(options, {"--no-shconf", "--file-prefix"})) {
        add({"--no-shconf"});
    }
    if (options.empty()) {
        const std::string prefix = runtime_folder::make();
        add(prefix.empty() ? strings{"--no-telemetry"} : strings{"--file-prefix", prefix});
        std::atexit(runtime_folder::remove);
    }
    if (!eal::names_lcores(options)) {
        add({"--lcores", "0@" + std::to_string(first_cpu)});
    }
    add(options);
    return all;
}

std::string refusal_of(const strings& options, const std::string& cause) {
    std::string typed;
    for (const std::string& option : options) {
        typed += (typed.empty() ? "" : " ") + option;
    }
    return "DPDK refused the EAL options " + quoted(std::string_view{typed}) + " (" + cause +
           "); correct them, or add --log-level=debug to see more";
}

/// Collects all that is printed while it lives: the EAL writes to both streams, past its log.
class output_trap {
public:
    explicit output_trap(const strings& options) : options_{options} {
        active_ = this;
        std::atexit(explain_exit);
        std::fflush(nullptr);
        dup2(file_, STDOUT_FILENO);
        dup2(file_, STDERR_FILENO);
    }

    ~output_trap() {
        active_ = nullptr;
        std::fflush(nullptr);
        dup2(out_, STDOUT_FILENO);
        dup2(err_, STDERR_FILENO);
        for (const int fd : {file_, out_, err_}) {
            close(fd);
        }
    }

    /// The first complaint is the cause; the rest are its consequences, and the usage text.
    [[nodiscard]] std::string first_line() const {
        std::fflush(nullptr);
        std::string text(4096, '\0');
        text.resize(std::max<ssize_t>(pread(file_, text.data(), text.size(), 0), 0));
        std::istringstream lines{text};
        for (std::string line; std::getline(lines, line);) {
            if (!line.empty()) {
                return line;
            }
        }
        return rte_strerror(rte_errno);
    }

private:
    /// From DPDK 25.11, the EAL exits when it does not understand an option.
    static void explain_exit() {
        if (active_ != nullptr) {
            dprintf(active_->err_, "%s: %s\n", program_invocation_short_name,
                    refusal_of(active_->options_, active_->first_line()).c_str());
            _exit(2);
        }
    }

    static inline const output_trap* active_ = nullptr;
    const strings& options_;
    const int file_ = memfd_create("eal", MFD_CLOEXEC);
    const int out_ = dup(STDOUT_FILENO);
    const int err_ = dup(STDERR_FILENO);
};

std::uint32_t log_type() {
    static const int type = rte_log_register_type_and_pick_level("lib.tutti", RTE_LOG_NOTICE);
    return type;
}

/// A stream that passes on Tutti's own lines. rte_log flushes it after each.
FILE* filtered_log() {
    const auto write = [](void*, const char* text, std::size_t size) -> ssize_t {
        if (std::string_view{text, size}.starts_with("tutti: ")) {
            std::fwrite(text, 1, size, stderr);
        }
        return static_cast<ssize_t>(size);
    };
    static FILE* const stream = fopencookie(nullptr, "w", {.write = write});
    return stream;
}

/// The EAL starts even if a virtual device fails to probe. It may add some of its own.
bool named_vdevs_probed(const strings& arguments) {
    rte_dev_iterator each{};
    const rte_device* device = nullptr;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Experimental in DPDK 22.11.
    RTE_DEV_FOREACH(device, "bus=vdev", &each) {
        const auto names_it = [&](const std::string& argument) {
            return argument.find(rte_dev_name(device)) != std::string::npos;
        };
        if (rte_dev_is_probed(device) == 0 && std::ranges::any_of(arguments, names_it)) {
            return false;
        }
    }
#pragma GCC diagnostic pop
    return true;
}

/// Returns why it failed, or nothing.
std::string init(strings& arguments, const strings& options, bool verbose) {
    std::vector<char*> argv;
    for (std::string& argument : arguments) {
        argv.push_back(argument.data());
    }
    argv.push_back(nullptr);
    const auto run = [&] {
        if (rte_eal_init(static_cast<int>(arguments.size()), argv.data()) < 0) {
            return false;
        }
        const bool complete = named_vdevs_probed(arguments);
        rte_errno = complete ? 0 : ENODEV;
        return complete;
    };
    rte_openlog_stream(stderr);
    if (verbose) {
        return run() ? "" : rte_strerror(rte_errno);
    }
    const output_trap trap{options};
    if (!run()) {
        return trap.first_line();
    }
    rte_openlog_stream(filtered_log());
    // Not by a second option: DPDK's releases disagree on which of two that match wins.
    rte_log_set_level(log_type(), RTE_LOG_NOTICE);
    return {};
}

}  // namespace

eal::eal(const std::vector<std::string>& options, std::uint64_t memory_bytes) {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);  // Now, before the EAL narrows it to one CPU.
    const bool verbose = has_any(options, {"--log-level", "-h", "--help"});
    arguments_ = completed(options, memory_bytes, members(allowed).front());
    if (!verbose) {
        // A log type that exists takes the last pattern that matches it, and a later one the first.
        const std::string own = "--log-level=lib.tutti:notice";
        arguments_.insert(arguments_.begin() + 1, {own, "--log-level=*:error", own});
    }

    const std::string cause = init(arguments_, options, verbose);
    sched_setaffinity(0, sizeof allowed, &allowed);
    if (!cause.empty() && options.empty()) {
        throw device_error("DPDK did not start (" + cause +
                           "); see more with: --log-level=debug --");
    }
    if (!cause.empty()) {
        throw config_error(refusal_of(options, cause));
    }
    if (names_lcores(options)) {
        unsigned lcore = 0;
        RTE_LCORE_FOREACH(lcore) {
            lcore_cpus_.push_back(members(rte_lcore_cpuset(lcore)));
        }
    }
}

bool eal::names_lcores(const std::vector<std::string>& options) {
    return has_any(options, {"-l", "-c", "--lcores"});
}

unsigned eal::lcores() noexcept {
    unsigned count = 0;
    unsigned lcore = 0;
    RTE_LCORE_FOREACH(lcore) {
        ++count;
    }
    return count;
}

void notice(const std::string& line) {
    rte_log(RTE_LOG_NOTICE, log_type(), "tutti: %s\n", line.c_str());
}

void warning(const std::string& line) {
    rte_log(RTE_LOG_WARNING, log_type(), "tutti: warning: %s\n", line.c_str());
}

eal::~eal() {
    // As testpmd does, or the EAL frees a failsafe port's member twice. A bond goes before its own.
    for (std::uint16_t port = RTE_MAX_ETHPORTS; port-- > 0;) {
        if (rte_eth_find_next_owned_by(port, RTE_ETH_DEV_NO_OWNER) == port) {
            rte_eth_dev_close(port);
        }
    }
    rte_eal_cleanup();
}

}  // namespace tutti::app
