// SPDX-License-Identifier: BSD-3-Clause
// A stateful firewall between two ports, which sees into tunnels. IP flows that begin on the inside
// pass both ways until they fall silent, with their fragments and the ICMP errors about them. From
// the outside, only those pass, and ARP: the link's own, and answers to requests inside a tunnel.
//
//     firewall --no-huge -m 256 --no-pci -l 0,1 -- af_packet:inside0 af_packet:outside0
//
// Both directions of a flow reach one shard, and one lcore at a time is in a shard. So each shard
// has a plain rte_hash, and flows need no lock or atomic operation.
#include <array>
#include <atomic>
#include <cinttypes>
#include <deque>
#include <optional>
#include <vector>

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_jhash.h>

#include <tutti/pool.hpp>

#include "flow_index.hpp"
#include "lcore_app.hpp"

namespace {

using namespace std::chrono_literals;

enum side : unsigned { inside, outside };

constexpr std::uint32_t max_flows = 8192;  // In each shard.
constexpr auto tick = 1s;
constexpr std::uint32_t idle_ticks = 120;

/// The two hosts that exchange the packet, whatever tunnels it is in, with `tag` for their ports.
tutti::flow_key between_hosts(const rte_mbuf* packet, std::uint32_t tag) {
    tutti::flow_key key = tutti::flow_of(packet, tutti::flow_scope::outer).key;
    key.ends[0].port = tag >> 16U;
    key.ends[1].port = tag;
    key.protocol = 0;
    return key;
}

/// For frames that are not IP. An ARP request is broadcast and its answer is not, so they reach
/// different shards, and all shards share this.
class link_filter {
public:
    bool admits(const rte_mbuf* packet, const tutti::packet_flow& flow, unsigned from) noexcept {
        struct arp_frame {
            rte_ether_hdr ethernet;
            rte_arp_hdr arp;
        } copy;
        const auto* frame = static_cast<const arp_frame*>(
            rte_pktmbuf_read(packet, flow.network_at, sizeof copy, &copy));
        const bool is_arp =
            frame != nullptr && frame->ethernet.ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP);
        if (!is_arp || flow.tunnels == 0) {
            return from == inside || is_arp;
        }
        const rte_arp_hdr arp = frame->arp;
        if (from == inside && arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST)) {
            const std::uint32_t question = digest(packet, arp.arp_data.arp_tip);
            asked_[question % asked_.size()].store(question, std::memory_order_relaxed);
        }
        std::uint32_t answer = digest(packet, arp.arp_data.arp_sip);
        return from == inside || (arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REPLY) &&
                                  asked_[answer % asked_.size()].compare_exchange_strong(
                                      answer, 0, std::memory_order_relaxed));
    }

private:
    /// Of a tunnel, and an address that is sought through it. It is never 0.
    static std::uint32_t digest(const rte_mbuf* packet, std::uint32_t sought) noexcept {
        const tutti::flow_key key = between_hosts(packet, sought);
        return rte_jhash(&key, sizeof key, 0) | 1U << 31U;
    }

    // The requests that await an answer. Relaxed, and pairs with nothing: each word stands alone.
    std::array<std::atomic<std::uint32_t>, 1024> asked_{};
};

/// The IP flows of one shard. Most fragments have no ports, but the team gives each the hash of its
/// flow. So a row is found by that and the outermost hosts, and only whole packets show their key.
/// A hash can be matched on purpose, so a firewall that must be exact reassembles first.
class alignas(RTE_CACHE_LINE_SIZE) flow_table {
public:
    bool admits(const rte_mbuf* packet, const tutti::packet_flow& flow, unsigned from) noexcept {
        const tutti::flow_key name = between_hosts(packet, packet->hash.rss);
        const std::int32_t at = rte_hash_lookup(index_.get(), &name);
        const bool known =
            at >= 0 && (flow.fragment || rows_[at].key.value_or(flow.key) == flow.key);
        if (known && !flow.quoted) {  // An error neither opens a flow, nor keeps it open.
            rows_[at].last_seen = now_;
        }
        if (!known && from == outside) {
            ++blocked;
            return false;
        }
        return known || flow.quoted ||
               open(name, at >= 0 || flow.fragment ? std::nullopt : std::optional{flow.key});
    }

    void age() noexcept {
        ++now_;
        index_.for_each([&](const tutti::flow_key& key, std::int32_t at) {
            if (now_ - rows_[at].last_seen > idle_ticks) {
                rte_hash_del_key(index_.get(), &key);
            }
        });
    }

    std::uint64_t blocked = 0;
    std::uint64_t no_room = 0;

private:
    struct row {
        std::optional<tutti::flow_key> key;  // None if fragments opened it, or two flows share it.
        std::uint32_t last_seen = 0;
    };

    bool open(const tutti::flow_key& name, const std::optional<tutti::flow_key>& key) noexcept {
        const std::int32_t at = rte_hash_add_key(index_.get(), &name);
        if (at < 0) {
            ++no_room;
            return false;
        }
        rows_[at] = {key, now_};
        return true;
    }

    example::flow_index index_{max_flows};
    std::vector<row> rows_ = std::vector<row>(max_flows);
    std::uint32_t now_ = 0;  // In ticks.
};

void filter(tutti::worker& worker, const tutti::burst& got, flow_table& table, link_filter& link) {
    example::send_if(
        worker, got.source == inside ? outside : inside, got.packets, [&](const rte_mbuf* packet) {
            const tutti::packet_flow flow = tutti::flow_of(packet);
            const bool is_ip = flow.key.address_bytes == 4 || flow.key.address_bytes == 16;
            return is_ip ? table.admits(packet, flow, got.source)
                         : link.admits(packet, flow, got.source);
        });
}

void print(const tutti::team& team, const std::deque<flow_table>& tables) {
    std::uint64_t blocked = 0;
    std::uint64_t no_room = 0;
    for (const flow_table& table : tables) {
        blocked += table.blocked;
        no_room += table.no_room;
    }
    const tutti::team_counters counts = team.counters();
    std::printf("passed %" PRIu64 "; dropped %" PRIu64 " unasked for, %" PRIu64 " not IP, %" PRIu64
                " with a table full, %" PRIu64 " on transmit\n",
                counts.sent, blocked, counts.dropped - blocked - no_room, no_room, counts.tx_full);
    for (unsigned index = 0; index < team.threads(); ++index) {
        std::printf("lcore %u: %" PRIu64 " packets\n", index, team.received_by(index));
    }
}

void firewall(std::span<char*> names) {
    const tutti::packet_pool pool{{.buffers = 24575, .threads = rte_lcore_count()}};
    tutti::device in{names[inside], {.pool = pool.get()}};
    tutti::device out{names[outside], {.pool = pool.get()}};
    in.start();
    out.start();
    tutti::team team{{.sources = {&in.rx_queues()[0], &out.rx_queues()[0]},
                      .destinations = {in, out},
                      .threads = rte_lcore_count(),
                      .by_flow = tutti::shard_options{},
                      .tick = tick}};
    std::deque<flow_table> tables(team.shards());
    link_filter link;
    example::launch(team, [&](tutti::worker& worker) {
        while (const tutti::burst got = worker.receive()) {
            flow_table& table = tables[got.shard];
            got.packets.empty() ? table.age() : filter(worker, got, table, link);
        }
    });
    print(team, tables);
}

}  // namespace

int main(int argc, char** argv) {
    return example::main(argc, argv, 2, "firewall [EAL options] -- INSIDE OUTSIDE", firewall);
}
