// SPDX-License-Identifier: BSD-3-Clause
// The constants of the plan and the schedule, each with its reason. In brackets is the test in
// tests/model that fails without the rule that the constant belongs to. Times are nanoseconds. A
// beat is the planned time from one drain to the next, and work is packets times the cost of one.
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

// Sleeps are shortened to make up for the time that the packets' own work takes. That stops once it
// adds `wakeups_per_packet`, or once the wait for a sleep to end is only `least_wait` of the
// latency. [the suite `sparse`]
inline constexpr double wakeups_per_packet = 4;
inline constexpr double least_wait = 0.05;

// At first, and after a block, sleeps start here and double with each window. [the suite `silence`]
inline constexpr double first_sleep = 125 * us;

// A link of unknown speed is taken for one of 10 Gbit/s. [the suite `silence`]
inline constexpr double assumed_link = 14.88e6;

// The ring guard needs the rate that one thread can serve. A lone packet on cold caches overstates
// its cost, so the cost is believed only after `enough_warm_drains` drains that each lasted
// `warm_drain`, in claims of `warm_claim` packets. Until then a packet is taken to cost
// `cheapest_packet`. [a_program_that_is_slow_sleeps_for_longer]
inline constexpr double cheapest_packet = 25;
inline constexpr double warm_drain = 32 * us;
inline constexpr unsigned warm_claim = 8;
inline constexpr unsigned enough_warm_drains = 4;

// A peak is remembered across the pauses of bursty traffic. [guards_the_ring_before_the_target...]
inline constexpr double peak_half_life = 5 * second;

// A thread on duty is planned to be at most this busy. [uses_as_many_of_many_threads_as...]
inline constexpr double load_per_thread = 0.9;

// A thread calls another on duty when `call_beats` of work are waiting, which is just more than a
// drain begins with at full load. A queue asks for help only at `ask_beats`, because help reorders
// packets, and a load that one thread can serve seldom gets that far. [the suite `home`]
inline constexpr double call_beats = 1.25;
inline constexpr double ask_beats = 4;

// Less waiting work than `least_ask` is not worth the cache lines that an ask and a claim move
// between cores. For packets that cost less than `worth_moving`, that threshold grows with the
// square of their cheapness. [even_traffic_is_served_no_later_than_by_rss]
inline constexpr double least_ask = 3 * us;
inline constexpr double worth_moving = 0.7 * us;

// Even a device that cannot count shows a backlog of one burst, if that burst has been staged. So a
// device is believed to count only after a deeper backlog, or after this many drains in a row have
// begun with one. [needs_no_backlog_from_the_device]
inline constexpr unsigned sure_sightings = 4;

// Where a device cannot count, a run of full polls is taken to be this many times the backlog that
// it began with. [needs_no_backlog_from_the_device]
inline constexpr std::uint64_t run_per_backlog = 4;

// A thread that is called within `recall_beats` of resigning was still needed. It stays on duty for
// longer each time, up to `longest_stay`. [uneven_queues_do_not_make_threads_come_and_go]
inline constexpr std::int64_t recall_beats = 32;
inline constexpr std::int64_t longest_stay = 256'000'000;

// A claim between distant cores can take `costliest_claim`, so helpers may slow cheap packets down.
// The owner of such a queue works alone for a moment in every `trial_period` of work, and compares.
// Each trial multiplies or divides the number of helpers by `helpers_step`. Below one helper it
// grows only by `helpers_retry`, so help is tried again after some thirty trials. The cheapest
// packets start just below one helper. [the suite `far_cores`]
inline constexpr double costliest_claim = 2 * us;
inline constexpr double trial_period = 2 * ms;
inline constexpr double helpers_step = 1.3;
inline constexpr double helpers_retry = 1.01;
inline constexpr double helpers_at_first = 0.995;

// A thread blocks when fewer than `block_below` of its beats find a packet, since a block costs
// about two timed sleeps. It goes back to timed sleeps above `unblock_above`; the gap keeps it from
// flapping. [stops_waking_when_idle_and_starts_again]
inline constexpr double block_below = 0.3;
inline constexpr double unblock_above = 0.6;
inline constexpr double idle_memory_beats = 32;

