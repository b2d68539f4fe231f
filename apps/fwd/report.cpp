// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/report.hpp"

#include <chrono>

#include <rte_version.h>
#include <nlohmann/json.hpp>

namespace tutti::fwd {

extern const char* const commit;  // From commit.cpp.in.

namespace {

using json = nlohmann::ordered_json;

double microseconds(std::chrono::nanoseconds time) {
    return static_cast<double>(time.count()) / 1e3;
}

/// The keys that the report and the timeline have in common.
void add_counts(json& to, const tally& counts) {
    to["seconds"] = counts.seconds();
    to["cpu_cores"] = counts.cores(counts.process_cpu_ns);
    to["wakeups"] = counts.polling.wakeups;
    to["offered"] = counts.offered;
    to["received"] = counts.received;
    to["helped"] = counts.helped;
    to["forwarded"] = counts.forwarded;
    to["reordered"] = counts.reordered;
    to["dropped"] = counts.dropped;
    to["latency_us"] = nullptr;
    for (const thread_packets& thread : counts.threads) {
        to["threads"].push_back({{"packets", thread.received}, {"helped", thread.helped}});
    }
    to["poll"] = {{"paced_by", counts.polling.paced_by},
                  {"reason", counts.polling.reason},
                  {"beat_us", microseconds(counts.polling.beat)},
                  {"load", counts.polling.load},
                  {"target_us", microseconds(counts.polling.target)},
                  {"target_met", counts.polling.target_met},
                  {"cause", counts.polling.cause},
                  {"remedy", counts.polling.remedy}};
}

/// Times keep their units, and so stay text. Counts and rates are numbers.
json config_of(forwarder& run) {
    const options& wanted = run.wanted;
    json config;
    for (const auto& [name, text] : wanted.text) {
        std::string key = name.substr(2);
        std::ranges::replace(key, '-', '_');
        config[key] = text;
    }
    const auto as_number = [&](const char* key, auto value) {
        if (config.contains(key) && config[key] != "max" && config[key] != "line") {
            config[key] = value;
        }
    };
    as_number("rate", wanted.replay.rate);
    as_number("peak_rate", wanted.poll.peak_rate);
    as_number("count", wanted.replay.count);
    as_number("seed", wanted.seed);
    as_number("txq", wanted.txq.value_or(0));
    as_number("txd", wanted.device.tx_slots);
    as_number("max_pkt_len", wanted.device.max_frame_bytes);
    if (wanted.capture) {
        as_number("speed", wanted.capture->speed);
        as_number("loop", wanted.capture->loops);
    }
    if (wanted.synth) {
        as_number("flows", wanted.synth->flows);
        as_number("zipf", wanted.zipf);
        as_number("heavy", wanted.synth->heavy.flows);
        as_number("heavy_share", wanted.synth->heavy.share);
        as_number("size", wanted.synth->frame_bytes);
    }
    if (wanted.stats_period) {
        as_number("stats_period", wanted.stats_period->count());
    }
    if (wanted.by_flow) {
        config["shards"] = run.threads().shards().size();
    }
    config["eal"] = wanted.eal;
    config["rx"] = run.devices.rx_names();
    config["rxq"] = run.devices.sources().front().from->device.rx_queues().size();
    config["threads"] = run.places.threads;
    config["cpus"] = run.places.cpus;
    config["ring"] = wanted.device.rx_slots;
    config["burst"] = wanted.burst;
    config["ordered"] = wanted.ordered;
    return config;
}

json port_of(port& each) {
    const auto [received, dropped, sent, unsent] = port_counts::of(each);
    json slots = json::array();
    for (const rx_queue& queue : each.device.rx_queues()) {
        slots.push_back(queue.slots());
    }
    return {{"name", each.device.name()}, {"received", received},
            {"rx_dropped", dropped},      {"sent", sent},
            {"rx_slots", slots},          {"tx_queues", each.device.tx_queues().size()}};
}

json capture_of(const capture_summary& c) {
    return {{"packets", c.packets},
            {"converted", c.converted},
            {"padded", c.padded},
            {"oversize", c.oversize},
            {"unsupported", c.unsupported},
            {"backward_stamps", c.backward_stamps},
            {"wild_stamps", c.wild_stamps},
            {"shortened_gaps", c.shortened_gaps},
            {"cut_off", c.cut_off},
            {"streamed", c.streamed},
            {"reader_stalls", c.reader_stalls},
            {"reader_fell_behind", c.reader_stalls > 0}};
}

/// A file's name need not be UTF-8, and JSON must be.
std::string text_of(const json& value, int indent) {
    return value.dump(indent, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string json_report(forwarder& run, const outcome& result) {
    json report{{"schema", 1}};
    add_counts(report, result.total);
    if (const auto& l = result.latency) {
        report["latency_us"] = {
            {"mean", l->mean_ns / 1e3}, {"typical", l->typical_ns / 1e3}, {"p50", l->p50_ns / 1e3},
            {"p99", l->p99_ns / 1e3},   {"p999", l->p999_ns / 1e3},       {"max", l->max_ns / 1e3},
            {"p10", l->p10_ns / 1e3},   {"p25", l->p25_ns / 1e3},         {"p75", l->p75_ns / 1e3},
            {"p90", l->p90_ns / 1e3},   {"p95", l->p95_ns / 1e3}};
    }
    double worker_cores = 0;
    for (std::size_t i = 0; i < run.counts.size(); ++i) {
        const double cores =
            result.total.cores(run.counts[i].cpu_ns.load(std::memory_order_relaxed));
        report["threads"][i]["cpu_cores"] = cores;
        worker_cores += cores;
    }
    report["worker_cpu_cores"] = worker_cores;
    if (run.wanted.ordered) {
        report["window_full"] = run.threads().counters().window_full;
    }
    for (const shard_counters& shard : run.threads().shards()) {
        report["shards"].push_back({{"packets", shard.served},
                                    {"full", shard.full},
                                    {"pauses", shard.pauses},
                                    {"moves", shard.moves}});
    }
    for (port& each : run.devices.ports()) {
        report["ports"].push_back(port_of(each));
    }
    if (run.wanted.capture) {
        report["capture"] = capture_of(run.wanted.capture->monitor->get());
    }
    if (!result.failure.empty()) {
        report["failure"] = result.failure;
    }
    report["config"] = config_of(run);
    report["build"] = {{"version", TUTTI_VERSION}, {"commit", commit}, {"dpdk", rte_version()}};
    return text_of(report, 2);
}

std::string timeline_line(const tally& step, double elapsed_s) {
    const std::chrono::duration<double> unix_time =
        std::chrono::system_clock::now().time_since_epoch();
    json line{{"time", unix_time.count()}, {"elapsed", elapsed_s}};
    add_counts(line, step);
    if (step.latency.packets > 0) {
        line["latency_us"] = {{"mean", step.latency.sum_ns / step.latency.packets / 1e3}};
    }
    return text_of(line, -1);
}

}  // namespace tutti::fwd
