"""A zipper of snapshots with a composite key, an untracked column and inclusive ends."""

from datetime import date

import pytest

from sqlkit.ui.zipper.data import DayHeadcount, Headcount, KeyHistory
from tests.support import bag
from tests.tasks.zipper.shelves import OPEN, TARGET, TASK, define, deliver, ds, row, task_of, version


@pytest.mark.large
def test_snapshots_are_merged_corrected_adopted_and_carried_on(blank):
    ws = define(blank.keep_only()).ready()
    dearer = row("a1", 2.0, None)
    deliver(ws, {1: ["a1", "a2", "b1"], 3: [row("a1", note="old"), "a2"], 4: [dearer, "a2", "b1"]})
    ws.run(TASK, ds(4))
    a1 = [("a1", 1, 1, 3, "old"), ("a1", 2, 4, OPEN, None)]
    b1 = [("b1", 1, 1, 2), ("b1", 1, 4, OPEN)]
    assert ws.rows(TARGET) == bag(version(*each) for each in [*a1, ("a2", 1, 1, OPEN), *b1])

    deliver(ws, {2: ["a1", "b1"], 5: [row("a1", 2.0, "new"), "a2"]})
    ws.run(TASK, ds(2))
    a2 = [("a2", 1, 1, 1), ("a2", 1, 3, OPEN)]
    assert ws.rows(TARGET) == bag(version(*each) for each in [*a1, *a2, *b1])

    assert not ws.findings(ws.adopt(TASK, ds(4)))
    ws.run(TASK, ds(5))
    a1[1], b1[1] = ("a1", 2, 4, OPEN, "new"), ("b1", 1, 4, 4)
    assert ws.rows(TARGET) == bag(version(*each) for each in [*a1, *a2, *b1])

    task = task_of(ws)
    assert list(KeyHistory(task, ws.fetch).find("a / 2", 5)) == [("a", "2")]
    assert Headcount(task, ws.fetch, None).on(date(2020, 2, 29)) == DayHeadcount({"Everyone": 2}, 1)
