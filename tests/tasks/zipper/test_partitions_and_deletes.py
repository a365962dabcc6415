"""A zipper whose target is partitioned by its start or its end, and one whose source marks deletes."""

import random
from datetime import date, timedelta

import pytest

from sqlkit import Error
from sqlkit.diff.row_changes import row_changes
from tests.models.zipper_options import OptionsModel
from tests.support import bag, refusal
from tests.tasks.zipper.shelves import (
    OPEN,
    TARGET,
    TASK,
    define,
    deliver,
    drop,
    ds,
    row,
    stored_versions,
    task_of,
    version,
)

large = pytest.mark.large
DELETES = {"deleted": {"op": "delete"}}
BY_END = {"partition": "dt string", "partition_by": "end_date"}
LAYOUTS = [
    {"partition": "start_date string"},
    {"partition": "end_date string"},
    {"partition": "dt int", "partition_by": "start_date"},
]


def change(name, day, price=1.0, op="update", hour=10):
    return row(name, price, op=op, modified=f"{date.fromisoformat(ds(day))} {hour}:00:00")


def delete(name, day, hour=10):
    return {**change(name, day, None, "delete", hour), "kind": None, "note": None}


def holds(ws, *versions):
    return stored_versions(ws) == bag(version(*each) for each in versions)


def store(ws, *versions):
    rows = [version(*each) for each in versions]
    ws.load_rows(TARGET, [{**each, "dt": each["end_date"]} for each in rows], allow_shrink=True)


def partitions(ws):
    return [value for (value,) in ws.engine().partitions(ws.project().table(TARGET))]


def written(ws, run):
    return [value for change in ws.report(run.id).changes for (value,) in change.slice.partitions]


@large
@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_changes_and_deletes_agrees_with_the_model(ws, seed):
    layout, snapshots, inclusive_end = LAYOUTS[seed % len(LAYOUTS)], seed % 3 == 2, seed % 2 == 0
    define(ws, snapshots=snapshots, inclusive_end=inclusive_end, **layout, **DELETES)
    rng, model = random.Random(seed), OptionsModel(snapshots, inclusive_end, True)
    position = -2 if "start_date" in str(layout) else -1

    def load(*days):
        rows = {ds(day): [] for day in days}
        for day in days:
            for name in rng.choices(["a1", "a2", "b1"], k=4):
                when = date.fromisoformat(ds(day)) - timedelta(rng.choice([0, 0, 1, 2, 3]))
                marks = {"op": rng.choice(["delete", "update", None]), "ds": ds(day)}
                values = rng.choice([1.0, 1.0, None]), rng.choice(["n", None])
                rows[ds(day)].append(
                    row(name, *values, modified=f"{when} {rng.choice('01')}0:00:00", **marks)
                )
        deliver(ws, rows)
        model.source |= rows

    load(1, *rng.sample(range(2, 8), 4))
    for step in range(4):
        day, rebuild, before = rng.randint(1, 7) if step else 5, step == 2, stored_versions(ws)
        if step:
            load(day)
        if step == 1:
            drop(ws, gone := rng.choice(sorted(model.applied)))
            model.source.pop(gone)
        run = ws.run(TASK, ds(day), allow_shrink=True, rebuild=rebuild)
        model.run(ds(day), rebuild)
        after = bag(model.versions())
        assert stored_versions(ws) == after
        assert partitions(ws) == sorted({each[position] for each in after})
        assert written(ws, run) == sorted({each[position] for each in (before - after) + (after - before)})
    assert ws.damage(TASK).num_rows == 0
    if run.write_order:
        ws.undo()
        assert (stored_versions(ws), partitions(ws)) == (before, sorted({each[position] for each in before}))


