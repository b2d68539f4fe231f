// SPDX-License-Identifier: BSD-3-Clause
#include "apps/common/eal.hpp"
#include "apps/fwd/checked_handler.hpp"
#include "apps/fwd/forwarder.hpp"

namespace tutti::fwd {
namespace {

class whole_team final : public scheme {
public:
    explicit whole_team(forwarder& run)
        : run_{run},
          sources_{run.devices.all_sources()},
          team_{run.team_for(sources_, run.places.threads)},
          progress_(team_.shards() * sources_.size()) {}

    /// It prefers the EAL's lcores, since further threads would shut out secondary processes.
    void launch() override {
        if (app::eal::lcores() < team_.threads()) {
            return team_.launch([this](worker& self) { forward(self); });
        }
        team_.launch_on_lcores([this](worker& self) {
            run_.take_place(self.index());
            forward(self);
        });
    }

    void stop() noexcept override { team_.stop(); }

    void set_target(std::chrono::nanoseconds target, latency_measure measure) override {
        team_.poller().set_target(target, measure);
    }

    poll_status status() const override { return team_.poller().status(); }
    team_counters counters() const override { return team_.counters(); }

    thread_packets packets_of(unsigned thread) const override {
        return thread_packets::of(team_, thread);
    }

    std::vector<shard_counters> shards() const override {
        std::vector<shard_counters> all;
        while (all.size() < team_.shards()) {
            all.push_back(team_.counters_of(all.size()));
        }
        return all;
    }

private:
    void forward(worker& self) {
        const unsigned thread = self.index();
        const handler handle = run_.handler_for(sources_, thread);
        if (run_.wanted.by_flow && !run_.recording) {
            run_.serve(self, thread,
                       checked_handler{handle, progress_, sources_.size(), run_.counts[thread]});
        } else {
            run_.serve(self, thread, handle);
        }
    }

    forwarder& run_;
    const std::vector<source*> sources_;
    team team_;
    std::vector<shard_progress> progress_;  // By shard, then source.
};

}  // namespace

std::unique_ptr<scheme> one_team(forwarder& run) {
    return std::make_unique<whole_team>(run);
}

}  // namespace tutti::fwd
