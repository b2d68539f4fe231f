// SPDX-License-Identifier: BSD-3-Clause
// An X710. Its queues' contexts are in the host's memory.
#include "tests/nic/firmware.hpp"
#include "tests/nic/models.hpp"

namespace tutti::emulated {
namespace {

class i40e final : public firmware_nic {
public:
    i40e(const model& of, std::uint8_t number) : firmware_nic{of, number} {
        set(0xb'6008, 0x18);          // GLNVM_ULD: loaded.
        set(0xb'6100, 6U << 5U);      // GLNVM_GENS: 64 kB of shadow RAM.
        set(0xb'6108, 1U << 6U);      // GLNVM_FLA: not blank.
        set(0xb'e494, 0x2'0040);      // GLPCI_CNF2: 16 vectors for each function.
        set(0xc'2004, 7);             // GLHMC_LANTXOBJSZ: 128 bytes.
        set(0xc'200c, 5);             // GLHMC_LANRXOBJSZ: 32 bytes.
        set(0xc'2008, 1536);          // GLHMC_LANQMAX.
        set(0xc'20d0, 0x8000);        // GLHMC_FCOEFMAX.
        set(0x1e'2420, 0x5000'0080);  // PRTMAC_LINKSTA: up, at 10 Gb/s.
    }

private:
    void answer() override {
        acknowledge(0x9'2400, 1);  // PFGEN_CTRL: a reset.
        set(0xb'6110, 1U << 31U);  // GLNVM_SRCTL: a word has been read, and is 0.
        serve(pf_atq);
        const std::uint8_t* const tx_contexts = dma(get(0xc'0100, 0xc'0200) & ~0xfffULL);
        for (std::uint32_t queue = 0; queue < max_queues; ++queue) {
            const std::uint32_t at = first_queue + queue;
            ring rx;
            ring tx;
            if (grant(0x12'0000 + 4 * at)) {  // QRX_ENA.
                const std::uint8_t* const rx_contexts = tx_contexts + 512 * get(0xc'6400);
                rx = rx_ring_of(rx_contexts + 32 * at, 0x12'8000 + 4 * at);
            }
            if (grant(0x10'0000 + 4 * at)) {  // QTX_ENA.
                const std::uint8_t* const context = tx_contexts + 128 * at;
                tx = {bits(context, 32, 57) * 128,
                      static_cast<std::uint32_t>(bits(context, 161, 13)), 0x10'8000 + 4 * at};
            } else {
                set(0x10'8000 + 4 * at, 0);  // QTX_TAIL. This PMD alone leaves that to the NIC.
            }
            run_rx(queue, rx);
            run_tx(queue, tx);
        }
    }

    void obey(command& asked) override {
        switch (asked.opcode) {
            case 0x0001:  // get_version: firmware 6.0, interface 1.4.
                poke(&asked.parameters[8], std::array<std::uint16_t, 4>{6, 0, 1, 4});
                break;
            case 0x000a:  // list_func_capabilities. The PMD insists on so many queues.
                list_capabilities(asked, 128, 64);
                break;
            case 0x0107:  // mac_address_read.
                asked.parameters[0] = 0x10;
                poke(asked.buffer(), address_);
                break;
            case 0x0200:  // get_switch_config: one element, a VSI.
                poke<std::uint16_t>(asked.buffer(), 1);
                poke(asked.buffer() + 16, std::array<std::uint16_t, 3>{19, 390, 2});
                break;
            case 0x0600:  // get_phy_abilities: 10GBASE-KR.
                poke<std::uint32_t>(asked.buffer(), 1U << 3U);
                asked.buffer()[4] = 0x08;
                break;
            case 0x0607:  // get_link_status: 10GBASE-KR, 10 Gb/s, up.
                poke(&asked.parameters[2], std::array<std::uint8_t, 3>{3, 0x08, 0xe1});
                break;
            default:
                break;
        }
    }

    notice notice_of(std::uint32_t queue) override {
        const std::uint32_t vector =
            get(0x3'a000 + 4 * (first_queue + queue)) & 0xffU;  // QINT_RQCTL.
        return by_control(get(vector == 0 ? 0x3'8480 : 0x3'4800 + 4 * (vector - 1)), vector);
    }

    void write_counts(const tally& all, const tally&) override {
        set(0x36'c000, all.received + all.missed);  // GLV_UPRCL.
        set(0x31'0000, all.missed);                 // GLV_RDPC.
        set(0x30'09c0, all.sent);                   // GLPRT_UPTCL.
    }
};

}  // namespace

std::unique_ptr<nic> make_i40e(std::uint8_t number) {
    static const model of{"i40e", "net_i40e", 0x1581, 8U << 20U, i40e_layout};
    return std::make_unique<i40e>(of, number);
}

}  // namespace tutti::emulated
