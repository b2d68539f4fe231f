// SPDX-License-Identifier: BSD-3-Clause
// Intel NICs made of plain memory, for DPDK's own PMDs to drive.
//
// A NIC learns its rings from what the PMD programs, and shares nothing with drivers/intel, so a
// misreading there is not repeated here. It has no thread: it answers the PMD while the PMD waits,
// and it moves frames when it is told to. DMA addresses are pointers, and the host is
// little-endian.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tests/nic/write_back.hpp"

namespace tutti::emulated {

using bytes = std::vector<std::uint8_t>;

inline constexpr std::uint32_t max_queues = 16;

/// What sets a kind of NIC apart, beyond its behaviour.
struct model {
    std::string_view name;
    std::string_view library;  ///< Part of the file name of the PMD that drives it.
    std::uint16_t device_id;
    std::uint32_t bar_bytes;
    const layout& descriptors;
    std::uint32_t tail_unit = 1;  ///< The RX tail is rounded down to a multiple of this.
};

/// Frames since the NIC was made.
struct tally {
    std::uint64_t received = 0;
    std::uint64_t missed = 0;  ///< Arrived at a running queue that had no room.
    std::uint64_t sent = 0;
};

/// Any thread may make any public call. Each holds the NIC's lock.
class nic {
public:
    nic(const model& kind, std::uint8_t number);
    nic(const nic&) = delete;
    nic& operator=(const nic&) = delete;
    virtual ~nic() = default;

    /// A frame arrives, and takes as many buffers as it needs. False if it was dropped: the queue
    /// is stopped or full, or the frame is past the length that the PMD allowed.
    bool receive(std::span<const std::uint8_t> frame, const findings& found = {},
                 std::uint32_t queue = 0);

    /// Writes back these bytes, whatever they mean, with the done bit set.
    bool receive_raw(const descriptor& written, std::uint32_t queue = 0);

    /// How many more buffers the queue has.
    std::uint32_t room(std::uint32_t queue = 0);

    /// How many RX queues are running, counted from 0.
    std::uint32_t running_queues();

    /// Keeps each queue's newest `count` write-backs half made: all but the word with the done bit.
    void delay(std::size_t count);

    /// Finishes the newest of those, ahead of the others.
    void finish_newest(std::uint32_t queue = 0);

    /// Sends what waits in the TX rings, and returns the frames. Offloads are ignored.
    std::vector<bytes> transmit();

    /// The same, but it only counts them. Reading them would fill the CPU's cache, as no NIC does.
    std::uint32_t transmit_unread();

    /// A virtual function's host announces a reset, and stops its queues. False on any other NIC.
    bool reset();

    tally counts();

    /// How often the driver broke a rule: a tail out of range or moving back, or a slot given to
    /// the NIC without a fresh buffer.
    std::uint64_t violations();

    const model& kind;

    /// If set, the driver name that DPDK gives for its port. It stands in for a PMD that cannot
    /// run.
    const char* disguise = nullptr;

    // For the PCI bus.

    /// A file with BAR0 at its start, laid out as a VFIO device's is.
    int file() const { return file_; }

    /// The PMD waits, so the NIC answers what it was asked.
    void take_turn();

    /// Gives the MSI-X vectors these eventfds, from vector 0, and the others none.
    void connect_vectors(std::span<const int> eventfds);

    /// Brackets the PMD's reading of the counters, because some of them clear when they are read.
    void show_counts();
    void hide_counts();

protected:
    struct ring {
        std::uint64_t base = 0;
        std::uint32_t slots = 0;  ///< 0 while it is stopped.
        std::uint32_t tail_register = 0;
        std::uint32_t buffer_bytes = 0;   ///< RX only.
        std::uint32_t longest_frame = 0;  ///< RX only. With the CRC.
    };

    /// How a queue's arrivals are announced.
    struct notice {
        std::optional<std::uint32_t> vector;  ///< If its interrupt is enabled.
        bool prompt = true;                   ///< Otherwise, write-backs wait to be four.
    };

    /// The 700 and 800 series' dynamic interrupt control register, decoded.
    static notice by_control(std::uint32_t control, std::uint32_t vector);

    // What a kind of NIC provides. Each is called under the lock.
    virtual void answer() = 0;
    virtual void watch_queues() {}  ///< For queues that the PMD starts without waiting.
    virtual notice notice_of(std::uint32_t /*queue*/) { return {}; }
    virtual void write_counts(const tally& /*all*/, const tally& /*unread*/) {}
    virtual bool announce_reset() { return false; }

    std::uint32_t get(std::uint32_t offset) const;
    std::uint64_t get(std::uint32_t low, std::uint32_t high) const;
    void set(std::uint32_t offset, std::uint32_t value);

    /// Clears those of `bits` that are set, as a NIC does when it has done what they asked.
    bool acknowledge(std::uint32_t offset, std::uint32_t bits);

    /// A ring without slots stops the queue. One that runs already is left as it is.
    void run_rx(std::uint32_t queue, const ring& given);
    void run_tx(std::uint32_t queue, const ring& given);

    void interrupt(std::uint32_t vector) const;

    const std::array<std::uint8_t, 6> address_;

private:
    struct pending {
        std::uint64_t* slot;
        descriptor written;
    };

    struct rx_state : ring {
        std::uint32_t head = 0;
        std::uint32_t room = 0;
        std::deque<pending> unfinished;
    };

    struct tx_state : ring {
        std::uint32_t head = 0;
        bytes frame;  ///< So far.
    };

    std::uint32_t read_tail(rx_state& queue);
    bool admit(rx_state& queue, std::size_t buffers);
    void write_back(rx_state& queue, std::span<const std::uint8_t> data, const descriptor& written);
    void store(const pending& one, bool whole) const;
    void finish(std::uint32_t queue);
    std::uint32_t send_all(std::vector<bytes>* frames);
    void drain(tx_state& queue, std::vector<bytes>* frames);

    const int file_;
    std::uint32_t* const registers_;
    std::mutex lock_;
    std::array<rx_state, max_queues> rx_;
    std::array<tx_state, max_queues> tx_;
    std::vector<int> vectors_;
    std::size_t delay_ = 0;
    tally counts_;
    tally shown_;
    std::uint64_t violations_ = 0;
};

/// The memory at a DMA address. Like an IOMMU that maps it more than once, it ignores the top bits.
template <class T = std::uint8_t>
T* dma(std::uint64_t address) {
    return reinterpret_cast<T*>(address & 0xffff'ffff'ffffU);
}

/// An integer at any alignment.
template <class T>
T peek(const std::uint8_t* at) {
    T value;
    std::memcpy(&value, at, sizeof value);
    return value;
}

template <class T>
void poke(std::uint8_t* at, T value) {
    std::memcpy(at, &value, sizeof value);
}

}  // namespace tutti::emulated
