// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/forwarder.hpp"

#include <pthread.h>

#include "apps/fwd/alarm.hpp"
#include "apps/fwd/peers/teams.hpp"

namespace tutti::fwd {

using namespace std::chrono_literals;

destination lossless(tx_queue& queue) noexcept {
    destination to{queue};
    to.patience = std::chrono::nanoseconds::max();
    return to;
}

forwarder::forwarder(const options& asked, topology& opened, const placement& chosen)
    : wanted{asked},
      devices{opened},
      places{chosen},
      counts(places.threads),
      recording{wanted.write.empty() ? nullptr : std::make_shared<recorder>(alarm::ring)},
      gate_{places.threads} {
    if (recording) {
        to_recording_.emplace(recording);
    }
    const bool is_peer = wanted.share != sharing::corec || wanted.ramp;
    scheme_ = is_peer ? peers::teams_for(*this) : one_team(*this);
}

poll_options forwarder::polling() const {
    poll_options poll = wanted.poll;
    poll.peak_rate = wanted.peak_is_line_rate ? devices.line_rate() : poll.peak_rate;
    return poll;
}

team_options forwarder::team_for(std::span<source* const> sources, unsigned team_threads) {
    team_options made{.threads = team_threads,
                      .cpus = places.cpus,
                      .poll = polling(),
                      .burst = wanted.burst,
                      .ordered = wanted.ordered,
                      .window = ordering_window,
                      .by_flow = wanted.by_flow,
                      .latency = latency};
    for (source* each : sources) {
        made.sources.push_back(&each->queue);
    }
    for (port* each : devices.exits()) {
        destination& to = made.destinations.emplace_back(each ? each->device : destination{});
        to.patience = wanted.replay.saturate ? 1s : to.patience;  // --rate max promises no loss.
        to.exclusive = to.queues.size() >= places.threads;
    }
    if (wanted.interactive) {
        made.tick = 100ms;  // So that an idle thread finds the gate closed.
    }
    // As published, Metronome takes whole bursts.
    made.fair_shares = made.stand_aside = wanted.poll.policy != poll_policy::metronome;
    watch_order(sources, made);
    return made;
}

/// Reordering is counted at the last point that packets pass. Shards have checked_handler.
void forwarder::watch_order(std::span<source* const> sources, team_options& made) {
    if (recording) {
        made.tap = lossless(*to_recording_);
    } else if (wanted.ordered) {
        for (source* each : sources) {
            each->sequenced = std::make_unique<order_checker>();
        }
        made.in_order = [sources](unsigned index, std::span<rte_mbuf* const> packets) {
            sources[index]->sequenced->passed(packets);
        };
    } else if (made.threads > 1 && !wanted.by_flow) {
        reordering_ = std::make_unique<reorder_meter>(made.threads, sources.size());
    }
}

void forwarder::take_place(unsigned thread) const {
    pthread_setname_np(pthread_self(), ("tutti-rx" + std::to_string(thread)).c_str());
    place_thread(places, thread);
}

void forwarder::launch() {
    const auto tell_supervisor = [this] {
        gate_.abandon();
        ended_.count_down();
        alarm::ring();
    };
    try {
        scheme_->launch();
    } catch (...) {
        tell_supervisor();
        throw;
    }
    tell_supervisor();
}

bool forwarder::pause() {
    if (gate_.closed()) {
        return false;
    }
    gate_.close();
    gate_.await_threads();
    if (wanted.replays()) {
        devices.ports().back().device.stop();
    }
    return true;
}

bool forwarder::resume() {
    const bool paused = gate_.closed();
    for (port& each : devices.ports()) {
        each.device.start();  // Only a replay can be stopped: its clock starts here.
    }
    gate_.open();
    return paused;
}

void forwarder::stop() noexcept {
    scheme_->stop();
    gate_.open();
    ended_.wait();
}

std::uint64_t forwarder::reordered() const {
    std::uint64_t sum = recording ? recording->reordered() : 0;
    for (const thread_counts& thread : counts) {
        sum += thread.reordered.load(std::memory_order_relaxed);
    }
    for (const source& each : devices.sources()) {
        sum += each.sequenced ? each.sequenced->reordered() : 0;
    }
    return sum;
}

}  // namespace tutti::fwd