// A core that has idled for long wakes about `cold_wakeup` times later than after a short sleep, so
// a thread blocks only if the ring and the target allow for that. The target need not allow for it
// on a silent link: one with under `stray_drains` recent drains, which is some ten a second, or
// with none for `long_silence`. [blocks_on_a_silent_link_even_where...]
inline constexpr double cold_wakeup = 3;
inline constexpr double stray_drains = 4;
inline constexpr double drain_half_life = 250 * ms;
inline constexpr double long_silence = 100 * ms;

// A sleeping loop relies on a watcher whose beat is at most `watch_slack` times its own. A watcher
// hands the job on before it has done `watchers_work` beats of work. Some sleeper wakes by itself
// every `relief_pitch`, in case the watcher has stalled. The relay is the median time that a
// sleeper takes to run once the watcher has woken it. Each sample moves it by `relay_step`, and a
// ring must outlast `least_relay` however low it gets. [the suite `lookout_test`]
inline constexpr double watch_slack = 1.25;
inline constexpr double watchers_work = 0.25;
inline constexpr std::int64_t relief_pitch = 2'000'000;
inline constexpr double relay_step = 0.5 * us;
inline constexpr double least_relay = 24 * us;

// Some backup wakes once in 64 beats, or once in 4 while threads on duty keep being held up.
// [watches_closely_while_stalls_are_frequent]
inline constexpr double relaxed_backup_beats = 64;
inline constexpr double close_backup_beats = 4;
inline constexpr double stall_half_life = 100 * ms;
inline constexpr double frequent_stalls = 4;
inline constexpr double least_backup_rate = 1e6;  // They wake in time for this rate, at the least.
inline constexpr double shortest_backup_beat = 50 * us;
inline constexpr double idle_backup_period = 250 * ms;  // While the owner is blocked.

// A state that has lasted this long is not due to a passing disturbance of the estimates.
// [forgets_soon_what_keeps_it_spinning]
inline constexpr double sure_after = 50 * ms;

// After a silence this long, the traffic that comes next is not taken to be like the last.
// [remembers_slow_packets_across_a_pause_but_not_a_silence]
inline constexpr double longest_pause = 1 * second;

// The share of the target that the plan aims at, so that what it cannot see seldom takes it over.
// A busy thread sees less, and aims lower by up to `busy_caution`.
inline constexpr double usual_aim = 0.95;
inline constexpr double busy_caution = 0.02;

// The share of the target that may go to waits after the drain, such as for another thread to wake.
inline constexpr double most_deducted = 0.75;

// Latency within this factor meets the target. The verdict covers about the last 20 s.
inline constexpr double tolerance = 1.1;
inline constexpr double verdict_half_life = 10 * second;

// The least and the most time between two checks in a drain. Reading a backlog costs some 100 ns,
// and help takes about `check_period` to arrive. [rides_out_a_step_from_1_to_150_percent_of_a...]
inline constexpr std::int64_t check_period = 16'000;
inline constexpr std::int64_t longest_check = 256'000;

// A thread keeps polling a shared queue that shows a backlog but gives no packets. After this long,
// it takes the thread inside the PMD to have stalled. [looks_again_while_another_thread_is...]
inline constexpr std::int64_t longest_linger = 50'000;

// A spinning thread tries a sleep now and then, at gaps that grow from the first of these to the
// second. [spins_one_thread_for_a_target_too_small_to_sleep_for]
inline constexpr std::int64_t first_probe = 1'000'000;
inline constexpr std::int64_t rarest_probe = 128'000'000;

// A block ends by itself too, in case the device has lost its wake-up.
inline constexpr std::int64_t longest_block = 500'000'000;

// Under a steady trickle no round is ever empty. So a drain also ends after `small_rounds` rounds
// in a row with less than `little_work` each. Once a drain has lasted `endless_drain` beats, a poll
// counts as full only if it brings `usual_burst` packets. [the suite `trickle`]
inline constexpr unsigned small_rounds = 3;
inline constexpr double little_work = 2 * us;
inline constexpr std::int64_t endless_drain = 100;

inline constexpr std::uint32_t usual_burst = 32;  // Most PMDs give no more at once.

}  // namespace tutti::model::tuning
