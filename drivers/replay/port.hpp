// SPDX-License-Identifier: BSD-3-Clause
// A device made of replay queues.
#pragma once

#include <string>
#include <vector>

#include <tutti/replay.hpp>

#include "drivers/replay/queue.hpp"
#include "lib/base/symmetric_rss.hpp"

namespace tutti::replay {

/// Throws config_error if the options cannot work.
void validate(const replay_options& options);

template <feed Feed, class Protocol>
class port final : public port_driver {
public:
    port(std::vector<Feed> feeds, const replay_options& options) {
        for (Feed& one : feeds) {
            const fold_set folds = folds_of(one, queues_.size(), options);
            queues_.push_back(std::make_shared<queue_type>(std::move(one), options, folds));
        }
    }

    std::vector<std::shared_ptr<rx_driver>> rx_rings() override {
        return {queues_.begin(), queues_.end()};
    }

    std::vector<std::shared_ptr<tx_driver>> tx_rings() override { return {}; }

    void start() override {
        std::ranges::for_each(queues_, &queue_type::prime);  // First, so that it costs no run time.
        std::ranges::for_each(queues_, &queue_type::start);
    }

    void stop() noexcept override { std::ranges::for_each(queues_, &queue_type::stop); }

private:
    using queue_type = queue<Feed, Protocol>;

    static fold_set folds_of(const Feed& one, std::size_t queue, const replay_options& options) {
        const auto is_ours = [&](std::uint32_t hash) {
            return queue_for(hash, options.queues) == queue;
        };
        if constexpr (requires { one.folds(); }) {
            return options.queues > 1 ? one.folds() : fold_set{};
        } else {
            return options.symmetric_rss ? symmetric_rss::folds_where(is_ours) : fold_set{};
        }
    }

    std::vector<std::shared_ptr<queue_type>> queues_;
};

/// One queue for each feed.
template <class Protocol = ring::read_claim<>, feed Feed>
device make_device(std::string name, std::vector<Feed> feeds, const replay_options& options) {
    validate(options);
    return {std::move(name), std::make_unique<port<Feed, Protocol>>(std::move(feeds), options)};
}

}  // namespace tutti::replay
