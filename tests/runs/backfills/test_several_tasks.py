"""Backfills of all tasks, of several, and of what a task reads upstream."""

import json
import subprocess
import sys

import pytest

from sqlkit import cli
from sqlkit.errors import InputError, RefusedError
from sqlkit.project.access import User
from sqlkit.runs.publish import Publisher
from sqlkit.runs.worker import workers
from sqlkit.ui.runs.data import filter_names, run_to_resume
from tests.runs.backfills import shop
from tests.runs.backfills.support import (
    CLEAN,
    DAYS,
    MONTHLY,
    NAMES,
    RAW,
    built,
    correct,
    months,
    states,
    task,
)
from tests.support import refusal
from tests.tasks.extract.support import SqliteSource

BEFORE = {"2021-02": 20, "2021-03": 10}
NEW_DAY = "2021-03-02"


def add_task(ws, name, select, partition_format=None):
    """Add a task whose table has the one column `amount`."""
    by = f"partitioned by (p string) tblproperties ('sqlkit.partition.format' = '{partition_format}')"
    ws.write(
        f"tables/{name}.sql", f"create table own.{name} (amount bigint) {by if partition_format else ''}"
    )
    task(ws, name, f"own.{name}", select)


def put_view_between(ws):
    task(ws, "seen", "own.seen", f"select amount, dt from {CLEAN}", "view")
    ws.edit("tasks/monthly/select.sql", CLEAN, "own.seen")


def test_each_task_runs_the_partition_that_holds_the_day_and_one_undo_takes_all_back(chain):
    add_task(chain, "a_whole", "select sum(amount) as amount from own.b_year")
    add_task(
        chain, "b_year", f"select sum(amount) amount from {MONTHLY} where substr(mon, 1, 4) = ${{p}}", "yyyy"
    )
    correct(chain, NEW_DAY, 5)
    preview = chain.run_all("2021/3/2", dry_run=True)
    partitions = {"clean": NEW_DAY, "monthly": "2021-03", "b_year": "2021", "a_whole": ""}
    assert built(chain, preview) == [(name, {p: "changed"}) for name, p in partitions.items()]
    assert (preview.name, preview.target, preview.scope, months(chain)) == ("all tasks", "", NEW_DAY, BEFORE)
    chain.confirm(preview.id)
    assert chain.one("select amount from own.a_whole") == 35
    assert chain.run_all(20210302).outcomes == {"unchanged": 4}
    assert chain.undo().undoes == preview.id
    assert (months(chain), chain.rows("own.a_whole").total()) == (BEFORE, 0)


def test_what_cannot_run_is_refused_before_a_run_starts(chain):
    count = len(chain.runs())
    for dates, message in [
        ({}, "clean has partitions"),
        ({"value": "March"}, "not a day, a month or a year"),
        ({"start": "2021-04", "end": "2021-03-31"}, "after its end"),
        ({"start": "2021"}, "two ends"),
        ({"only": "old"}, "not a state"),
    ]:
        with pytest.raises(InputError, match=message):
            chain.run_all(**dates)
    with pytest.raises(InputError, match="Did you mean monthly"):
        chain.run("clean,montly", DAYS[0])
    with pytest.raises(InputError, match="one task at a time"):
        chain.run("clean,monthly", DAYS[0], rebuild=True)
    chain.write("sqlkit.toml", f'[connections.local]\nwritable = ["{CLEAN}"]')
    with pytest.raises(RefusedError, match=f"may not write {MONTHLY}"):
        chain.run_all(DAYS[0])
    chain.write("sqlkit.toml", "[connections.local]\nwritable = false")
    with pytest.raises(RefusedError, match="read-only"):
        chain.run_all(only="stale")
    chain.write("sqlkit.toml", "")
    task(chain, "other", CLEAN, f"select id, '' as name, amount from {RAW} where dt = ${{dt}}")
    with pytest.raises(RefusedError, match=f"clean and other both write {CLEAN}"):
        chain.run_all(DAYS[0])
    task(chain, "other", RAW, f"select 1 as id, amount from {MONTHLY} where mon = substr(${{dt}}, 1, 7)")
    with pytest.raises(InputError, match="in a cycle"):
        chain.run_all(DAYS[0])
    task(chain, "other", RAW, "select from from")
    with pytest.raises(InputError, match="tasks/other"):
        chain.run_all(DAYS[0])
    with pytest.raises(InputError, match="tasks/other"):
        chain.run("monthly", "2021-02", upstream=True)
    assert len(chain.runs()) == count


