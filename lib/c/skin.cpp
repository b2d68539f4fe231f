// SPDX-License-Identifier: BSD-3-Clause
#include "lib/c/skin.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <new>

#include <rte_errno.h>

namespace tutti::c {
namespace {

thread_local std::array<char, 1024> last_error{};  // Not a string: memory may be what ran out.

int fail(int number, const char* message) noexcept {
    std::snprintf(last_error.data(), last_error.size(), "%s", message);
    rte_errno = number;
    return -number;
}

}  // namespace

int current_error() noexcept {
    try {
        throw;
    } catch (const config_error& error) {
        return fail(EINVAL, error.what());
    } catch (const std::bad_alloc&) {
        return fail(ENOMEM, "out of memory");
    } catch (const std::exception& error) {
        return fail(EIO, error.what());
    } catch (...) {
        return fail(EIO, "an exception that is not a std::exception");
    }
}

void require_size(std::size_t size, std::size_t expected) {
    if (size != expected) {
        throw config_error("a struct's `size` is " + std::to_string(size) + ", not " +
                           std::to_string(expected) +
                           "; set it to sizeof the struct, and rebuild with this Tutti's headers");
    }
}

void require_known(std::uint64_t flags, std::uint64_t known, const char* kind) {
    if ((flags & ~known) != 0) {
        throw config_error(std::string{kind} + " flags " + std::to_string(flags) +
                           " include one that is not defined; use those of this Tutti's headers");
    }
}

}  // namespace tutti::c

const char* tutti_last_error() {
    return tutti::c::last_error.data();
}
