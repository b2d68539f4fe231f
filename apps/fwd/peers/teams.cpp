// SPDX-License-Identifier: BSD-3-Clause
// The peers' threads. Each peer is one or more teams, so that all of them sleep, send and count as
// Tutti's own scheme does, and differ only in how packets reach a thread.
//
//   rss, single         A team of one for each thread, with queues that no other thread touches
//   dispatch            A team of one that receives, and a team of the rest behind rte_rings
//   lock, corec-paper   One team, on queues that are claimed in their own way
#include "apps/fwd/peers/teams.hpp"

#include <deque>
#include <thread>

#include <fmt/core.h>
#include <rte_launch.h>

#include <tutti/error.hpp>

#include "apps/common/eal.hpp"
#include "apps/fwd/forwarder.hpp"
#include "apps/fwd/peers/devices.hpp"
#include "apps/fwd/peers/dispatch.hpp"
#include "apps/fwd/peers/ramp.hpp"

namespace tutti::peers {
namespace {

using namespace std::chrono_literals;
using fwd::sharing;
using fwd::source;

constexpr auto relaxed = std::memory_order_relaxed;

class teams final : public fwd::scheme {
public:
    explicit teams(fwd::forwarder& run) : run_{run}, wanted_{run.wanted} {
        if (wanted_.private_queues()) {
            add_owners();
        } else if (wanted_.share == sharing::dispatch) {
            add_pipeline();
        } else {
            add_sharers();
        }
    }

    /// As in any DPDK program, the threads are the EAL's lcores, if it has enough.
    void launch() override {
        if (app::eal::lcores() >= members_.size()) {
            rte_eal_mp_remote_launch(run_member, this, CALL_MAIN);
            return rte_eal_mp_wait_lcore();
        }
        std::vector<std::jthread> threads(members_.size());
        std::ranges::generate(threads, [this] { return std::jthread{run_member, this}; });
    }

    /// Behind a dispatcher, a team ends when it has emptied the closed rings.
    void stop() noexcept override {
        for (part& each : parts_) {
            if (each.dispatches || dispatchers_.empty()) {
                each.team->stop();
            }
        }
    }

    void set_target(std::chrono::nanoseconds target, latency_measure measure) override {
        for (part& each : parts_) {
            each.team->poller().set_target(target, measure);
        }
    }

    /// The beat and its cause are those of a team that missed its target, if any did.
    poll_status status() const override {
        if (wanted_.ramp) {
            return ramp_status();
        }
        poll_status all = parts_[dispatchers_.empty() ? 0 : 1].team->poller().status();
        std::uint64_t wakeups = 0;
        double load = 0;
        for (const part& each : parts_) {
            const poll_status one = each.team->poller().status();
            wakeups += one.wakeups;
            load += one.load;
            all = all.target_met && !one.target_met ? one : all;
        }
        all.wakeups = wakeups;
        all.load = load;
        return all;
    }

    // These leave out the thread that only dispatches.

    team_counters counters() const override {
        team_counters sum;
        for (const part& each : parts_) {
            sum += each.dispatches ? team_counters{} : each.team->counters();
        }
        return sum;
    }

    fwd::thread_packets packets_of(unsigned thread) const override {
        const member& at = members_[thread];
        return at.in.dispatches ? fwd::thread_packets{}
                                : fwd::thread_packets::of(*at.in.team, at.index);
    }

private:
    struct part {
        std::vector<source*> sources;
        bool dispatches = false;
        std::unique_ptr<tutti::team> team;
    };

    /// One thread's place in a team.
    struct alignas(128) member {
        member(part& team_part, unsigned worker_index) : in{team_part}, index{worker_index} {}

        part& in;
        const unsigned index;
        std::atomic<std::uint64_t> ramp_wakeups{0};  // Relaxed, and pairs with nothing: a count.
    };

    void add_owners() {
        const std::vector<source*> all = run_.devices.all_sources();
        const unsigned threads = run_.places.threads;
        require_owners(threads, all.size());
        parts_.resize(threads);
        for (source* each : all) {
            parts_[each->number % threads].sources.push_back(each);
        }
        for (part& each : parts_) {
            add_team(each, run_.team_for(each.sources, 1));
        }
    }

    void require_owners(unsigned threads, std::size_t queues) const {
        const std::string& share = wanted_.text.at("--share");
        if (threads > queues) {
            throw config_error(fmt::format(
                "--threads {} is more than the {} RX queue(s), and --share {} gives each one "
                "owner; use --threads {}, or --share corec",
                threads, queues, share, queues));
        }
    }

