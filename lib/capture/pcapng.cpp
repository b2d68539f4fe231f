// SPDX-License-Identifier: BSD-3-Clause
// pcapng (draft-ietf-opsawg-pcapng), walked here because libpcap refuses a file whose interfaces
// differ in link type or snap length.
//
// A file is a run of blocks: type, length, body, and the length again. A section header sets the
// byte order and forgets the interfaces; each interface has a link type and a clock of its own.
#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <limits>
#include <vector>

#include "lib/capture/format.hpp"

namespace tutti::capture {
namespace {

enum block_type : std::uint32_t {
    interface_description = 1,
    obsolete_packet = 2,
    simple_packet = 3,
    enhanced_packet = 6,
    section_header = 0x0a0d0d0a,  // The same in either byte order.
};

enum option_code : std::uint16_t { end_of_options = 0, if_tsresol = 9, if_tsoffset = 14 };

constexpr std::uint32_t byte_order_magic = 0x1a2b3c4d;
constexpr std::uint32_t framing_bytes = 12;
constexpr std::uint32_t max_block_bytes = 16 << 20;  // As in libpcap.
constexpr std::size_t max_interfaces = 65536;

/// Takes fields off the front of some bytes. Every access to a block goes through take().
class fields {
public:
    fields(std::span<const std::byte> bytes, bool swapped) noexcept
        : rest_{bytes}, swapped_{swapped} {}

    std::span<const std::byte> take(std::size_t bytes) {
        if (bytes > rest_.size()) {
            throw damage{"a field of " + std::to_string(bytes) + " bytes overruns its block"};
        }
        const auto taken = rest_.first(bytes);
        rest_ = rest_.subspan(bytes);
        return taken;
    }

    template <std::integral T>
    T take() {
        std::array<std::byte, sizeof(T)> raw{};
        std::ranges::copy(take(sizeof(T)), raw.begin());
        if (swapped_) {
            std::ranges::reverse(raw);
        }
        return std::bit_cast<T>(raw);
    }

    [[nodiscard]] std::size_t left() const noexcept { return rest_.size(); }

private:
    std::span<const std::byte> rest_;
    bool swapped_;
};

struct interface {
    std::uint32_t link_type;
    std::uint32_t snap_bytes;  ///< 0 for no limit.
    __int128 ticks_per_second = 1'000'000;
    std::int64_t offset_seconds = 0;

    /// A tick is 10^-n seconds, or 2^-n if the top bit is set.
    void set_resolution(std::uint8_t code) noexcept {
        // Past this, the largest stamp is under a nanosecond.
        constexpr __int128 finest = __int128{1} << 100U;
        ticks_per_second = 1;
        for (unsigned n = code & 0x7fU; n > 0 && ticks_per_second < finest; --n) {
            ticks_per_second *= (code & 0x80U) != 0 ? 2 : 10;
        }
    }

    [[nodiscard]] std::int64_t unix_ns(std::uint64_t ticks) const noexcept {
        constexpr __int128 ns_per_second = 1'000'000'000;
        const __int128 ns =
            ticks * ns_per_second / ticks_per_second + offset_seconds * ns_per_second;
        return static_cast<std::int64_t>(
            std::clamp<__int128>(ns, 0, std::numeric_limits<std::int64_t>::max()));
    }
};

class pcapng_format final : public format {
public:
    explicit pcapng_format(input& source) noexcept : source_{source} {}

    std::optional<packet> next() override {
        while (!source_.peek(1).empty()) {
            auto [type, body] = next_block();
            switch (type) {
                case section_header:
                    begin_section(body);
                    break;
                case interface_description:
                    add_interface(body);
                    break;
                case enhanced_packet:
                    return stamped_packet(body.take<std::uint32_t>(), body);
                case obsolete_packet:
                    return old_packet(body);
                case simple_packet:
                    return unstamped_packet(body);
                default:  // Names, statistics, secrets and vendors' blocks.
                    break;
            }
        }
        return {};
    }

private:
    struct block {
        std::uint32_t type;
        fields body;
    };

    std::span<const std::byte> need(std::size_t bytes) {
        const auto ready = source_.peek(bytes);
        if (ready.size() < bytes) {
            throw early_end{};
        }
        return ready.first(bytes);
    }

