# SPDX-License-Identifier: BSD-3-Clause
"""A program's state for people. Rates come from two readings."""

from collections.abc import Sequence

from .program import Row, State

DROP_CAUSES = ["ring_full", "oversize", "unsupported", "no_buffer", "bad_frame", "stopped"]


def time_text(ns: float | None) -> str:
    if not ns:
        return "-"
    unit, scale = next(((unit, scale) for unit, scale in [("s", 1e9), ("ms", 1e6), ("us", 1e3)]
                        if ns >= scale), ("ns", 1))
    return f"{ns / scale:.4g} {unit}"


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """A name that a user chose cannot move the terminal's cursor."""
    cells = [["".join(c if c.isprintable() else "?" for c in str(cell)) for cell in row]
             for row in [head, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), ""] if rows else []


def drops(row: Row) -> str:
    causes = ", ".join(f"{cause} {row[cause]}" for cause in DROP_CAUSES if row.get(cause))
    return f"{row['dropped']} ({causes})" if causes else "0"


def target(row: Row) -> str:
    return time_text(row.get("target_ns")) + (" p99" if row.get("measure") == "p99" else "")


def text(before: State, now: State, seconds: float) -> str:
    def rate(kind: str, at: int, key: str) -> float:
        later = now[kind][at].get(key, 0)
        return float(max(later - before[kind].get(at, now[kind][at]).get(key, 0), 0) / seconds)

    def pps(kind: str, at: int, key: str) -> str:
        return f"{rate(kind, at, key):,.0f}"
    pollers = now["poller"].items()
    return "\n".join([
        *table(["Link", "state", ""], [[r["name"], r["state"], r["cause"]]
                                       for r in now["link"].values()]),
        *table(["Port", "link", "received", "pps", "missed", "sent", "pps"],
               [[at, r.get("status", "-").lower(), r["ipackets"], pps("port", at, "ipackets"),
                 r["imissed"], r["opackets"], pps("port", at, "opackets")]
                for at, r in now["port"].items()]),
        *table(["RX queue", "slots", "received", "pps", "dropped"],
               [[r["name"], r["slots"], r["received"], pps("rx", at, "received"), drops(r)]
                for at, r in now["rx"].items()]),
        *table(["TX queue", "sent", "pps", "dropped"],
               [[r["name"], r["sent"], pps("tx", at, "sent"), r["rejected"] + r["discarded"]]
                for at, r in now["tx"].items()]),
        *table(["Shard", "mode", "served", "pps", "waiting", "dropped", "pauses"],
               [[r["index"], r["mode"], r["served"], pps("shard", at, "served"), r["waiting"],
                 r["full"] + r["stopped"], r["pauses"]] for at, r in now["shard"].items()]),
        *table(["Poller", "policy", "threads", "target", "latency", "p99", "wake-ups/s",
                "helped pps", "paced by"],
               [[at, r["policy"], r["threads"], target(r), time_text(r.get("latency_typical_ns")),
                 time_text(r.get("latency_p99_ns")), pps("poller", at, "wakeups"),
                 pps("poller", at, "helped"), r["paced_by"]]
                for at, r in pollers]),
        *(f"Poller {at} misses its target ({r['cause']}); {r['remedy']}"
          for at, r in pollers if r.get("cause")),
        *(f"CPU: {rate('poller', at, 'process_cpu_ns') / 1e9:.3f} cores"
          for at in list(now["poller"])[:1])])
