"""Kill or fail the work, check the tables, the ledger and the locks, and then resume and undo.

A few of the cases run among the large tests. SQLKIT_FAULTS=all runs every one.
"""

import os
import random
import re

import pytest

from tests.runs.crashes.child_process import run_in_child
from tests.runs.crashes.faults import Fail, FullDisk, Kill, can_mount
from tests.runs.crashes.invariants import record_baseline
from tests.runs.crashes.scenarios import SCENARIOS

pytestmark = pytest.mark.large
ALL = os.environ.get("SQLKIT_FAULTS") == "all"
KILLS, FULL_DISKS = 200, 65
_NAMES = list(SCENARIOS)


def one_moment_per_kind(moments):
    """Pick the middle moment of each kind, so that some batches are finished and others are not."""
    numbers = {label: [n for n, other in enumerate(moments) if other == label] for label in moments}
    return {label: found[len(found) // 2] for label, found in numbers.items()}


def pick_moment(baseline, seed, rng):
    """Pick the kinds in rotation, or most faults would hit the many reads."""
    kinds = sorted(set(baseline.moments))
    random.Random(_NAMES[seed % len(_NAMES)]).shuffle(kinds)
    kind = kinds[seed // len(_NAMES) % len(kinds)]
    return kind, rng.choice([n for n, label in enumerate(baseline.moments) if label == kind])


@pytest.mark.parametrize("seed", range(KILLS) if ALL else range(0, KILLS, 25))
def test_a_kill(seed, baselines, tmp_path, record_property):
    baseline, rng = record_baseline(_NAMES[seed % len(_NAMES)], baselines), random.Random(seed)
    kind, moment = pick_moment(baseline, seed, rng)
    kill = Kill(moment, rng.choice([0, rng.uniform(0, 0.002), rng.uniform(0, 0.02)]))

    assert run_in_child(baseline.copy(tmp_path), baseline.scenario, kill).killed
    print(kind, kill)
    record_property("left", baseline.check(tmp_path))


@pytest.mark.parametrize("name", _NAMES if ALL else ["landing"])
def test_a_failure_at_each_kind_of_moment(name, baselines, tmp_path, record_property):
    baseline = record_baseline(name, baselines)
    steps = {label: n for label, n in one_moment_per_kind(baseline.moments).items() if label != "checkpoint"}
    failures = [Fail(n) for n in steps.values()]
    failures += [
        Fail(n, lasting=True) for label, n in steps.items() if label.startswith(("publish", "verify"))
    ]
    for failure in failures:
        result = run_in_child(baseline.copy(tmp_path), baseline.scenario, failure)
        print(result.moments[failure.moment], failure, result.error)
        left = baseline.check(tmp_path)
        assert result.error or left == "new"
        record_property("left", left)


@pytest.mark.skipif(not can_mount(), reason="a small disk needs Linux's user namespaces")
@pytest.mark.parametrize("seed", range(FULL_DISKS) if ALL else [3])
def test_a_full_disk(seed, baselines, tmp_path, record_property):
    """The same process carries on once there is room, as the app does."""
    baseline, rng = record_baseline(_NAMES[seed % len(_NAMES)], baselines), random.Random(seed)
    kind, moment = pick_moment(baseline, seed, rng)
    disk = FullDisk(moment, spare=rng.choice([0, 0, 4096 * rng.randrange(100)]))

    result = run_in_child(baseline.copy(tmp_path), baseline.scenario, disk, then=baseline.check)
    print(kind, disk, result.error)
    assert result.checked == "new" or re.search("No space left|disk is full|disk I/O error", result.error)
    record_property("left", result.checked)
