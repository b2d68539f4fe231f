// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <array>

#include "lib/ring/help_board.hpp"
#include "tests/ring/rigs/rig.hpp"

namespace tutti::test {

/// Each worker owns a queue in one word of the board. It asks for more and more helpers, and calls
/// the device each time. That reads the board only when it answers, and must see every last ask.
template <class Sync, class Board = ring::help_board<Sync>>
class board_rig {
public:
    explicit board_rig(const shape& s) : shape_{s}, board_{s.workers + 1, 1} {}

    bool step(unsigned thread) noexcept {
        if (thread == device_thread) {
            return listen();
        }
        board_.post(thread, ++asks_[thread]);
        Sync::require(board_.asked_by(thread) == asks_[thread], "an ask was lost");
        calls_ += board_.call(device_thread) ? 1 : 0;
        return true;
    }

    [[nodiscard]] bool finished(unsigned thread) const noexcept {
        return thread == device_thread ? heard_ == shape_.workers : asks_[thread] == last_ask;
    }

    void verify() noexcept {
        listen();
        Sync::require(calls_ == 0, "a call was answered twice, or never");
    }

private:
    static constexpr unsigned last_ask = 2;

    bool listen() noexcept {
        if (!board_.answer(device_thread)) {
            return false;
        }
        --calls_;
        heard_ = 0;
        const unsigned found = board_.find(2, [&](unsigned /*queue*/, unsigned helpers) {
            heard_ += helpers == last_ask ? 1 : 0;
            return false;
        });
        return found == Board::none;
    }

    const shape shape_;
    Board board_;

    // Plain counts: the checker switches threads only at atomic operations.
    std::array<unsigned, most_workers + 1> asks_{};
    unsigned heard_ = 0;
    int calls_ = 0;
};

}  // namespace tutti::test
