// SPDX-License-Identifier: BSD-3-Clause
// What all the NICs share: registers, rings and interrupts.
#include "tests/nic/nic.hpp"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "tests/nic/bus.hpp"

namespace tutti::emulated {
namespace {

constexpr std::uint32_t crc_bytes = 4;

/// Sparse: VFIO starts region N at N << 40. The name is what sysfs would show in /proc/self/maps.
int make_file(std::uint8_t number) {
    const int file = memfd_create((pci_address(number) + "/resource0").c_str(), MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, off_t{8} << 40U) != 0) {
        throw std::system_error{errno, std::system_category(), "an emulated NIC's file"};
    }
    return file;
}

std::uint32_t* map(int file, std::size_t size) {
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED) {
        throw std::system_error{errno, std::system_category(), "an emulated NIC's registers"};
    }
    return static_cast<std::uint32_t*>(start);
}

/// Release; pairs with the driver's read barrier, as the order of a device's writes does.
void publish(std::uint64_t* at, std::uint64_t word) {
    std::atomic_ref{*at}.store(word, std::memory_order_release);
}

}  // namespace

nic::nic(const model& of, std::uint8_t number)
    : kind{of},
      address_{2, 0, 0, 0, 1, number},
      file_{make_file(number)},
      registers_{map(file_, of.bar_bytes)} {}

std::uint32_t nic::get(std::uint32_t offset) const {
    // Acquire; pairs with the barrier before the driver's write, as a device's reads do.
    return std::atomic_ref{registers_[offset / 4]}.load(std::memory_order_acquire);
}

std::uint64_t nic::get(std::uint32_t low, std::uint32_t high) const {
    return std::uint64_t{get(high)} << 32U | get(low);
}

void nic::set(std::uint32_t offset, std::uint32_t value) {
    // Release; pairs with the barrier after the driver's read.
    std::atomic_ref{registers_[offset / 4]}.store(value, std::memory_order_release);
}

bool nic::acknowledge(std::uint32_t offset, std::uint32_t bits) {
    const std::uint32_t value = get(offset);
    if ((value & bits) != 0) {
        set(offset, value & ~bits);
    }
    return (value & bits) != 0;
}

void nic::take_turn() {
    const std::scoped_lock held{lock_};
    answer();
    watch_queues();
}

void nic::run_rx(std::uint32_t queue, const ring& given) {
    if ((rx_.at(queue).slots == 0) != (given.slots == 0)) {
        rx_[queue] = {given};
    }
}

void nic::run_tx(std::uint32_t queue, const ring& given) {
    if ((tx_.at(queue).slots == 0) != (given.slots == 0)) {
        tx_[queue] = {given};
    }
}

std::uint32_t nic::running_queues() {
    const std::scoped_lock held{lock_};
    watch_queues();
    return std::ranges::find(rx_, 0U, &ring::slots) - rx_.begin();
}

std::uint32_t nic::room(std::uint32_t queue) {
    const std::scoped_lock held{lock_};
    watch_queues();
    finish(queue);
    return read_tail(rx_.at(queue));
}

std::uint32_t nic::read_tail(rx_state& queue) {
    if (queue.slots == 0) {
        return 0;
    }
    const std::uint32_t tail = get(queue.tail_register) / kind.tail_unit * kind.tail_unit;
    const std::uint32_t room = (tail + queue.slots - queue.head) % queue.slots;
    violations_ += tail >= queue.slots || room < queue.room;
    return queue.room = room;
}

bool nic::admit(rx_state& queue, std::size_t buffers) {
    const bool fits = read_tail(queue) >= buffers;
    if (queue.slots != 0) {
        ++(fits ? counts_.received : counts_.missed);
    }
    return fits;
}

bool nic::receive(std::span<const std::uint8_t> frame, const findings& found, std::uint32_t queue) {
    const std::scoped_lock held{lock_};
    watch_queues();
    rx_state& to = rx_.at(queue);
    if (frame.size() + crc_bytes > to.longest_frame ||
        !admit(to, (std::max<std::size_t>(frame.size(), 1) - 1) / to.buffer_bytes + 1)) {
        return false;
    }
    for (; frame.size() > to.buffer_bytes; frame = frame.subspan(to.buffer_bytes)) {
        write_back(to, frame.first(to.buffer_bytes),
                   kind.descriptors.write(to.buffer_bytes, {.unfinished = true}));
    }
    write_back(to, frame, kind.descriptors.write(frame.size(), found));
    finish(queue);
    return true;
}

bool nic::receive_raw(const descriptor& written, std::uint32_t queue) {
    const std::scoped_lock held{lock_};
    watch_queues();
    if (!admit(rx_.at(queue), 1)) {
        return false;
    }
    write_back(rx_[queue], {}, written);
    finish(queue);
    return true;
}

