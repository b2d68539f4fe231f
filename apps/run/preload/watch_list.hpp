// SPDX-License-Identifier: BSD-3-Clause
// A list of the program's objects, such as its rte_rings, that any lcore may read with no lock.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "lib/poll/borrowed/grace.hpp"

namespace tutti::preload {

/// An object keeps its index for as long as it is listed.
template <class T>
class watch_list {
public:
    /// More than the memzones that DPDK has by default, of which each ring takes one.
    static constexpr std::size_t capacity = 4096;

    void add(T* object) noexcept {
        const std::lock_guard held{changing_};
        if (std::count(slots_.begin(), slots_.end(), object) > 0) {
            return;
        }
        if (const auto free = std::find(slots_.begin(), slots_.end(), nullptr);
            free != slots_.end()) {
            free->store(object);
            used_.store(std::max<std::size_t>(used_.load(), free - slots_.begin() + 1));
        }
    }

    /// On return no other thread is looking at those for which `gone` holds.
    template <class Predicate>
    void remove_if(Predicate gone) noexcept {
        bool any = false;
        {
            const std::lock_guard held{changing_};
            for (std::atomic<T*>& slot : used()) {
                if (T* const object = slot.load(); object != nullptr && gone(object)) {
                    slot.store(nullptr);
                    any = true;
                }
            }
        }
        if (any) {
            read_section::wait_for_readers();
        }
    }

    /// Calls `visit(index, object)`. Any thread may, and it never waits.
    template <class Visit>
    void for_each(Visit visit) const noexcept {
        if (const std::size_t count = used_.load(); count > 0) {
            const read_section section;
            for (std::size_t index = 0; index < count; ++index) {
                if (const T* object = slots_[index].load()) {
                    visit(index, *object);
                }
            }
        }
    }

private:
    std::span<std::atomic<T*>> used() noexcept { return std::span{slots_}.first(used_.load()); }

    std::mutex changing_;

    // Sequentially consistent. The stores pair with for_each(), as grace.hpp describes.
    std::array<std::atomic<T*>, capacity> slots_{};
    std::atomic<std::size_t> used_{0};
};

}  // namespace tutti::preload
