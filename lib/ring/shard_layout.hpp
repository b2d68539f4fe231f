// SPDX-License-Identifier: BSD-3-Clause
// Sets of shards, and which shards share a cache line.
//
// Shard n is in group n modulo the number of groups. A group's shards share lines with each other
// only, so a thread that keeps to one group passes no line to another core.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace tutti::ring {

class shard_bits {
public:
    static constexpr unsigned size = 256;

    void add(unsigned shard) noexcept { words_[shard / 64] |= bit_of(shard); }
    void remove(unsigned shard) noexcept { words_[shard / 64] &= ~bit_of(shard); }

    void add(const shard_bits& more) noexcept {
        for (unsigned word = 0; word < words_.size(); ++word) {
            words_[word] |= more.words_[word];
        }
    }

    [[nodiscard]] bool has(unsigned shard) const noexcept {
        return (words_[shard / 64] & bit_of(shard)) != 0;
    }

    [[nodiscard]] bool empty() const noexcept { return first() == size; }

    /// The least shard, or `size` if there is none.
    [[nodiscard]] unsigned first() const noexcept {
        for (unsigned word = 0; word < words_.size(); ++word) {
            if (words_[word] != 0) {
                return word * 64 + std::countr_zero(words_[word]);
            }
        }
        return size;
    }

    template <class Visit>
    void for_each(Visit visit) const noexcept {
        for (unsigned word = 0; word < words_.size(); ++word) {
            for (std::uint64_t left = words_[word]; left != 0; left &= left - 1) {
                visit(word * 64 + std::countr_zero(left));
            }
        }
    }

private:
    static std::uint64_t bit_of(unsigned shard) noexcept { return std::uint64_t{1} << shard % 64; }

    std::array<std::uint64_t, size / 64> words_{};
};

class shard_layout {
public:
    static constexpr unsigned widest = 32;  ///< The most shards in one line.

    struct place {
        std::uint8_t line;
        std::uint8_t index;
    };

    /// The model checker narrows the lines, so that a few shards span several.
    shard_layout(unsigned shards, unsigned groups, unsigned width = widest)
        : shards{shards}, groups{groups} {
        for (unsigned shard = 0; shard < shards; ++shard) {
            const unsigned member = shard / groups;
            places_[shard] = {static_cast<std::uint8_t>(shard % groups + member / width * groups),
                              static_cast<std::uint8_t>(member % width)};
            if (member % width == 0) {
                lines_.push_back({shard, shard});
            }
            lines_[places_[shard].line].last = shard;
        }
    }

    [[nodiscard]] unsigned lines() const noexcept { return lines_.size(); }
    [[nodiscard]] place place_of(unsigned shard) const noexcept { return places_[shard]; }

    /// Takes that line's shards out of `from`, and returns a bit for each one's index.
    std::uint32_t extract(unsigned line, shard_bits& from) const noexcept {
        std::uint32_t indexes = 0;
        const auto [first, last] = lines_[line];
        for (unsigned shard = first, index = 0; shard <= last; shard += groups, ++index) {
            indexes |= std::uint32_t{from.has(shard)} << index;
            from.remove(shard);
        }
        return indexes;
    }

    /// The reverse of extract().
    void insert(unsigned line, std::uint32_t indexes, shard_bits& into) const noexcept {
        for (; indexes != 0; indexes &= indexes - 1) {
            into.add(lines_[line].first + groups * std::countr_zero(indexes));
        }
    }

    const unsigned shards;
    const unsigned groups;

private:
    struct extent {
        unsigned first;
        unsigned last;
    };

    std::array<place, shard_bits::size> places_{};
    std::vector<extent> lines_;
};

}  // namespace tutti::ring
