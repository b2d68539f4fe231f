// SPDX-License-Identifier: BSD-3-Clause
// The af_xdp driver: a socket on each of the interface's queues, and a program that feeds them.
#include "drivers/netdev/port.hpp"

#include <bit>
#include <optional>

#include "drivers/af_xdp/rx.hpp"
#include "drivers/af_xdp/tx.hpp"

namespace tutti::af_xdp {
namespace {

rte_mempool* given_pool(const device_options& options, const std::string& owner) {
    require_pool(options.pool, 0, owner);
    return options.pool;
}

class port final : public netdev::port<rx, tx> {
public:
    port(std::string_view name, const device_options& options)
        : netdev::port<rx, tx>{"af_xdp", name, options},
          memory_{given_pool(options, nic_.label())} {
        const netdev::queue_counts queues = nic_.queues();
        check_limits(queues);
        // Every queue of the interface needs a socket. The caller sized the pool only for the
        // queues that it asked for, so those slots are divided among them all.
        const std::uint64_t asked = std::uint64_t{options.rx_slots} * options.rx_queues;
        const std::uint32_t rx_slots =
            std::max<std::uint64_t>(std::bit_floor(asked / queues.rx), min_slots);
        for (std::uint32_t queue = 0; asked > 0 && queue < queues.rx; ++queue) {
            rx_.push_back(std::make_shared<rx>(memory_, queue, rx_slots, max_frame_bytes()));
        }
        while (tx_.size() < std::min<std::uint32_t>(options.tx_queues, queues.tx)) {
            tx_.push_back(std::make_shared<tx>(memory_, options.tx_slots));
        }
        require_pool(options.pool, rx_.size() * rx_slots + tx_.size() * options.tx_slots,
                     nic_.label());
    }

    ~port() override { stop(); }

    link_status link() override {
        if (program_ && program_->missed() > 0) {
            warn("misses the frames of queues " + std::to_string(rx_.size()) +
                 " and up, which go to the kernel; open it again, or reduce the queues with "
                 "'ethtool -L'");
        }
        return netdev::port<rx, tx>::link();
    }

private:
    std::uint32_t max_frame_bytes() const noexcept {
        return options_.max_frame_bytes > 0 ? options_.max_frame_bytes : memory_.max_frame_bytes();
    }

    void check_limits(netdev::queue_counts queues) const {
        if (options_.rx_queues > queues.rx) {
            throw config_error(nic_.label() + " cannot have " + std::to_string(options_.rx_queues) +
                               " RX queues: the interface has " + std::to_string(queues.rx) +
                               "; let the threads share them, or add some with 'ethtool -L'");
        }
        if (max_frame_bytes() > memory_.max_frame_bytes()) {
            throw config_error(nic_.label() + " cannot carry frames of " +
                               std::to_string(max_frame_bytes()) + " bytes: an mbuf holds " +
                               std::to_string(memory_.max_frame_bytes()) +
                               "; use af_packet for jumbo frames");
        }
    }

    void open_sockets() override {
        if (!rx_.empty()) {
            program_.emplace(nic_, rx_.size(), max_frame_bytes());
        }
        for (std::uint32_t queue = 0; queue < std::max(rx_.size(), tx_.size()); ++queue) {
            open_socket(queue);
        }
        // The program comes last, so that every frame which it sees has somewhere to go.
        describe(program_ ? program_->attach(zero_copy_queues() == 0) : xdp_hook::native);
    }

    void open_socket(std::uint32_t queue) {
        const socket_options options{.queue = queue,
                                     .rx_slots = queue < rx_.size() ? rx_[queue]->slots() : 0,
                                     .tx_slots = queue < tx_.size() ? options_.tx_slots : 0,
                                     .allow_zero_copy = why_not_zero_copy().empty()};
        socket& bound = *sockets_.emplace_back(std::make_unique<socket>(nic_, memory_, options));
        if (options.tx_slots > 0) {
            tx_[queue]->start(bound);
        }
        if (options.rx_slots > 0) {
            rx_[queue]->start(bound, *program_, nic_.xdp_peak_rate(bound.is_zero_copy()));
            program_->add_socket(queue, bound.fd());
        }
    }

