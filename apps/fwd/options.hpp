// SPDX-License-Identifier: BSD-3-Clause
// What the user asked for.
#pragma once

#include <unistd.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tutti/poller.hpp>
#include <tutti/replay.hpp>
#include <tutti/shards.hpp>

#include "apps/common/work.hpp"
#include "apps/fwd/l3/route_file.hpp"

namespace tutti::fwd {

enum class sharing { corec, corec_paper, lock, rss, dispatch, single };
enum class forwarding { io, macswap, mac, l3, rxonly };

inline constexpr unsigned max_threads = 64;
inline constexpr std::uint32_t ordering_window = 1024;

struct options {
    std::vector<std::string> eal;

    std::optional<capture_options> capture;
    std::optional<frame_census> census;  ///< Of the capture.
    std::optional<synth_options> synth;
    double zipf = 0;
    replay_options replay;
    std::vector<std::string> rx;
    std::string tx;
    device_options device;
    bool has_ring = false;
    bool has_rxq = false;
    std::optional<unsigned> txq;  ///< By default, one for each thread.

    std::optional<unsigned> threads;
    std::uint32_t burst = 32;
    sharing share = sharing::corec;
    std::optional<shard_options> by_flow;
    poll_options poll;
    bool ramp = false;  ///< In place of poll.policy, with poll.sleep as its cap.
    bool peak_is_line_rate = false;

    forwarding mode = forwarding::io;
    std::map<unsigned, mac_address> peers;
    l3::route_list routes;
    app::work work;
    std::uint64_t seed = 1;
    bool ordered = false;

    std::chrono::nanoseconds duration{0};
    bool interactive = false;
    bool auto_start = false;
    std::string write;
    std::string json;
    std::string timeline;
    std::chrono::nanoseconds interval = std::chrono::seconds{1};
    std::optional<std::chrono::seconds> stats_period;

    /// The text of each option that has an effect, as typed or by default, for the report.
    std::map<std::string, std::string> text;
    std::vector<std::string> idle_options;  ///< A notice for each that was typed, and has none.

    [[nodiscard]] bool replays() const { return capture || synth; }

    /// Whether devices get an RX queue for each thread, as far as they spread flows over them.
    /// Order holds only within a queue, and Metronome needs more threads than queues.
    [[nodiscard]] bool follows_rss() const {
        return !has_rxq && !replays() && share == sharing::corec && !ordered &&
               poll.policy != poll_policy::metronome;
    }

    /// Under follows_rss(), a device may have fewer.
    [[nodiscard]] unsigned queues_per_source(unsigned all_threads) const {
        return follows_rss() || (share == sharing::rss && !has_rxq) ? all_threads
                                                                    : device.rx_queues;
    }

    /// Whether devices' rings are sized for the target.
    [[nodiscard]] bool sizes_rings() const {
        return !has_ring && !replays() && poll.policy == poll_policy::adaptive;
    }

    [[nodiscard]] bool private_queues() const {
        return share == sharing::rss || share == sharing::single;
    }
    [[nodiscard]] bool stdout_taken() const {
        return write == "-" || json == "-" || timeline == "-";
    }

    /// The descriptor that the live lines and the summary go to.
    [[nodiscard]] int screen() const { return stdout_taken() ? STDERR_FILENO : STDOUT_FILENO; }
};

/// Nothing, if it printed the help or the version. Throws config_error.
std::optional<options> parse_options(std::vector<std::string> arguments);

}  // namespace tutti::fwd
