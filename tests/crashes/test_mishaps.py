"""Kill or fail the work, and then look at the tables, the ledger and the locks, resume, and undo.

A few of the cases run among the large tests. SQLKIT_MISHAPS=all runs every one.
"""

import os
import random

import pytest

from tests.crashes.aftermath import rehearse
from tests.crashes.scenes import SCENES
from tests.crashes.victim import Fail, Kill, suffer

pytestmark = pytest.mark.large
ALL = os.environ.get("SQLKIT_MISHAPS") == "all"
KILLS = 200
_NAMES = list(SCENES)


def steps_of(moments):
    """One moment of each kind. The middle one, so that some batches are through and others are not."""
    numbers = {label: [n for n, other in enumerate(moments) if other == label] for label in moments}
    return {label: found[len(found) // 2] for label, found in numbers.items()}


@pytest.mark.parametrize("seed", range(KILLS) if ALL else range(0, KILLS, 25))
def test_a_kill(seed, rehearsals, tmp_path, record_property):
    name, dice = _NAMES[seed % len(_NAMES)], random.Random(seed)
    rehearsal = rehearse(name, rehearsals)
    # Kinds take turns, or most kills would fall on the many reads.
    kinds = sorted(set(rehearsal.moments))
    random.Random(name).shuffle(kinds)
    kind = kinds[seed // len(_NAMES) % len(kinds)]
    moment = dice.choice([n for n, label in enumerate(rehearsal.moments) if label == kind])
    kill = Kill(moment, dice.choice([0, dice.uniform(0, 0.002), dice.uniform(0, 0.02)]))

    assert suffer(rehearsal.copy(tmp_path), rehearsal.scene, kill).killed
    print(name, kind, kill)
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