    void close_sockets() noexcept override {
        std::ranges::for_each(tx_, &tx::stop);
        if (program_) {
            program_->detach();
        }
        std::ranges::for_each(rx_, &rx::stop);
        program_.reset();
        const std::size_t lent_to_nic = zero_copy_queues() > 0 ? sockets_.size() : 0;
        sockets_.clear();
        for (std::uint32_t queue = 0; queue < lent_to_nic; ++queue) {
            wait_for_nic(queue);
        }
        std::ranges::for_each(rx_, &rx::reclaim);
        std::ranges::for_each(tx_, &tx::reclaim);
    }

    /// A NIC lets go of its buffers a moment after the socket closes, and must not write to mbufs
    /// that have been freed. Only then can the queue be bound again, so binding it is the wait.
    void wait_for_nic(std::uint32_t queue) const noexcept {
        try {
            const socket probe{nic_, memory_, {.queue = queue, .tx_slots = min_slots}};
        } catch (const std::exception&) {
            return;  // The interface is gone, or another socket has the queue: it has let go.
        }
    }

    std::size_t zero_copy_queues() const noexcept {
        return std::ranges::count_if(sockets_, &socket::is_zero_copy);
    }

    void describe(xdp_hook hook) {
        if (zero_copy_queues() > 0) {
            notify("is in zero-copy mode" +
                   (zero_copy_queues() == sockets_.size() ? "" : std::string{" on some queues"}));
        } else if (!sockets_.empty()) {
            notify("is in copy mode: " + why_copy(hook));
        }
        if (rx_.size() > options_.rx_queues) {
            notify("serves all " + std::to_string(rx_.size()) + " queues of its interface, with " +
                   std::to_string(rx_.front()->slots()) + " slots each");
        }
        if (options_.max_frame_bytes == 0 && nic_.mtu() + RTE_ETHER_HDR_LEN > max_frame_bytes()) {
            warn("drops frames longer than " + std::to_string(max_frame_bytes()) +
                 " bytes, though the MTU is " + std::to_string(nic_.mtu()) +
                 "; lower that, or use af_packet");
        }
    }

    /// Why zero-copy mode must not be asked for, though the NIC might grant it. Or nothing.
    std::string why_not_zero_copy() const {
        constexpr std::uint32_t least_slots = 64;  // mlx5 takes buffers in whole batches, or none.
        if (rx_.empty()) {
            return "it only sends";  // NICs set up such TX rings only while a program is attached.
        }
        if (!memory_.suits_dma()) {
            return "the pool's buffers lie across pages, which DMA cannot use; see page_each";
        }
        if (rx_.front()->slots() < least_slots) {
            return "a NIC may never fill a ring of under " + std::to_string(least_slots) + " slots";
        }
        // ice and i40e would bind, and then refuse the program.
        const std::uint32_t longest =
            nic_.mtu() + RTE_ETHER_MAX_LEN - RTE_ETHER_MTU + 2 * RTE_VLAN_HLEN;
        return longest > memory_.max_frame_bytes() ? "its MTU is too long for one buffer" : "";
    }

    std::string why_copy(xdp_hook hook) const {
        const std::string reason = why_not_zero_copy();
        if (hook == xdp_hook::generic) {
            return "its driver would not run XDP, so the slower generic hook does";
        }
        return reason.empty() ? "its driver does not offer zero-copy" : reason;
    }

    void advise(const netdev::offloads& enabled) override {
        netdev::port<rx, tx>::advise(enabled);
        if (enabled.strips_vlan) {
            warn("has VLAN offload on, which removes tags before XDP sees them; run: " +
                 switch_off("rxvlan"));
        }
    }

    const umem memory_;
    std::optional<program> program_;
    std::vector<std::unique_ptr<socket>> sockets_;
};

}  // namespace

std::unique_ptr<port_driver> open(std::string_view address, const device_options& options) {
    return std::make_unique<port>(address, options);
}

}  // namespace tutti::af_xdp