void nic::write_back(rx_state& queue, std::span<const std::uint8_t> data,
                     const descriptor& written) {
    const layout& form = kind.descriptors;
    std::uint64_t* const slot = dma<std::uint64_t>(queue.base) + queue.head * form.words;
    queue.head = (queue.head + 1) % queue.slots;
    --queue.room;
    if (slot[0] == 0 || (slot[1] & form.done) != 0) {
        ++violations_;
        return;
    }
    std::ranges::copy(data, dma(slot[0]));
    queue.unfinished.push_back({slot, written});
    if (delay_ > 0) {
        store(queue.unfinished.back(), false);
    }
}

void nic::store(const pending& one, bool whole) const {
    const layout& form = kind.descriptors;
    for (std::size_t word = form.keeps_address ? 1 : 0; word < form.words; ++word) {
        if (word != 1) {
            publish(one.slot + word, one.written[word]);
        }
    }
    if (whole) {
        publish(one.slot + 1, one.written[1] | form.done);
    }
}

void nic::finish(std::uint32_t queue) {
    rx_state& of = rx_.at(queue);
    const notice how = of.unfinished.empty() ? notice{} : notice_of(queue);
    const std::size_t kept = std::max<std::size_t>(delay_, how.prompt ? 0 : of.head % 4);
    if (of.unfinished.size() <= kept) {
        return;
    }
    for (; of.unfinished.size() > kept; of.unfinished.pop_front()) {
        store(of.unfinished.front(), true);
    }
    // Pairs with the driver's barrier between enabling the interrupt and looking at the ring.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (const auto vector = notice_of(queue).vector) {
        interrupt(*vector);
    }
}

void nic::delay(std::size_t count) {
    const std::scoped_lock held{lock_};
    delay_ = count;
    for (std::uint32_t queue = 0; queue < max_queues; ++queue) {
        finish(queue);
    }
}

void nic::finish_newest(std::uint32_t queue) {
    const std::scoped_lock held{lock_};
    std::deque<pending>& unfinished = rx_.at(queue).unfinished;
    store(unfinished.back(), true);
    unfinished.pop_back();
}

std::vector<bytes> nic::transmit() {
    std::vector<bytes> frames;
    send_all(&frames);
    return frames;
}

std::uint32_t nic::transmit_unread() {
    return send_all(nullptr);
}

std::uint32_t nic::send_all(std::vector<bytes>* frames) {
    const std::scoped_lock held{lock_};
    watch_queues();
    const std::uint64_t before = counts_.sent;
    for (tx_state& queue : tx_) {
        drain(queue, frames);
    }
    return counts_.sent - before;
}

void nic::drain(tx_state& queue, std::vector<bytes>* frames) {
    const std::uint32_t tail = queue.slots == 0 ? 0 : get(queue.tail_register);
    if (tail != 0 && tail >= queue.slots) {
        ++violations_;
        return;
    }
    for (; queue.head != tail; queue.head = (queue.head + 1) % queue.slots) {
        std::uint64_t* const slot = dma<std::uint64_t>(queue.base) + 2 * queue.head;
        const tx_request request = kind.descriptors.read_tx(slot[1]);
        counts_.sent += request.is_last ? 1 : 0;
        if (frames != nullptr) {
            queue.frame.insert(queue.frame.end(), dma(slot[0]), dma(slot[0]) + request.length);
            if (request.is_last) {
                frames->push_back(std::exchange(queue.frame, {}));
            }
        }
        if (request.report) {
            publish(slot + 1, *request.report);
        }
    }
}

nic::notice nic::by_control(std::uint32_t control, std::uint32_t vector) {
    constexpr std::uint32_t intena = 1;
    constexpr std::uint32_t wb_on_itr = 1U << 30U;
    return {(control & intena) != 0 ? std::optional{vector} : std::nullopt,
            (control & (intena | wb_on_itr)) != 0};
}

void nic::connect_vectors(std::span<const int> eventfds) {
    const std::scoped_lock held{lock_};
    std::ranges::for_each(vectors_, close);
    vectors_.clear();
    for (const int eventfd : eventfds) {
        vectors_.push_back(dup(eventfd));  // As in the kernel, it outlives the driver's own.
    }
}

void nic::interrupt(std::uint32_t vector) const {
    if (vector < vectors_.size()) {
        eventfd_write(vectors_[vector], 1);
    }
}

bool nic::reset() {
    const std::scoped_lock held{lock_};
    return announce_reset();
}

void nic::show_counts() {
    const std::scoped_lock held{lock_};
    const tally before = std::exchange(shown_, counts_);
    write_counts(shown_, {shown_.received - before.received, shown_.missed - before.missed,
                          shown_.sent - before.sent});
}

void nic::hide_counts() {
    const std::scoped_lock held{lock_};
    write_counts(shown_, {});
}

tally nic::counts() {
    const std::scoped_lock held{lock_};
    return counts_;
}

std::uint64_t nic::violations() {
    const std::scoped_lock held{lock_};
    return violations_;
}

}  // namespace tutti::emulated