def test_a_delete_closes_a_version_and_only_its_partitions_are_written(ws):
    define(ws, snapshots=False, **BY_END, **DELETES)
    days = {1: [change("a1", 1), change("a2", 1), delete("b1", 1)], 2: [change("a2", 2, 2.0)]}
    deliver(ws, {**days, 5: [change("a1", 5), {**delete("a1", 4), "op": " DELETE"}]})
    ws.run(TASK, ds(2))
    run = ws.run(TASK, ds(5))
    assert holds(ws, ("a1", 1, 1, 3), ("a1", 1, 5, OPEN), ("a2", 1, 1, 1), ("a2", 2, 2, OPEN))
    assert (written(ws, run), run.added, run.changed, run.removed) == ([ds(3), OPEN], 1, 1, 0)
    listed = row_changes(ws.report(run.id), ws.engine(), task_of(ws), 9)
    assert sorted(each.verb for each in listed) == ["Closes", "Opens"]


@large
def test_states_readers_sign_offs_and_qa_of_a_partitioned_zipper(ws):
    define(ws, snapshots=False, **BY_END, **DELETES)
    ws.write(
        "tables/daily.sql",
        "create table own.daily (total double) partitioned by (ds string) stored as orc "
        "tblproperties ('sqlkit.partition.format' = 'yyyyMMdd')",
    )
    ws.write("tasks/daily/task.toml", 'kind = "partition"\ntarget = "own.daily"')
    ws.write(
        "tasks/daily/select.sql",
        f"select sum(z.price) as total, f.ds from own.shelf_feed f join {TARGET} z on z.shop = f.shop "
        "where f.ds in (${partitions}) and z.start_date <= f.ds and f.ds <= z.end_date group by f.ds",
    )

    def states(task):
        return "".join(day["state"][0] for day in ws.status(task))

    days = {1: [change("a1", 1), change("a2", 1)], 2: [change("a2", 2)], 3: [delete("a1", 3)]}
    deliver(ws, {**days, 4: [change("a2", 4)]})
    ws.run(TASK, ds(4))
    ws.run("daily", start=ds(1), end=ds(4))
    # The late row empties one partition, which is no loss for the shrink guard.
    deliver(ws, {5: [delete("a1", 2), change("a1", 5)]})
    assert written(ws, ws.confirm(ws.run(TASK, ds(5), dry_run=True).id)) == [ds(1), ds(2), OPEN]
    assert (partitions(ws), states(TASK), states("daily")) == ([ds(1), OPEN], "ddddd", "dsddm")
    results = ws.check(TARGET, start=ds(1), end=ds(3))
    assert {each["check"] for each in results if each["status"] != "passed"} == {"not_examined"}
    assert ws.shadow(TASK, start=ds(1), end=ds(4)).outcomes == {"differs": 1}

    ws.sign(TARGET, start=ds(1), end=ds(1))
    deliver(ws, {6: [change("a2", 6, 2.0)], 7: [change("a1", 2, hour=11)]})
    ws.run(TASK, ds(6))
    assert not ws.run(TASK, ds(6)).write_order
    assert "signed off" in refusal(ws.run, TASK, ds(7)).message
    ws.reopen(TARGET, start=ds(1), end=ds(1), reason="late")

    before = ws.rows(TARGET)
    ws.sql(f"alter table {TARGET} drop partition (dt = '{ds(1)}')", write=True)
    ws.load_rows(TARGET, [{**version("a1", 1, 1, 1), "dt": ds(2)}])
    assert "edited_outside" in ws.findings(refusal(ws.run, TASK, ds(6)))
    assert "1 row outside the partition of its end_date" in refusal(ws.adopt, TASK, ds(6)).message
    ws.run(TASK, ds(6), rebuild=True)
    assert ws.rows(TARGET) == before


