// SPDX-License-Identifier: BSD-3-Clause
// Toeplitz keys that repeat every 16 bits. Each word of a tuple then meets the same bits of the
// key, so the hash depends only on the words' XOR, the fold, and is the same in both directions.
#pragma once

#include <bit>

#include <tutti/driver.hpp>

namespace tutti::symmetric_rss {

/// The usual choice, from Woo and Park's "Scalable TCP session monitoring with symmetric RSS".
inline constexpr std::uint16_t usual_key = 0x6d5a;

constexpr std::uint32_t hash(std::uint16_t fold, std::uint16_t key = usual_key) noexcept {
    std::uint16_t half = 0;
    for (; fold != 0; fold &= fold - 1) {
        half ^= std::rotl(key, 15 - std::countr_zero(fold));
    }
    return half * 0x1'0001U;
}

/// The folds for whose hash `is_ours` holds.
template <class IsOurs>
fold_set folds_where(IsOurs is_ours, std::uint16_t key = usual_key) {
    fold_set found;
    for (std::size_t fold = 0; fold < found.size(); ++fold) {
        found[fold] = is_ours(hash(fold, key));
    }
    return found;
}

}  // namespace tutti::symmetric_rss
