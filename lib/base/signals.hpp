// SPDX-License-Identifier: BSD-3-Clause
// Tutti's background threads take no signals, so that a program's signals go to its own threads.
#pragma once

#include <pthread.h>

#include <csignal>

namespace tutti {

/// Blocks every signal in this thread while it lives. A thread started meanwhile keeps the mask.
class signals_blocked {
public:
    signals_blocked() noexcept {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before_);
    }
    ~signals_blocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

    signals_blocked(const signals_blocked&) = delete;
    signals_blocked& operator=(const signals_blocked&) = delete;

private:
    sigset_t before_{};
};

}  // namespace tutti
