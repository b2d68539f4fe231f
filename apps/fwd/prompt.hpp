// SPDX-License-Identifier: BSD-3-Clause
// -i: a prompt like testpmd's, with DPDK's line editing and completion.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tutti::fwd {

class prompt {
public:
    struct command {
        std::vector<const char*> words;  ///< "one#other" is a choice, and null is any word.
        const char* help;

        /// Gets the words as typed, and returns what to print. If it throws, the message is
        /// printed.
        std::function<std::string(const std::vector<std::string>&)> run;
    };

    /// Adds `help` and `quit`. It takes over the terminal while it lives.
    explicit prompt(std::vector<command> commands);
    ~prompt();

    /// Call it when standard input is readable. False after `quit`, or at the end of the input.
    bool read();

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace tutti::fwd