def test_upstream_builds_only_what_the_chosen_partitions_read(chain):
    chain.load_rows(RAW, [{"id": 1, "amount": 11, "dt": day} for day in (DAYS[0], DAYS[2], NEW_DAY)])
    run = chain.run("monthly", "2021-03", upstream=True)
    assert built(chain, run) == [
        ("clean", {DAYS[2]: "changed", NEW_DAY: "changed"}),
        ("monthly", {"2021-03": "changed"}),
    ]
    assert (months(chain), states(chain, "clean")[0]) == ({**BEFORE, "2021-03": 22}, "stale")


@pytest.mark.large
def test_the_command_line(chain, capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as exit:
            cli.main(["-w", str(chain.root), "run", *arguments])
        return exit.value.code, capsys.readouterr().out

    correct(chain, DAYS[1], 11)
    status, printed = call("--all", "--only", "stale", "--format", "json")
    rows = [(row["task"], row["partition"], row["status"]) for row in json.loads(printed)]
    assert (status, rows) == (0, [("clean", DAYS[1], "changed"), ("monthly", "2021-02", "changed")])
    assert call("--all", "2021-05-01")[0] == 0
    assert chain.runs()[0].message == "No data."
    wrong = ["", "--all", "--all clean", "--all clean 2021", "--all 2021 --upstream", "clean,monthly"]
    assert [call(*arguments.split())[0] for arguments in wrong] == [2] * len(wrong)


@pytest.mark.large
def test_a_blocked_day_holds_back_its_readers_and_a_resume_keeps_the_first_choice(chain):
    add_task(chain, "beside", f"select amount from {RAW} where dt = ${{p}}", "yyyy-MM-dd")
    chain.run("beside", DAYS[0])
    correct(chain, DAYS[0], -1)
    run = refusal(chain.run_all, only="stale")
    assert dict(built(chain, run)) == {"beside": {DAYS[0]: "changed"}, "clean": {DAYS[0]: "blocked"}}
    assert chain.report(run.id).notes == ["Partitions that are still to do: 1 of clean, 1 of monthly."]
    assert (run_to_resume(chain, None).id, "" in filter_names([], chain.runs())) == (run.id, False)
    correct(chain, DAYS[0], 1)
    (chain.root / "tasks/clean").rename(chain.root / "tasks/tidy")
    chain.resume(run.id)
    assert months(chain)["2021-02"] == 11
    chain.sign(MONTHLY, "2021-02")
    assert "signed off" in chain.get_run(run.id).undo_refusal
    chain.reopen(MONTHLY, "2021-02", reason="To undo")
    chain.undo(run.id)
    assert (months(chain), chain.one("select amount from own.beside")) == (BEFORE, 10)


@pytest.mark.large
def test_several_tasks_run_in_order_through_a_view_and_reach_no_other(chain):
    put_view_between(chain)
    assert "Run seen first" in refusal(chain.run, "monthly,clean", DAYS[2]).message
    preview = chain.run_all(DAYS[2], dry_run=True)
    assert chain.confirm(preview.id).added == 3
    assert states(chain, "monthly") == ["done", "done"]
    # The view is as it was, so February is not rebuilt for it.
    assert built(chain, chain.run_all(DAYS[2]))[1:] == [
        ("seen", {"": "unchanged"}),
        ("monthly", {"2021-03": "unchanged"}),
    ]
    add_task(chain, "whole", f"select sum(amount) as amount from {MONTHLY}")
    correct(chain, DAYS[2], 11)
    run = chain.confirm(chain.run(["Monthly", "clean"], DAYS[2], dry_run=True).id)
    assert built(chain, run) == [("clean", {DAYS[2]: "changed"}), ("monthly", {"2021-03": "changed"})]
    assert (run.name, months(chain)["2021-03"]) == ("monthly and clean", 11)


@pytest.mark.large
def test_a_cut_over_and_a_dimension_are_noted_and_a_failed_dimension_is_waited_for(chain):
    task(chain, "names", NAMES, "select 1 as id, 'uno' as name")
    chain.configure("monthly", 'cutover = "2021-03"')
    assert chain.report(chain.run_all(DAYS[0]).id).notes == [
        "monthly is left alone before its cut-over, 2021-03.",
        f"The other partitions of clean are left as they are: {NAMES} is only a dimension of it.",
    ]
    chain.write("tasks/names/checks/never.sql", "-- block: Never.\nselect id from new_rows")
    correct(chain, NEW_DAY, 1)
    run = refusal(chain.run_all, NEW_DAY)
    assert built(chain, run) == [("names", {"": "blocked"})]


@pytest.mark.large
def test_a_zipper_and_its_facts_from_a_day_before_the_first(tmp_path):
    ws, days = shop.open_shop(tmp_path), shop.DAYS
    ws.configure("tiers", f'full_extract = "{days[1]}"')
    shop.deliver(ws, dict(zip(days[:3], "abc", strict=True)))
    shop.sell(ws, days[1:3])
    run = ws.confirm(ws.run_all(start=days[0], end=days[2], dry_run=True).id)
    assert ws.report(run.id).notes == [f"tiers is left alone before its full extract, {days[1]}."]
    assert sorted(ws.rows("facts")) == [(1, "b", days[1]), (1, "c", days[2])]
    shop.deliver(ws, {days[2]: "d"})
    ws.run("totals", only="stale", upstream=True)
    assert sorted(ws.rows("totals")) == [("b", 1, "2021-03"), ("d", 1, "2021-03")]
    assert ws.run_all(only="stale").message == "No partition is in that state."


@pytest.mark.large
def test_upstream_reaches_an_extract_that_has_never_run(ws):
    SqliteSource(ws).employees(("1", "P1", "2019-07-25 10:00:00"))
    run = ws.confirm(ws.run("employee_zipper", "2019-07-25", upstream=True, dry_run=True).id)
    assert built(ws, run) == [
        (name, {"20190725": "changed"}) for name in ("employee_extract", "employee_zipper")
    ]


@pytest.mark.large
def test_upstream_of_a_running_total_goes_back_to_its_first_stale_day(chain):
    yesterday = "select amount from own.total where p = cast(date_sub(${p}, 1) as string)"
    both = f"select amount from {CLEAN} where dt = ${{p}} union all {yesterday}"
    add_task(chain, "total", f"select sum(amount) as amount from ({both}) t", "yyyy-MM-dd")
    chain.run("total", DAYS[2], upstream=True)
    correct(chain, DAYS[0], 11)
    chain.run("total", DAYS[1], upstream=True)
    assert sorted(chain.rows("own.total")) == list(zip((11, 21, 30), DAYS, strict=True))
    assert states(chain, "monthly")[0] == "stale"


@pytest.mark.large
def test_a_blocked_shrink_is_previewed_again_and_a_viewer_sees_the_report(chain):
    with chain.engine()._open_cursor() as cursor:
        cursor.execute(f"update {RAW} set dt = '{DAYS[0]}' where dt = '{DAYS[1]}'")
    blocked = refusal(chain.run_all, only="stale")
    run = chain.confirm(chain.preview_allowing_shrink(blocked.id).id)
    assert states(chain, "clean") + states(chain, "monthly") == ["done"] * 5
    chain.write("sqlkit.toml", '[sharing]\nsign_in = "oidc"\nviewers = ["*@example.test"]\n')
    viewer = chain.for_user(User("viewer@example.test"))
    assert [part.run.name for part in viewer.report(run.id).parts] == ["clean", "monthly"]
    with pytest.raises(RefusedError):
        viewer.undo(run.id)


@pytest.mark.large
def test_a_cancelled_backfill_stops_before_the_next_task(chain, monkeypatch):
    correct(chain, DAYS[1], 11)
    write = Publisher.write

    def write_then_cancel(publisher, step):
        write(publisher, step)
        for worker in workers():
            worker._engine.cancel()

    with monkeypatch.context() as patched:
        patched.setattr(Publisher, "write", write_then_cancel)
        run = refusal(chain.run_all, "2021-02")
    assert (run.state, months(chain)) == ("cancelled", BEFORE)
    assert chain.resume(run.id).scope == "2021-02-01 to 2021-02-28"
    assert months(chain)["2021-02"] == 21


_DIES = """
import os, sys, sqlkit
from sqlkit.runs.journal import Journal
Journal.mark_published = lambda *_: os._exit(9)
sqlkit.open(sys.argv[1]).run_all(only="stale")
"""


@pytest.mark.large
def test_it_is_resumed_after_its_process_died(chain):
    correct(chain, DAYS[1], 11)
    assert subprocess.run([sys.executable, "-c", _DIES, chain.root]).returncode == 9
    run = chain.runs()[0]
    assert (run.name, run.state, months(chain)) == ("all tasks", "failed", BEFORE)
    chain.resume(run.id)
    assert months(chain)["2021-02"] == 21
    chain.undo()
    assert (months(chain), states(chain, "clean")[1]) == (BEFORE, "stale")
