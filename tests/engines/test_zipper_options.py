"""A zipper of snapshots with a composite key, an untracked column and inclusive ends."""

from datetime import date

import pytest

from sqlkit.tasks.zipper.in_scripts import find_histories
from sqlkit.ui.zipper.data import DayHeadcount, Headcount, KeyHistory
from sqlkit.ui.zipper.recognition import recognise
from tests.engines.support import CLUSTERS
from tests.support import bag
from tests.tasks.zipper.shelves import OPEN, TARGET, TASK, define, deliver, ds, row, task_of, version
from tests.tasks.zipper.test_partitions_and_deletes import (
    BY_END,
    DELETES,
    change,
    delete,
    holds,
    partitions,
    store,
    written,
)
from tests.ui.test_script_history import MEMBERS
from tests.ui.test_script_history import define as define_script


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
    assert Headcount(task, ws.fetch, None).on(date(2020, 2, 29)) == DayHeadcount({"Every key": 2}, 1)


@pytest.mark.only(*CLUSTERS)
def test_a_partitioned_zipper_with_deletes_is_merged_undone_adopted_and_repaired(blank):
    ws = define(blank.keep_only(), snapshots=False, **BY_END, **DELETES).ready()
    deliver(ws, {1: [change("a1", 1), change("a2", 1)], 4: [delete("a1", 4)], 5: [delete("a1", 2)]})
    ws.run(TASK, ds(4))
    merge = ws.run(TASK, ds(5))
    assert written(ws, merge) == [ds(1), ds(3)]
    assert holds(ws, ("a1", 1, 1, 1), ("a2", 1, 1, OPEN)) and partitions(ws) == [ds(1), OPEN]
    assert {day["state"] for day in ws.status(TASK)} == {"done"}
    ws.undo(merge.id)
    assert holds(ws, ("a1", 1, 1, 3), ("a2", 1, 1, OPEN)) and partitions(ws) == [ds(3), OPEN]

    store(ws, ("a1", 1, 1, OPEN), ("a1", 2, 6, OPEN), ("a2", 1, 1, OPEN))
    ws.adopt(TASK, ds(6))
    ws.repair(TASK)
    deliver(ws, {7: [delete("a2", 7)]})
    ws.run(TASK, ds(7))
    assert holds(ws, ("a1", 1, 1, 1), ("a1", 2, 6, OPEN), ("a2", 1, 1, 6))


@pytest.mark.only(*CLUSTERS)
def test_a_scripts_zipper_is_recognised_from_its_rows(blank):
    ws = blank.keep_only()
    [history] = find_histories(define_script(ws, MEMBERS, table="own.members_zip", partition="ds"))
    rows = [("m", "a", "20240301", None, "20240301"), ("m", "a", "20240301", "20240301", "20240302")]
    rows.append(("m", "b", "20240302", None, "20240302"))
    ws.ready().load_rows("own.members_zip", [dict(zip(history.table.names, r, strict=True)) for r in rows])
    versions = recognise(history, ws.fetch)
    assert (versions.key, versions.inclusive_end, versions.partition) == (["member_id"], True, "20240302")
    assert Headcount(versions, ws.fetch, "tier").on(date(2024, 3, 2)) == DayHeadcount({"b": 1}, 0)
