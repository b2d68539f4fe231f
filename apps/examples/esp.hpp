// SPDX-License-Identifier: BSD-3-Clause
// ESP in tunnel mode (RFC 4303) with AES-GCM (RFC 4106), in place. Frames keep their MAC addresses.
//
//     Ethernet | IPv4 | SPI, sequence number | IV | IPv4 or IPv6 packet, padding, trailer | ICV
//                       '-- authenticated --'       '------------- encrypted ------------'
//
// Between the steps, a packet's sequence number is in its mbuf's `hash.usr`.
#pragma once

#include <array>
#include <bit>
#include <bitset>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include <openssl/evp.h>
#include <rte_esp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>

#include <tutti/error.hpp>

namespace example::esp {

constexpr std::size_t salt_bytes = 4;
constexpr std::size_t icv_bytes = 16;

struct headers {
    rte_ether_hdr ethernet;
    rte_ipv4_hdr ip;
    rte_esp_hdr esp;
    std::array<std::uint8_t, 8> iv;
};
static_assert(sizeof(headers) == 50, "it has no padding");

/// One direction of a tunnel.
struct association {
    rte_be32_t destination = 0;
    std::uint32_t spi = 0;
    std::vector<std::uint8_t> key;  ///< 16, 24 or 32 bytes, and then the salt.
    std::uint32_t last_used = 0;    ///< A sequence number.

    /// GCM must never see one IV twice under a key, not even after a restart.
    std::uint64_t first_iv = std::uint64_t{std::random_device{}()} << 32U | std::random_device{}();
};

/// The length of the packet that `bytes` begin with, or 0 unless it is whole and of that version.
inline std::size_t ip_length(std::span<const std::uint8_t> bytes, unsigned version) noexcept {
    if (bytes.size() < sizeof(rte_ipv4_hdr) || bytes[0] >> 4U != version) {
        return 0;
    }
    const std::size_t length = version == 4 ? bytes[2] << 8U | bytes[3]
                                            : (bytes[4] << 8U | bytes[5]) + sizeof(rte_ipv6_hdr);
    return length >= sizeof(rte_ipv4_hdr) && length <= bytes.size() ? length : 0;
}

/// The IP packet of that version in a frame. It is empty if there is none, or the mbuf is a chain.
inline std::span<std::uint8_t> ip_packet(const rte_mbuf* frame, unsigned version) noexcept {
    const rte_be16_t type =
        version == 4 ? RTE_BE16(RTE_ETHER_TYPE_IPV4) : RTE_BE16(RTE_ETHER_TYPE_IPV6);
    if (frame->nb_segs > 1 || frame->data_len < RTE_ETHER_HDR_LEN ||
        rte_pktmbuf_mtod(frame, rte_ether_hdr*)->ether_type != type) {
        return {};
    }
    const auto rest = std::span{rte_pktmbuf_mtod(frame, std::uint8_t*), frame->data_len}.subspan(
        RTE_ETHER_HDR_LEN);
    return rest.first(ip_length(rest, version));
}

inline std::span<std::uint8_t> ip_packet(const rte_mbuf* frame) noexcept {
    const std::span v4 = ip_packet(frame, 4);
    return v4.empty() ? ip_packet(frame, 6) : v4;
}

/// Gives out sequence numbers, one call at a time. They must not wrap, so the last ends the tunnel.
struct numbering {
    bool number(rte_mbuf* packet) noexcept {
        if (last_used == UINT32_MAX) {
            ++too_late;
            return false;
        }
        if (ip_packet(packet).empty()) {
            return false;
        }
        packet->hash.usr = ++last_used;
        return true;
    }

    std::uint32_t last_used;
    std::uint64_t too_late = 0;
};

/// Accepts each sequence number once, one call at a time. Show it only authentic packets.
struct replay_window {
    bool accept(const rte_mbuf* packet) noexcept {
        const std::uint32_t number = packet->hash.usr;
        if (number > highest) {
            seen <<= number - highest;
            highest = number;
        }
        const std::uint32_t age = highest - number;
        if (age >= seen.size() || seen[age]) {
            return false;
        }
        seen.set(age);
        return true;
    }

    std::uint32_t highest;
    std::bitset<1024> seen = ~std::bitset<1024>{};  ///< By age.
};

/// One thread's AES-GCM, for one association.
class cipher {
public:
    explicit cipher(const association& sa) : sa_{sa} {
        const std::size_t bytes = sa.key.size() - salt_bytes;
        const EVP_CIPHER* aes = bytes == 16   ? EVP_aes_128_gcm()
                                : bytes == 24 ? EVP_aes_192_gcm()
                                              : EVP_aes_256_gcm();
        if (!gcm_ || EVP_EncryptInit_ex(gcm_.get(), aes, nullptr, sa.key.data(), nullptr) != 1) {
            throw tutti::device_error("OpenSSL could not set up AES-GCM");
        }
    }