    block next_block() {
        const auto start = need(framing_bytes);
        const auto type = fields{start, swapped_}.take<std::uint32_t>();
        if (type == section_header) {
            learn_byte_order(start.subspan(8));
        }
        const auto length = fields{start.subspan(4), swapped_}.take<std::uint32_t>();
        if (length < framing_bytes || length > max_block_bytes || length % 4 != 0) {
            throw damage{"a block claims " + std::to_string(length) +
                         " bytes, and must be a multiple of 4 from 12 bytes to 16 MiB"};
        }
        fields whole{need(length).subspan(8), swapped_};
        source_.consume(length);
        const fields body{whole.take(length - framing_bytes), swapped_};
        if (const auto again = whole.take<std::uint32_t>(); again != length) {
            throw damage{"a block claims " + std::to_string(length) + " bytes at its start and " +
                         std::to_string(again) + " at its end"};
        }
        return {type, body};
    }

    void learn_byte_order(std::span<const std::byte> magic) {
        swapped_ = fields{magic, false}.take<std::uint32_t>() != byte_order_magic;
        if (fields{magic, swapped_}.take<std::uint32_t>() != byte_order_magic) {
            throw damage{"a section header lacks its byte-order mark"};
        }
    }

    void begin_section(fields& body) {
        body.take(sizeof byte_order_magic);
        if (const auto major = body.take<std::uint16_t>(); major != 1) {
            throw damage{"a section claims version " + std::to_string(major) + " of pcapng, not 1"};
        }
        interfaces_.clear();
    }

    void add_interface(fields& body) {
        if (interfaces_.size() == max_interfaces) {
            throw damage{"a section has more than 65536 interfaces"};
        }
        interface added {
            .link_type = body.take<std::uint16_t>()
        };
        body.take(2);  // Reserved.
        added.snap_bytes = body.take<std::uint32_t>();
        while (body.left() > 0 && take_option(body, added) != end_of_options) {
        }
        interfaces_.push_back(added);
    }

    std::uint16_t take_option(fields& body, interface& described) const {
        const auto code = body.take<std::uint16_t>();
        const auto length = body.take<std::uint16_t>();
        fields value{body.take((length + 3U) & ~3U).first(length), swapped_};
        if (code == if_tsresol) {
            described.set_resolution(value.take<std::uint8_t>());
        } else if (code == if_tsoffset) {
            described.offset_seconds = value.take<std::int64_t>();
        }
        return code;
    }

    [[nodiscard]] const interface& find_interface(std::uint32_t id) const {
        if (id >= interfaces_.size()) {
            throw damage{"a packet names interface " + std::to_string(id) +
                         ", which its section has not described"};
        }
        return interfaces_[id];
    }

    packet stamped_packet(std::uint32_t interface_id, fields& body) {
        const interface& from = find_interface(interface_id);
        const std::uint64_t high = body.take<std::uint32_t>();
        last_ns_ = from.unix_ns(high << 32U | body.take<std::uint32_t>());
        const auto captured = body.take<std::uint32_t>();
        const auto wire = body.take<std::uint32_t>();
        return {last_ns_, body.take(captured), std::max(wire, captured), from.link_type};
    }

    packet old_packet(fields& body) {
        const auto interface_id = body.take<std::uint16_t>();
        body.take(2);  // A count of drops.
        return stamped_packet(interface_id, body);
    }

    /// A simple packet block belongs to the first interface, and takes the stamp of the packet
    /// before it.
    packet unstamped_packet(fields& body) const {
        const interface& from = find_interface(0);
        const auto wire = body.take<std::uint32_t>();
        const auto captured = from.snap_bytes == 0 ? wire : std::min(wire, from.snap_bytes);
        return {last_ns_, body.take(captured), wire, from.link_type};
    }

    input& source_;
    std::vector<interface> interfaces_;
    std::int64_t last_ns_ = 0;
    bool swapped_ = false;
};

}  // namespace

std::unique_ptr<format> open_pcapng(input& source) {
    return std::make_unique<pcapng_format>(source);
}

}  // namespace tutti::capture
