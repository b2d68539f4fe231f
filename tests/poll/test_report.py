# SPDX-License-Identifier: BSD-3-Clause
"""What tutti-fwd says of its poller."""

import pytest

TRAFFIC = ["--synth", "poisson", "--rate", "20k", "--duration", "300ms", "--threads", "2"]


@pytest.mark.parametrize("option", ["--target", "--target-p99"])
@pytest.mark.parametrize("time", ["0us", "-1us"])
def test_a_target_of_zero_or_below_is_refused(fwd, option, time):
    assert time in fwd.refusal(*TRAFFIC, f"{option}={time}")


def test_a_tiny_target_spins_and_says_so_once(fwd):
    done = fwd.run(*TRAFFIC, "--target", "1us")
    assert done.returncode == 0 and done.stderr.count("so the poller spins") == 1


def test_the_report_says_when_the_ring_guard_sets_the_pace(fwd):
    poll = fwd.report(*TRAFFIC, "--target", "50ms", "--peak-rate", "1M")["poll"]
    assert poll["paced_by"] == "ring guard" and "ring" in poll["reason"]
    assert poll["beat_us"] <= 4096 / 2


def test_a_missed_target_is_reported_with_a_cause_and_a_remedy(fwd):
    slow = [*TRAFFIC[:2], "--rate", "1k", "--count", "100", "--work", "fixed:200us"]
    poll = fwd.report(*slow)["poll"]
    assert poll["target_met"] is False and poll["paced_by"] != "target"
    assert poll["cause"] and poll["remedy"]
    assert "Target     missed (" in fwd.run(*slow).stdout


def test_a_stuck_transmit_queue_is_the_cause(fwd):
    poll = fwd.report(*TRAFFIC, "--vdev", "net_ring0", "--tx", "ethdev:0")["poll"]
    assert (poll["target_met"], poll["cause"]) == (False, "transmit")


def test_a_loss_during_a_sleep_is_said_once_with_its_remedies(fwd):
    done = fwd.run(*TRAFFIC, "--poll", "adaptive", "--target", "20ms", "--peak-rate", "1",
                   "--ring", "64", "--synth", "burst")
    (line,) = [line for line in done.stderr.splitlines() if "packets were lost" in line]
    assert "more slots" in line and "higher peak rate" in line
