// SPDX-License-Identifier: BSD-3-Clause
// The constants of the plan and the schedule. Each has its reason, and names the test in
// tests/model that fails without the rule that it belongs to. Times are nanoseconds.
#pragma once

#include <cstdint>

namespace tutti::model::tuning {

inline constexpr double us = 1e3;
inline constexpr double ms = 1e6;
inline constexpr double second = 1e9;

// A window is long enough to average over, and short enough that five of them, which turn a
// robust_mean, pass within 10 ms at the default target. [follows_a_target_that_changes]
inline constexpr double shortest_window = 1 * ms;
inline constexpr double longest_window = 4 * ms;
inline constexpr double vacations_per_window = 6;
inline constexpr double longest_cycle = 10;  // In vacations, before a drain is cut into windows.

// A wake-up later than this is a stall of the machine, which no shorter sleep would have avoided.
// [is_unmoved_by_rare_stalls]
inline constexpr double stall = 200 * us;

// A shorter sleep would cost as much CPU as it saves. [spins_only_while_lateness_leaves_no_room]
inline constexpr double shortest_sleep = 4 * us;

// Sleeps are shortened to make up for the packets' own work, but only by this many more wake-ups
// for each packet, and only until they are this share of the latency. [the suite `sparse`]
inline constexpr double wakeups_per_packet = 4;
inline constexpr double least_wait = 0.05;

// At first, and after a block, sleeps start here and double with each window. [the suite `silence`]
inline constexpr double first_sleep = 125 * us;

// A link of unknown speed is taken for one of 10 Gbit/s. [the suite `silence`]
inline constexpr double assumed_link = 14.88e6;

// What one thread can serve is believed only after some drains of this length, in claims of this
// size. A lone cold packet overstates its cost. [a_program_that_is_slow_sleeps_for_longer]
inline constexpr double cheapest_packet = 25;  // Until then. The guard leaves room for half that.
inline constexpr double warm_drain = 32 * us;
inline constexpr unsigned warm_claim = 8;
inline constexpr unsigned enough_warm_drains = 4;

// A peak is remembered across the pauses of bursty traffic. [guards_the_ring_before_the_target...]
inline constexpr double peak_half_life = 5 * second;

// A thread on duty is planned to be at most this busy. [uses_as_many_of_many_threads_as...]
inline constexpr double load_per_thread = 0.9;

// In beats of waiting work. A drain at full load begins with one. Help by claims reorders, so it
// waits for more than a load that one thread can serve is likely to cause. [the suite `home`]
inline constexpr double call_beats = 1.25;
inline constexpr double ask_beats = 4;

// Less waiting work than this is not worth the cache lines that an ask and a claim move. Those
// weigh more on a packet that is cheaper than the second figure, and the least grows by the square.
// [even_traffic_is_served_no_later_than_by_rss]
inline constexpr double least_ask = 3 * us;
inline constexpr double worth_moving = 0.7 * us;

// One burst that has been staged shows even on a device that cannot count. That it can is believed
// from a deeper backlog, or from this many in a row. [needs_no_backlog_from_the_device]
inline constexpr unsigned sure_sightings = 4;

// A run of full polls is taken for this many times the backlog. [needs_no_backlog_from_the_device]
inline constexpr std::uint64_t blind_run = 4;

// A thread that is called within this many beats of resigning was still needed.
// [uneven_queues_do_not_make_threads_come_and_go]
inline constexpr std::int64_t recall_beats = 32;
inline constexpr std::int64_t longest_stay = 256'000'000;

// Help for packets that are cheap beside the dearest claim is tried out once in this much work.
// Each trial moves the number of helpers by a step. With none left, one is tried again after some
// thirty. [the suite `far_cores`]
inline constexpr double dearest_claim = 2 * us;
inline constexpr double trial_period = 2 * ms;
inline constexpr double helpers_step = 1.3;
inline constexpr double helpers_retry = 1.01;
inline constexpr double helpers_at_first = 0.995;

// Drains for each beat. A block costs about two timed sleeps, and the gap between the two figures
// keeps the mode from flapping. [stops_waking_when_idle_and_starts_again]
inline constexpr double block_below = 0.3;
inline constexpr double unblock_above = 0.6;
inline constexpr double idle_memory_beats = 32;

// A core that has idled for long wakes about this many times later than one that naps, so blocking
// needs a ring and a target that allow for it. A silent link blocks regardless: one with some ten
// drains a second, or none for 100 ms. [blocks_on_a_silent_link_even_where...]
inline constexpr double cold_wakeup = 3;
inline constexpr double stray_drains = 4;
inline constexpr double drain_half_life = 250 * ms;
inline constexpr double long_silence = 100 * ms;

// A sleeper relies on a watcher whose beat is at most this many times its own. A watcher passes its
// post on before it does this many beats of work. If it stalls, some sleeper finds out within the
// pitch. Each wake-up of a sleeper moves the estimate of their median by a step, and a ring must
// outlast a usual cold wake-up whatever that says. [the suite `lookout_test`]
inline constexpr double watch_slack = 1.25;
inline constexpr double watchers_work = 0.25;
inline constexpr std::int64_t relief_pitch = 2'000'000;
inline constexpr double relay_step = 0.5 * us;
inline constexpr double least_relay = 24 * us;

// Backups add 1/64 to the wake-ups, or 1/4 while the owner keeps being held up.
// [watches_closely_while_stalls_are_frequent]
inline constexpr double relaxed_watch_beats = 64;
inline constexpr double close_watch_beats = 4;
inline constexpr double stall_half_life = 100 * ms;
inline constexpr double frequent_stalls = 4;
inline constexpr double watched_rate = 1e6;  // At the least, they look in time for this.
inline constexpr double shortest_watch_beat = 50 * us;
inline constexpr double idle_watch = 250 * ms;  // While the owner is blocked.

// Longer than any passing disturbance holds the estimates. [forgets_soon_what_keeps_it_spinning]
inline constexpr double sure_after = 50 * ms;

// After a silence this long, the traffic that comes next is not taken to be like the last.
// [remembers_slow_packets_across_a_pause_but_not_a_silence]
inline constexpr double longest_pause = 1 * second;

// The share of the target that the plan aims at, so that what it cannot see seldom takes it over.
// A busy thread sees less, and aims lower by the second figure.
inline constexpr double usual_aim = 0.95;
inline constexpr double busy_caution = 0.02;

// The share of the target that may go to waits after the drain, such as for another thread to wake.
inline constexpr double most_deducted = 0.75;

// Latency within this factor meets the target. The verdict covers about the last 20 s.
inline constexpr double tolerance = 1.1;
inline constexpr double verdict_half_life = 10 * second;

// A look at the backlog costs some 100 ns, and help takes about this long to arrive.
// [rides_out_a_step_from_1_to_150_percent_of_a_thread]
inline constexpr std::int64_t check_period = 16'000;
inline constexpr std::int64_t longest_check = 256'000;

// A backlog that stays out of reach for this long is held by a thread that has stalled.
// [looks_again_while_another_thread_is_inside_the_pmd]
inline constexpr std::int64_t last_look = 50'000;

// A spinner's sleeps thin out between these. [spins_one_thread_for_a_target_too_small_to_sleep_for]
inline constexpr std::int64_t first_probe = 1'000'000;
inline constexpr std::int64_t rarest_probe = 128'000'000;

// A block ends by itself too, in case the device has lost its wake-up.
inline constexpr std::int64_t longest_block = 500'000'000;

// A drain ends after this many small rounds in a row, if less than `little_work` waits. In one that
// is `endless_drain` beats long, only a usual burst is full. [the suite `trickle`]
inline constexpr unsigned small_rounds = 3;
inline constexpr double little_work = 2 * us;
inline constexpr std::int64_t endless_drain = 100;

inline constexpr std::uint32_t usual_burst = 32;  // Most PMDs give no more at once.

}  // namespace tutti::model::tuning
