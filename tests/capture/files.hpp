// SPDX-License-Identifier: BSD-3-Clause
// Builds capture files byte by byte, with none of the code under test.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tutti::test {

using bytes = std::string;

inline constexpr std::int64_t second = 1'000'000'000;

enum link_type : std::uint16_t {
    bsd_loopback = 0,
    ethernet = 1,
    ppp = 9,
    ppp_in_hdlc = 50,
    raw_ip = 101,
    cisco_hdlc = 104,
    openbsd_loopback = 108,
    cooked = 113,
    pppd = 166,
    ppp_with_direction = 204,
    cisco_hdlc_with_direction = 205,
    ipv4 = 228,
    ipv6 = 229,
    nflog = 239,
    netlink = 253,
    cooked_v2 = 276,
};

struct byte_order {
    bool big = false;

    [[nodiscard]] bytes field(std::uint64_t value, int size) const {
        bytes out;
        for (int i = 0; i < size; ++i) {
            out += static_cast<char>(value >> 8 * (big ? size - 1 - i : i));
        }
        return out;
    }

    [[nodiscard]] bytes u16(std::uint64_t value) const { return field(value, 2); }
    [[nodiscard]] bytes u32(std::uint64_t value) const { return field(value, 4); }
    [[nodiscard]] bytes u64(std::uint64_t value) const { return field(value, 8); }
};

inline constexpr byte_order big_endian{true};

inline bytes text_of(std::span<const std::byte> data) {
    return {reinterpret_cast<const char*>(data.data()), data.size()};
}

/// A UDP frame of at least 46 bytes. Its payload starts with `number`, and depends on it.
inline bytes udp_frame(std::uint32_t number, std::size_t size = 60, std::uint16_t flow = 0) {
    const byte_order& net = big_endian;
    bytes frame = bytes(12, '\x02') + net.u16(0x0800) + net.u16(0x4500) + net.u16(size - 14) +
                  net.u32(0) + net.u32(0x40110000) + net.u32(0xc0000201) + net.u32(0xc0000202) +
                  net.u16(flow) + net.u16(9) + net.u16(size - 34) + net.u16(0) + net.u32(number);
    frame.resize(size);
    for (std::size_t at = 46; at < size; ++at) {
        frame[at] = static_cast<char>(1 + (number + at) % 251);
    }
    return frame;
}

/// A packet as netfilter logs it, between two attributes that need padding.
inline bytes logged(byte_order order, const bytes& packet) {
    const auto attribute = [&](unsigned type, const bytes& value) {
        return order.u16(4 + value.size()) + order.u16(type) + value +
               bytes(-value.size() % 4, '\0');
    };
    return big_endian.u32(0x02000001) + attribute(10, "drop:") + attribute(9, packet) +
           attribute(16, "header");
}

struct pcap_file {
    byte_order order{};
    bool nanoseconds = true;
    std::uint32_t link = ethernet;
    std::uint32_t snap_bytes = 262144;
    bytes content = order.u32(nanoseconds ? 0xa1b23c4d : 0xa1b2c3d4) + order.u16(2) + order.u16(4) +
                    order.u64(0) + order.u32(snap_bytes) + order.u32(link);

    pcap_file& add(std::int64_t ns, const bytes& data, std::size_t wire_bytes = 0) {
        content += order.u32(ns / second) + order.u32(ns % second / (nanoseconds ? 1 : 1000)) +
                   order.u32(data.size()) + order.u32(wire_bytes > 0 ? wire_bytes : data.size());
        content += data;
        return *this;
    }
};

/// One section. Join the contents of several to make a file of them.
struct pcapng_section {
    byte_order order{};
    bytes content = framed(
        0x0a0d0d0a, order.u32(0x1a2b3c4d) + order.u16(1) + order.u16(0) + order.u64(UINT64_MAX));

    static bytes padded(const bytes& data) { return data + bytes(-data.size() % 4, '\0'); }

    [[nodiscard]] bytes framed(std::uint32_t type, const bytes& body) const {
        const bytes length = order.u32(padded(body).size() + 12);
        return order.u32(type) + length + padded(body) + length;
    }

    [[nodiscard]] bytes option(std::uint16_t code, const bytes& value) const {
        return order.u16(code) + order.u16(value.size()) + padded(value);
    }

    pcapng_section& block(std::uint32_t type, const bytes& body) {
        content += framed(type, body);
        return *this;
    }

    pcapng_section& interface(link_type link, const bytes& options = {}, std::uint32_t snap = 0) {
        return block(1, order.u16(link) + order.u16(0) + order.u32(snap) + options);
    }

    pcapng_section& add(std::uint32_t from, std::uint64_t ticks, const bytes& data) {
        return block(6, order.u32(from) + order.u32(ticks >> 32U) + order.u32(ticks) +
                            order.u32(data.size()) + order.u32(data.size()) + padded(data) +
                            option(1, "a comment") + option(0, {}));
    }
};

inline bytes gzipped(bytes plain) {
    z_stream stream{};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    bytes packed(deflateBound(&stream, plain.size()), '\0');
    stream.next_in = reinterpret_cast<Bytef*>(plain.data());
    stream.avail_in = plain.size();
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = packed.size();
    deflate(&stream, Z_FINISH);
    packed.resize(stream.total_out);
    deflateEnd(&stream);
    return packed;
}

inline void write_all(int descriptor, std::string_view rest) {
    for (ssize_t done = 0; !rest.empty() && done >= 0; rest.remove_prefix(std::max(done, 0L))) {
        done = write(descriptor, rest.data(), rest.size());
    }
}

inline std::string path_of(int descriptor) {
    return "/proc/self/fd/" + std::to_string(descriptor);
}

/// A regular file that lives in memory, for as long as this does.
class scratch_file {
public:
    explicit scratch_file(std::string_view content = {}) { write_all(descriptor_, content); }
    scratch_file(const scratch_file&) = delete;
    scratch_file& operator=(const scratch_file&) = delete;
    ~scratch_file() { close(descriptor_); }

    [[nodiscard]] std::string path() const { return path_of(descriptor_); }

private:
    int descriptor_ = memfd_create("capture", MFD_CLOEXEC);
};

class scratch_pipe {
public:
    scratch_pipe() {
        if (pipe2(ends_.data(), O_CLOEXEC) != 0) {
            std::abort();
        }
    }

    scratch_pipe(const scratch_pipe&) = delete;
    scratch_pipe& operator=(const scratch_pipe&) = delete;

    ~scratch_pipe() {
        close_reading();
        close_writing();
    }

    [[nodiscard]] std::string reading_path() const { return path_of(ends_[0]); }
    [[nodiscard]] std::string writing_path() const { return path_of(ends_[1]); }
    void send(std::string_view data) const { write_all(ends_[1], data); }
    void close_reading() { close(std::exchange(ends_[0], -1)); }
    void close_writing() { close(std::exchange(ends_[1], -1)); }

private:
    std::array<int, 2> ends_{};
};

}  // namespace tutti::test
