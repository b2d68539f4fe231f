// SPDX-License-Identifier: BSD-3-Clause
// Keeps the EAL's start-up quiet, and finds the line that says why it failed.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include <rte_errno.h>

#include "apps/common/eal_options.hpp"

namespace tutti::app {

/// Collects all that is printed while it lives: the EAL writes to both streams, past its log.
class output_trap {
public:
    explicit output_trap(const eal_options& options) : options_{options} {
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
                    active_->options_.refusal(active_->first_line()).c_str());
            _exit(2);
        }
    }

    static inline const output_trap* active_ = nullptr;
    const eal_options& options_;
    const int file_ = memfd_create("eal", MFD_CLOEXEC);
    const int out_ = dup(STDOUT_FILENO);
    const int err_ = dup(STDERR_FILENO);
};

}  // namespace tutti::app
