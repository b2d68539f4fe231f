// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/power.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "lib/poll/thread_records.hpp"
#include "lib/poll/topology.hpp"

namespace tutti::poll {
namespace {

namespace fs = std::filesystem;
using std::chrono::microseconds;

/// In microseconds. "0" is no limit, and "n/a" allows no latency at all.
constexpr const char* limit_file = "power/pm_qos_resume_latency_us";

std::string word_in(const fs::path& file) {
    std::string word;
    std::ifstream{file} >> word;
    return word;
}

long number_in(const fs::path& file) {
    long number = 0;
    std::ifstream{file} >> number;
    return number;
}

bool overwrite(const fs::path& file, const std::string& word) {
    return (std::ofstream{file} << word << '\n' << std::flush).good();
}

}  // namespace

/// One change to a CPU's limit. Lcores often outlive main(), so exit() undoes any that still stand.
struct shallow_idle::change {
    void undo() {
        // Acquire; pairs with the release in shallow_idle(), which publishes the other members.
        if (stands.exchange(false, ring::acquire)) {
            overwrite(file, std::to_string(before.load(ring::relaxed)));
        }
    }

    fs::path file;
    std::atomic<unsigned> cpu{0};  // This and the next are relaxed: `stands` orders them.
    std::atomic<long> before{0};
    std::atomic<bool> stands{false};
};

microseconds exit_latency(const fs::path& root, unsigned cpu) {
    const fs::path folder = cpu_folder(root, cpu);
    const long limit = word_in(folder / limit_file) == "n/a" ? -1 : number_in(folder / limit_file);
    long deepest = 0;
    std::error_code none;
    for (const fs::path& state : fs::directory_iterator{folder / "cpuidle", none}) {
        const long latency = number_in(state / "latency");
        if (number_in(state / "disable") == 0 && (limit == 0 || latency <= limit)) {
            deepest = std::max(deepest, latency);
        }
    }
    return microseconds{deepest};
}

double governed_speed(const fs::path& root, unsigned cpu) {
    const fs::path folder = cpu_folder(root, cpu) / "cpufreq";
    const long now = number_in(folder / "scaling_cur_freq");
    const long top = number_in(folder / "scaling_max_freq");
    const bool governed = word_in(folder / "scaling_governor") != "performance";
    return governed && now > 0 && now < top ? 1.0 * now / top : 1;
}

std::optional<unsigned> own_cpu() noexcept {
    cpu_set_t allowed;
    const bool pinned =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == 1;
    return pinned ? std::optional<unsigned>{sched_getcpu()} : std::nullopt;
}

shallow_idle::shallow_idle(const fs::path& root, unsigned cpu, microseconds longest) {
    const fs::path file = cpu_folder(root, cpu) / limit_file;
    long before = number_in(file);
    // If another thread has changed this CPU's limit, the value to restore is the one that it
    // found.
    thread_records<change>::for_each([&](const change& other) {
        if (other.stands.load(ring::acquire) && other.cpu.load(ring::relaxed) == cpu) {
            before = other.before.load(ring::relaxed);
        }
    });
    const std::string limit = std::to_string(std::max(longest, microseconds{1}).count());
    if (exit_latency(root, cpu) <= longest || word_in(file).empty() || !overwrite(file, limit)) {
        return;
    }
    [[maybe_unused]] static const int at_exit =
        std::atexit([] { thread_records<change>::for_each([](change& each) { each.undo(); }); });
    made_ = &thread_records<change>::take();
    made_->file = file;
    made_->cpu.store(cpu, ring::relaxed);
    made_->before.store(before, ring::relaxed);
    made_->stands.store(true, ring::release);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a stream reports its failures by its state.
shallow_idle::~shallow_idle() {
    if (made_ != nullptr) {
        made_->undo();
        thread_records<change>::give(*made_);
    }
}

}  // namespace tutti::poll
