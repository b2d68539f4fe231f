// SPDX-License-Identifier: BSD-3-Clause
// Messages from the data path. rte_log takes a lock, and can block on a terminal or on syslog. So a
// packet thread only posts its line to a pipe that never blocks, and another thread logs it.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <system_error>
#include <thread>

#include "lib/base/log.hpp"
#include "lib/base/signals.hpp"

namespace tutti::log {

class deferred {
public:
    /// The first call starts the thread, so make it during set-up. Throws std::system_error.
    static deferred& get() {
        static auto* const instance = new deferred;  // Never destroyed: lcores may outlive main().
        return *instance;
    }

    /// As printf, with RTE_LOG_NOTICE or RTE_LOG_WARNING. If the pipe is full, the line is lost.
    [[gnu::format(printf, 3, 4)]] void post(std::uint32_t level, const char* format,
                                            ...) const noexcept {
        message line{.level = level};
        va_list arguments;
        va_start(arguments, format);
        std::vsnprintf(line.text.data(), line.text.size(), format, arguments);
        va_end(arguments);
        send(line);
    }

    /// A check that is too slow for a packet thread. It returns a warning to log, or an empty
    /// string.
    using job = std::function<std::string()>;

    /// The log's thread calls each job after a nudge(), until it is removed.
    void add(const job& look) {
        const std::lock_guard held{reading_};
        jobs_.insert(&look);
    }

    void remove(const job& look) noexcept {
        const std::lock_guard held{reading_};
        jobs_.erase(&look);
    }

    void nudge() const noexcept { send({}); }

    /// Logs all that has been posted. Call it when something that posts is destroyed, in case the
    /// process ends next: rte_eal_cleanup() closes the log, and deadlocks with a thread that is
    /// writing to it.
    void flush() noexcept {
        const std::lock_guard held{reading_};
        for (message line{}; read(pipe_[0], &line, sizeof line) == sizeof line;) {
            if (line.level == 0) {
                run_jobs();
            } else {
                (line.level == RTE_LOG_WARNING ? warning : notice)(line.text.data());
            }
        }
    }

private:
    struct message {
        std::uint32_t level = 0;       // 0 in a nudge.
        std::array<char, 508> text{};  // A pipe never splits a write of 512 bytes.
    };

    void run_jobs() const {
        for (const job* look : jobs_) {
            if (const std::string found = (*look)(); !found.empty()) {
                warning(found);
            }
        }
    }

    void send(const message& line) const noexcept {
        [[maybe_unused]] const ssize_t written = write(pipe_[1], &line, sizeof line);
    }

    deferred() {
        if (pipe2(pipe_.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
            throw std::system_error{errno, std::generic_category(), "the log needs a pipe"};
        }
        const signals_blocked inherited;
        std::thread{&deferred::serve, this}.detach();
    }

    void serve() noexcept {
        pthread_setname_np(pthread_self(), "tutti-log");
        // It ends only if the program closes our descriptors.
        for (pollfd posted{pipe_[0], POLLIN, 0}; (posted.revents & ~POLLIN) == 0; flush()) {
            ::poll(&posted, 1, -1);
        }
    }

    std::array<int, 2> pipe_{};
    std::mutex reading_;
    std::set<const job*> jobs_;  // Under reading_.
};

}  // namespace tutti::log