@large
def test_adopted_partitions_are_repaired_and_carried_on_with_late_deletes(ws):
    define(ws, snapshots=False, **BY_END, **DELETES)
    gap, never_closed = [("a1", 1, 1, 1), ("a1", 1, 4, OPEN)], [("a2", 1, 1, OPEN), ("a2", 2, 4, OPEN)]
    store(ws, *gap, *never_closed, ("b1", 1, 1, 1), ("b2", 1, 1, OPEN), ("c1", 1, 1, OPEN))
    days = {1: [change(name, 1) for name in ("a1", "a2", "b1", "b2", "c1")]}
    days[2] = [delete("a1", 2), delete("a2", 2), delete("b1", 2)]
    days[5] = [change("a1", 4), change("a2", 4, 2.0), delete("b1", 5), change("b2", 5), delete("c1", 5)]
    deliver(ws, days)
    found = ws.findings(ws.adopt(TASK, ds(5)))
    assert {name: each.count for name, each in found.items()} == {"damaged_keys": 1, "unmerged_deletes": 1}
    assert written(ws, ws.repair(TASK)) == [ds(1), OPEN]
    # Each late row holds until what the old job had merged after it: a delete of b1, and a row of b2.
    deliver(ws, {6: [change("b1", 3), delete("b2", 3), delete("c1", 6)]})
    ws.run(TASK, ds(6))
    late = [("b1", 1, 1, 1), ("b1", 1, 3, 4), ("b2", 1, 1, 2), ("b2", 1, 5, OPEN), ("c1", 1, 1, 5)]
    assert holds(ws, *gap, ("a2", 1, 1, 1), ("a2", 2, 4, OPEN), *late)
    assert ws.one(f"select count(*) from {TARGET} where dt <> end_date") == 0
    assert ws.damage(TASK).num_rows == 0


@large
def test_deletes_by_number_with_doubtful_times_in_a_mapped_table_by_month(prod):
    ws = define(prod, snapshots=False, created="made", deleted={"op": 1}, **BY_END)
    ws.edit("tables/shelves.sql", ", op string", ", op decimal(3, 1), made string")
    by_month = "(dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM')"
    ws.edit("tables/shelves.sql", "(dt string) stored as orc", by_month)
    ws.configure(TASK, f'[tables."{TARGET}"]\nname = "dw.stock"\ncolumns = {{ item = "sku", dt = "month" }}')
    made = {"made": "2020-02-27"}
    # In the full extract, a key is created, deleted and brought back.
    first = [change("a1", day, op=op) | made for day, op in ((1, 0), (2, 1), (4, None))]
    deliver(ws, {4: first, 5: [change("a1", 4, op=1)], 6: [row("a1", op=1, **made)]})
    ws.run(TASK, ds(4))
    assert holds(ws, ("a1", 1, 1, 1), ("a1", 1, 4, OPEN))
    assert ws.sql("select month from dw.stock order by month")[0].to_pylist() == ["2020-02", "9999-12"]
    assert set(ws.findings(refusal(ws.run, TASK, ds(6)))) == {"backdated_deletes", "undated_deletes"}
    drop(ws, 4)
    ws.edit(f"tasks/{TASK}/task.toml", "op = 1", "op = [1, 2]")
    assert "cannot be read again" in refusal(ws.run, TASK, ds(5), rebuild=True).message


@large
def test_a_rebuild_gives_an_existing_zipper_partitions_and_deletes(ws):
    deliver(
        define(ws, snapshots=False, deleted={}), {1: [change("a1", 1), change("a2", 1)], 3: [delete("a1", 3)]}
    )
    ws.run(TASK, ds(3))
    define(ws, snapshots=False, **BY_END, **DELETES)
    assert "--rebuild" in refusal(ws.run, TASK, ds(3)).message
    ws.run(TASK, ds(3), rebuild=True)
    assert holds(ws, ("a1", 1, 1, 2), ("a2", 1, 1, OPEN)) and partitions(ws) == [ds(2), OPEN]


def test_wrong_partitions_and_marks_are_refused_with_their_line(ws):
    for options, cause in [
        ({"partition": "dt string"}, 'partition_by = "end_date"'),
        ({"partition": "dt string", "partition_by": "price"}, "repeats start_date or end_date"),
        ({"partition": "dt string, hr string", "partition_by": "end_date"}, "one partition column"),
        ({"partition": "dt date", "partition_by": "end_date"}, "cannot be 99991231"),
        ({"partition": "start_date string", "partition_by": "end_date"}, "partitioned by start_date"),
        ({"partition_by": "end_date"}, "has no partitions"),
        ({"deleted": {"price": "delete"}}, "It is double"),
        ({"deleted": {"op": []}}, "give the values of op"),
        ({"deleted": {"shop": "x"}}, "part of the key"),
        ({"deleted": {"nope": "x"}}, "no column 'nope'"),
    ]:
        with pytest.raises(Error, match=f"task.toml, line .*{cause}"):
            task_of(define(ws, **options))
