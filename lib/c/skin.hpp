// SPDX-License-Identifier: BSD-3-Clause
// What every C call needs: handles, sized structs, and errors as negative errno.
#pragma once

#include <algorithm>
#include <chrono>
#include <stop_token>
#include <string>
#include <utility>

#include <tutti/tutti.h>
#include <tutti/device.hpp>
#include <tutti/error.hpp>
#include <tutti/fair_share.hpp>
#include <tutti/placement.hpp>
#include <tutti/poller.hpp>
#include <tutti/pool.hpp>
#include <tutti/sequencer.hpp>
#include <tutti/team.hpp>

namespace tutti::c {

using pool = packet_pool;
using stop = std::stop_source;

/// A handle is the address of the C++ object, so a burst call adds only a jump.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TUTTI_HANDLE(type)                             \
    inline tutti_##type* handle(type* p) {             \
        return reinterpret_cast<tutti_##type*>(p);     \
    }                                                  \
    inline type* object(tutti_##type* p) {             \
        return reinterpret_cast<type*>(p);             \
    }                                                  \
    inline const type* object(const tutti_##type* p) { \
        return reinterpret_cast<const type*>(p);       \
    }

TUTTI_HANDLE(rx_queue)
TUTTI_HANDLE(tx_queue)
TUTTI_HANDLE(fair_share)
TUTTI_HANDLE(sequencer)
TUTTI_HANDLE(poller)
TUTTI_HANDLE(pacer)
TUTTI_HANDLE(device)
TUTTI_HANDLE(pollable)
TUTTI_HANDLE(pool)
TUTTI_HANDLE(eal_thread)
TUTTI_HANDLE(placement)
TUTTI_HANDLE(team)
TUTTI_HANDLE(stop)
// NOLINTEND(bugprone-macro-parentheses)

/// Call it in a catch block. Keeps the message for tutti_last_error(), and returns the errno.
int current_error() noexcept;

template <class Action>
int guarded(Action action) noexcept {
    try {
        action();
        return 0;
    } catch (...) {
        return current_error();
    }
}

template <class Pointer>
Pointer given(Pointer pointer, const char* name) {
    if (pointer == nullptr) {
        throw config_error(std::string{"`"} + name + "` is NULL, and has no default; pass one");
    }
    return pointer;
}

/// Stores the handle of what `make` allocates, or NULL if it fails.
template <class Handle, class Make>
int create(Handle** out, Make make) noexcept {
    return guarded([&] {
        *given(out, "out") = nullptr;
        *out = handle(make());
    });
}

/// Throws config_error unless the caller's struct says that it has `expected` bytes.
void require_size(std::size_t size, std::size_t expected);

/// Throws config_error if `flags` has a bit outside `known`.
void require_known(std::uint64_t flags, std::uint64_t known, const char* kind);

/// NULL stands for all the defaults.
template <class Options>
Options read_options(const Options* theirs) {
    if (theirs == nullptr) {
        return {};
    }
    require_size(theirs->size, sizeof *theirs);
    return *theirs;
}

template <class Result>
void write_result(Result* theirs, Result ours) {
    require_size(given(theirs, "out")->size, sizeof ours);
    ours.size = sizeof ours;
    *theirs = ours;
}

/// A time too long to represent stays too long for any check.
inline std::chrono::nanoseconds time_of(std::uint64_t ns) noexcept {
    return std::chrono::nanoseconds{std::min<std::uint64_t>(ns, INT64_MAX)};
}

/// Zero leaves the default.
template <class Option, class Value>
void set_if_given(Option& option, Value value) noexcept {
    if (value != Value{}) {
        option = value;
    }
}

/// An array that may be NULL if it is empty.
template <class T>
std::span<T> array_of(T* first, std::size_t count, const char* name) {
    return {count > 0 ? given(first, name) : nullptr, count};
}

inline std::vector<unsigned> cpus_of(const auto& options) {
    const std::span cpus = array_of(options.cpus, options.cpu_count, "cpus");
    return {cpus.begin(), cpus.end()};
}

poll_options options_of(const tutti_poll_options* theirs);
shard_options options_of(const tutti_shard_options* theirs);

}  // namespace tutti::c
