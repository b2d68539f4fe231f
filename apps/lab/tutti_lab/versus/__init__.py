# SPDX-License-Identifier: BSD-3-Clause
"""tutti-lab versus-stock: a seeded search for cases in which stock DPDK does better than Tutti."""
