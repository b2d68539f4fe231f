// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/replay/capture_pass.hpp"

#include <sstream>

#include <tutti/error.hpp>

#include "lib/base/log.hpp"

namespace tutti::replay {
namespace {

/// The gap between two loops of a capture whose stamps are all the same.
constexpr double default_loop_ns = 1e6;

std::string counted(std::uint64_t count, const char* noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string in_seconds(std::int64_t ns) {
    std::ostringstream text;
    text << static_cast<double>(ns) / 1e9 << " s";
    return text.str();
}

std::int64_t later(std::int64_t ns, std::int64_t gap_ns) noexcept {
    return ns + std::min(gap_ns, horizon_ns - ns);
}

}  // namespace

capture_pass::capture_pass(const capture_options& options, std::uint64_t count)
    : count_{count > 0 ? count : UINT64_MAX},
      skip_ns_{options.skip.count()},
      max_gap_ns_{options.max_gap.count()},
      on_progress_{options.progress},
      reader_{options.path, [this](std::uint64_t done, std::uint64_t total) {
                  if (on_progress_) {
                      on_progress_(done, total);
                  }
              }} {
    if (const auto type = reader_.sole_link_type(); type && !capture::carries(*type)) {
        refuse_link_type(*type);
    }
}

std::optional<scheduled> capture_pass::next(capture_store& store) {
    const auto recorded = summary_.packets < count_ ? next_in_slice() : std::nullopt;
    if (!recorded) {
        summary_.cut_off = summary_.packets < count_ && reader_.cut_off();
        require_packets();
        return {};
    }
    const auto frame = capture::to_ethernet(*recorded);
    tally(frame, recorded->link_type);
    return scheduled{at_ns_, store.add(frame)};
}

double capture_pass::loop_ns() const noexcept {
    const auto packets = static_cast<double>(summary_.packets);
    // The last packet is followed by a mean gap, so that looping keeps the mean rate.
    return at_ns_ > 0 ? static_cast<double>(at_ns_) * packets / (packets - 1) : default_loop_ns;
}

std::optional<capture::packet> capture_pass::next_in_slice() {
    while (auto recorded = reader_.next()) {
        const auto step = timeline_.advance(recorded->unix_ns);
        if (summary_.packets > 0) {
            advance(step);
        } else if (const auto at = later(skipped_ns_.value_or(0), step.gap_ns); at < skip_ns_) {
            skipped_ns_ = at;
            continue;
        }
        return recorded;
    }
    return {};
}

void capture_pass::advance(capture::timeline::step step) noexcept {
    summary_.backward_stamps += step.oddity == capture::timeline::oddity::backward ? 1 : 0;
    summary_.wild_stamps += step.oddity == capture::timeline::oddity::wild ? 1 : 0;
    summary_.shortened_gaps += step.gap_ns > max_gap_ns_ ? 1 : 0;
    at_ns_ = later(at_ns_, std::min(step.gap_ns, max_gap_ns_));
}

void capture_pass::tally(const std::optional<capture::ethernet_frame>& frame,
                         std::uint32_t link_type) {
    ++summary_.packets;
    if (!frame) {
        unsupported_link_type_ = summary_.unsupported++ == 0 ? link_type : unsupported_link_type_;
    } else if (capture_store::verdict_on(frame) == verdict::oversize) {
        ++summary_.oversize;
    } else {
        summary_.converted += frame->header ? 1 : 0;
        summary_.padded += frame->captured_bytes() < frame->wire_bytes ? 1 : 0;
    }
}

void capture_pass::require_packets() const {
    const std::string& name = source().name();
    if (summary_.packets == 0 && skipped_ns_) {
        throw config_error("skipping " + in_seconds(skip_ns_) + " leaves no packets of " + name +
                           ", which lasts " + in_seconds(*skipped_ns_) + "; skip less");
    }
    if (summary_.packets == 0) {
        throw config_error(name + " has no packets" +
                           (summary_.cut_off ? ": it is cut off before the first is whole" : "") +
                           "; name a capture that has some");
    }
    if (summary_.unsupported == summary_.packets) {
        refuse_link_type(unsupported_link_type_);
    }
}

void capture_pass::refuse_link_type(std::uint32_t link_type) const {
    throw config_error(
        source().name() + " has no packet that can be made into Ethernet: its link " + "type is " +
        capture::describe_link_type(link_type) + "; use a capture of Ethernet or IP traffic");
}

void capture_pass::log_adjustments() const {
    const std::string name = source().name() + ": ";
    const auto say = [&](auto* level, std::uint64_t count, const char* before, const char* noun,
                         const std::string& after) {
        if (count > 0) {
            level(name + before + counted(count, noun) + after);
        }
    };
    const capture_summary& all = summary_;
    say(log::notice, all.converted, "gave an Ethernet header to ", "packet", "");
    say(log::notice, all.padded, "padded ", "snapped packet", " to the wire length, with zeros");
    say(log::notice, all.backward_stamps, "gave no gap to ", "backward stamp",
        "; the file's order is kept");
    say(log::notice, all.wild_stamps, "gave no gap to ", "wild stamp",
        "; the file's order is kept");
    say(log::notice, all.shortened_gaps, "shortened ", "silence",
        " to the maximum gap, " + in_seconds(max_gap_ns_));
    say(log::warning, all.oversize, "dropping ", "frame", " of over 65535 bytes as oversize");
    say(log::warning, all.unsupported, "dropping ", "packet",
        " with no Ethernet form as unsupported; the first is of link type " +
            capture::describe_link_type(unsupported_link_type_));
    say(log::warning, all.cut_off ? all.packets : 0, "the file is cut off; replaying the ",
        "whole packet", " before the cut");
}

}  // namespace tutti::replay