    /// Puts a numbered packet into the tunnel. If it fails, the packet must not be sent.
    bool seal(rte_mbuf* packet, rte_be32_t from) noexcept {
        const std::span inner = ip_packet(packet);
        const std::uint8_t padding = -(inner.size() + sizeof(rte_esp_tail)) % 4;
        const std::span text{inner.data(), inner.size() + padding + sizeof(rte_esp_tail)};
        auto* head =
            reframe<headers>(packet, text.data(), text.size() + icv_bytes, RTE_ETHER_TYPE_IPV4);
        if (head == nullptr) {
            return false;
        }
        std::iota(&text[inner.size()], &text[inner.size() + padding], 1);
        text[text.size() - 2] = padding;
        text.back() = inner[0] >> 4U == 4 ? IPPROTO_IPIP : IPPROTO_IPV6;
        head->ip = outer_header(packet->data_len - RTE_ETHER_HDR_LEN, from);
        head->esp = {rte_cpu_to_be_32(sa_.spi), rte_cpu_to_be_32(packet->hash.usr)};
        head->iv = std::bit_cast<decltype(head->iv)>(sa_.first_iv + packet->hash.usr);
        return crypt(*head, text, true);
    }

    /// Takes a packet out of the tunnel, if it is authentic. It may still be a replay.
    bool open(rte_mbuf* packet) noexcept {
        const std::size_t length = RTE_ETHER_HDR_LEN + ip_packet(packet, 4).size();
        auto* head = rte_pktmbuf_mtod(packet, headers*);
        if (length < sizeof *head + sizeof(rte_esp_tail) + icv_bytes || !is_ours(*head)) {
            return false;
        }
        const std::span text{reinterpret_cast<std::uint8_t*>(head + 1),
                             length - sizeof *head - icv_bytes};
        if (!crypt(*head, text, false)) {
            return false;
        }
        packet->hash.usr = rte_be_to_cpu_32(head->esp.seq);
        const std::size_t trailer = text[text.size() - 2] + sizeof(rte_esp_tail);
        const bool v4 = text.back() == IPPROTO_IPIP;
        if (trailer > text.size() || (!v4 && text.back() != IPPROTO_IPV6)) {
            return false;
        }
        const std::size_t inner = ip_length(text.first(text.size() - trailer), v4 ? 4 : 6);
        return inner > 0 &&
               reframe<rte_ether_hdr>(packet, text.data(), inner,
                                      v4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6) != nullptr;
    }

private:
    /// Makes the frame a `Head` and then the `size` bytes at `body`. Null if the mbuf has no room.
    template <class Head>
    static Head* reframe(rte_mbuf* packet, std::uint8_t* body, std::size_t size,
                         std::uint16_t type) noexcept {
        const std::size_t before = body - static_cast<std::uint8_t*>(packet->buf_addr);
        if (before < sizeof(Head) || before + size > packet->buf_len) {
            return nullptr;
        }
        rte_ether_hdr ethernet = *rte_pktmbuf_mtod(packet, rte_ether_hdr*);
        ethernet.ether_type = rte_cpu_to_be_16(type);
        packet->data_off = before - sizeof(Head);
        packet->pkt_len = packet->data_len = sizeof(Head) + size;
        return static_cast<Head*>(std::memcpy(body - sizeof(Head), &ethernet, sizeof ethernet));
    }

    [[nodiscard]] rte_ipv4_hdr outer_header(std::uint16_t length, rte_be32_t from) const noexcept {
        rte_ipv4_hdr ip{.version_ihl = RTE_IPV4_VHL_DEF,
                        .total_length = rte_cpu_to_be_16(length),
                        .fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
                        .time_to_live = IPDEFTTL,
                        .next_proto_id = IPPROTO_ESP,
                        .src_addr = from,
                        .dst_addr = sa_.destination};
        ip.hdr_checksum = rte_ipv4_cksum(&ip);
        return ip;
    }

    [[nodiscard]] bool is_ours(const headers& head) const noexcept {
        const rte_ipv4_hdr ip = head.ip;
        return ip.version_ihl == RTE_IPV4_VHL_DEF && rte_ipv4_cksum(&ip) == 0 &&
               (ip.fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) == 0 &&
               ip.next_proto_id == IPPROTO_ESP && ip.dst_addr == sa_.destination &&
               head.esp.spi == rte_cpu_to_be_32(sa_.spi);
    }

    /// Encrypts `text` and puts the ICV after it, or decrypts it and checks that ICV.
    bool crypt(const headers& head, std::span<std::uint8_t> text, bool encrypts) noexcept {
        std::array<std::uint8_t, salt_bytes + sizeof head.iv> nonce;
        std::memcpy(nonce.data(), &*(sa_.key.end() - salt_bytes), salt_bytes);
        std::memcpy(&nonce[salt_bytes], &head.iv, sizeof head.iv);
        EVP_CIPHER_CTX* const gcm = gcm_.get();
        std::uint8_t* const icv = text.data() + text.size();
        int done = 0;
        return EVP_CipherInit_ex(gcm, nullptr, nullptr, nullptr, nonce.data(), encrypts ? 1 : 0) ==
                   1 &&
               EVP_CipherUpdate(gcm, nullptr, &done,
                                reinterpret_cast<const std::uint8_t*>(&head.esp),
                                sizeof head.esp) == 1 &&
               EVP_CipherUpdate(gcm, text.data(), &done, text.data(), text.size()) == 1 &&
               (encrypts || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, icv_bytes, icv) == 1) &&
               EVP_CipherFinal_ex(gcm, icv, &done) == 1 &&
               (!encrypts || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, icv_bytes, icv) == 1);
    }

    const association& sa_;
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> gcm_{EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free};
};

}  // namespace example::esp