    void add_pipeline() {
        part& first = parts_.emplace_back(part{run_.devices.all_sources(), true});
        part& second = parts_.emplace_back(part{first.sources});
        team_options behind = run_.team_for(second.sources, run_.places.threads - 1);
        behind.poll.target = (behind.poll.target + 1ns) / 2;  // A packet waits twice.
        team_options ahead{
            .threads = 1, .poll = behind.poll, .burst = behind.burst, .measure_latency = false};
        for (rx_queue*& queue : behind.sources) {
            dispatcher& stage = dispatchers_.emplace_back(*queue);
            ahead.sources.push_back(std::exchange(queue, &stage.output));
            ahead.destinations.emplace_back(fwd::lossless(stage.input)).exclusive = true;
        }
        // Each stage has half of the target, but the one latency meter times both stages.
        add_team(first, ahead).poller().check_against({});
        add_team(second, behind).poller().check_against({});
    }

    void add_sharers() {
        part& only = parts_.emplace_back(part{run_.devices.all_sources()});
        team_options options = run_.team_for(only.sources, run_.places.threads);
        if (wanted_.share == sharing::lock && !wanted_.replays()) {
            for (rx_queue*& queue : options.sources) {
                queue = &locked_.emplace_back(with_lock(*queue));
            }
        }
        add_team(only, options);
    }

    team& add_team(part& to, team_options options) {
        require_metronomes(options);
        if (wanted_.ramp) {
            options.poll.policy = poll_policy::busy;
            options.tick = 0ns;  // The ramp decides after every poll.
        }
        // COREC as published takes whole bursts, and the ramp goes by their size.
        options.fair_shares &= wanted_.share != sharing::corec_paper && !wanted_.ramp;
        options.stand_aside = false;
        if (!to.dispatches) {
            narrow_destinations(options);
        }
        to.team = std::make_unique<team>(options);
        for (unsigned index = 0; index < options.threads; ++index) {
            members_.emplace_back(to, index);
        }
        return *to.team;
    }

    void require_metronomes(const team_options& options) const {
        if (options.poll.policy == poll_policy::metronome && parts_.size() > 1 &&
            options.threads < options.sources.size()) {
            throw config_error(fmt::format(
                "--poll metronome needs a thread for each queue, and --share {} gives {} queues "
                "to {} thread(s); use --share corec, or --poll adaptive",
                wanted_.text.at("--share"), options.sources.size(), options.threads));
        }
    }

    /// Gives the next team its own threads' TX queues.
    void narrow_destinations(team_options& options) const {
        for (destination& to : options.destinations) {
            if (to.exclusive || (options.threads == 1 && !to.queues.empty())) {
                to.queues = to.queues.subspan(members_.size() % to.queues.size(), options.threads);
            }
        }
    }

    static int run_member(void* argument) {
        teams& self = *static_cast<teams*>(argument);
        if (const unsigned thread = self.started_.fetch_add(1, relaxed);
            thread < self.members_.size()) {
            self.run_.take_place(thread);
            self.work(self.members_[thread], thread);
            self.spin_until_all_end();
        }
        return 0;
    }

    /// A replay's queue that has no flows ends at once, where a stock lcore would go on polling.
    void spin_until_all_end() {
        ended_.fetch_add(1, relaxed);
        while (wanted_.private_queues() && wanted_.poll.policy == poll_policy::busy &&
               !wanted_.ramp && ended_.load(relaxed) < members_.size()) {
            std::this_thread::yield();
        }
    }

    void work(member& at, unsigned thread) {
        if (!at.in.dispatches) {
            return serve(at, thread, run_.handler_for(at.in.sources, thread));
        }
        serve(at, thread,
              [](worker& self, const burst& got) { self.send(got.source, got.packets); });
        std::ranges::for_each(dispatchers_, &dispatcher::close);
    }

    template <class Handler>
    void serve(member& at, unsigned thread, Handler handle) {
        worker self{*at.in.team, at.index};
        if (!wanted_.ramp) {
            return run_.serve(self, thread, handle);
        }
        const unsigned threads = at.in.team->threads();
        ramp_sleeper ramp{wanted_.poll.sleep, (at.in.sources.size() + threads - 1) / threads};
        ramp_sleeper::shorten_timer_slack();
        const auto on_burst = [&](worker& mine, const burst& got) {
            ramp.received(got.packets.size());
            handle(mine, got);
        };
        const auto flush = [&] { self.flush(); };
        run_.serve(self, thread, on_burst, [&] {
            if (ramp.sleep_after_poll(flush)) {
                at.ramp_wakeups.fetch_add(1, relaxed);
            }
        });
    }

    poll_status ramp_status() const {
        poll_status ramp{.paced_by = "ramp"};
        for (const member& each : members_) {
            ramp.wakeups += each.ramp_wakeups.load(relaxed);
        }
        return ramp;
    }

    fwd::forwarder& run_;
    const fwd::options& wanted_;
    std::deque<dispatcher> dispatchers_;
    std::deque<rx_queue> locked_;
    std::deque<part> parts_;
    std::deque<member> members_;        // By thread.
    std::atomic<unsigned> started_{0};  // Relaxed, and pairs with nothing: it only deals numbers.
    std::atomic<unsigned> ended_{0};    // Likewise, a count.
};

}  // namespace

std::unique_ptr<fwd::scheme> teams_for(fwd::forwarder& run) {
    return std::make_unique<teams>(run);
}

}  // namespace tutti::peers
