"""Kill or fail the work, and then look at the tables, the ledger and the locks, resume, and undo.

A few of the cases run among the large tests. SQLKIT_MISHAPS=all runs every one.
"""

import os
import random
import re

import pytest

from tests.runs.crashes.child_process import suffer
from tests.runs.crashes.faults import Fail, FullDisk, Kill, can_mount
from tests.runs.crashes.invariants import rehearse
from tests.runs.crashes.scenarios import SCENES

pytestmark = pytest.mark.large
ALL = os.environ.get("SQLKIT_MISHAPS") == "all"
KILLS, FULL_DISKS = 200, 65
_NAMES = list(SCENES)


def steps_of(moments):
    """One moment of each kind. The middle one, so that some batches are through and others are not."""
    numbers = {label: [n for n, other in enumerate(moments) if other == label] for label in moments}
    return {label: found[len(found) // 2] for label, found in numbers.items()}


def moment_of(rehearsal, seed, dice):
    """Kinds take turns, or most mishaps would fall on the many reads."""
    kinds = sorted(set(rehearsal.moments))
    random.Random(_NAMES[seed % len(_NAMES)]).shuffle(kinds)
    kind = kinds[seed // len(_NAMES) % len(kinds)]
    return kind, dice.choice([n for n, label in enumerate(rehearsal.moments) if label == kind])


@pytest.mark.parametrize("seed", range(KILLS) if ALL else range(0, KILLS, 25))
def test_a_kill(seed, rehearsals, tmp_path, record_property):
    rehearsal, dice = rehearse(_NAMES[seed % len(_NAMES)], rehearsals), random.Random(seed)
    kind, moment = moment_of(rehearsal, seed, dice)
    kill = Kill(moment, dice.choice([0, dice.uniform(0, 0.002), dice.uniform(0, 0.02)]))

    assert suffer(rehearsal.copy(tmp_path), rehearsal.scene, kill).killed
    print(kind, kill)
    record_property("left", rehearsal.check(tmp_path))


@pytest.mark.parametrize("name", _NAMES if ALL else ["landing"])
def test_each_step_fails_in_turn(name, rehearsals, tmp_path, record_property):
    rehearsal = rehearse(name, rehearsals)
    steps = {label: n for label, n in steps_of(rehearsal.moments).items() if label != "checkpoint"}
    failures = [Fail(n) for n in steps.values()]
    failures += [
        Fail(n, lasting=True) for label, n in steps.items() if label.startswith(("publish", "verify"))
    ]
    for failure in failures:
        ending = suffer(rehearsal.copy(tmp_path), rehearsal.scene, failure)
        print(ending.moments[failure.moment], failure, ending.error)
        left = rehearsal.check(tmp_path)
        assert ending.error or left == "new"
        record_property("left", left)


@pytest.mark.skipif(not can_mount(), reason="a small disk needs Linux's user namespaces")
@pytest.mark.parametrize("seed", range(FULL_DISKS) if ALL else [3])
def test_a_full_disk(seed, rehearsals, tmp_path, record_property):
    """The same process carries on once there is room, as the app does."""
    rehearsal, dice = rehearse(_NAMES[seed % len(_NAMES)], rehearsals), random.Random(seed)
    kind, moment = moment_of(rehearsal, seed, dice)
    disk = FullDisk(moment, spare=dice.choice([0, 0, 4096 * dice.randrange(100)]))

    ending = suffer(rehearsal.copy(tmp_path), rehearsal.scene, disk, then=rehearsal.check)
    print(kind, disk, ending.error)
    assert ending.found == "new" or re.search("No space left|disk is full|disk I/O error", ending.error)
    record_property("left", ending.found)
