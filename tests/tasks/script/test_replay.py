import random
import shutil

import pytest

from sqlkit.errors import RefusedError
from tests.support import Bench, bag, refusal
from tests.tasks.script.jobs import JOBS, add_jobs, add_script, by_hand, contents, day, deliver, states

THREE_DAYS = {1: {"a": 1}, 2: {"a": 2, "b": 3}, 3: {"a": 0, "b": 1}}


@pytest.mark.large
@pytest.mark.parametrize("seed", range(2))
def test_any_corrections_give_the_tables_of_a_fresh_run_in_order(ws, tmp_path, seed):
    rng, names = random.Random(seed), list(JOBS)
    plain = add_jobs(Bench(shutil.copytree(ws.root, tmp_path / "plain")))
    add_jobs(ws, *names)

    def rows():
        return {key: rng.choice([0, 1, 2, 7, 9]) for key in rng.sample("abcd", rng.randint(1, 3))}

    days = {number: rows() for number in range(1, 5)}
    deliver(ws, days)
    ws.run_all(start=day(1), end=day(3), allow_shrink=True)
    ws.run_all(day(4), allow_shrink=True)
    first = contents(ws, names)
    corrected = {number: rows() for number in rng.sample(sorted(days), 2)}
    deliver(ws, corrected)
    run = ws.run_all(only="stale", allow_shrink=True, dry_run=seed % 2 == 1)
    if run.can_confirm:
        assert contents(ws, names) == first
        ws.confirm(run.id)

    deliver(plain, days | corrected)
    by_hand(plain, names, sorted(days))
    assert contents(ws, names) == contents(plain, names) != first
    assert {state for name in names for state in states(ws, name).values()} == {"done"}
    assert not ws.run_all(day(rng.randint(1, 4))).write_order
    ws.undo(run.id)
    assert contents(ws, names) == first


def test_a_rerun_changes_nothing_and_a_correction_replays_the_later_dates(ws):
    deliver(add_jobs(ws, "totals"), THREE_DAYS)
    ws.run("totals", start=day(1), end=day(3))
    assert ws.rows("totals") == bag([(6, day(2)), (7, day(3))])
    rerun = ws.run("totals", day(1))
    assert (ws.outcomes(rerun), rerun.write_order) == ({day(1): "unchanged"}, 0)

    deliver(ws, {1: {"a": 5}})
    assert states(ws, "totals") == {day(1): "stale", day(2): "waiting", day(3): "waiting"}
    run = ws.run("totals", day(1))
    assert ws.rows("totals") == bag([(10, day(2)), (11, day(3))])
    assert ws.outcomes(run) == dict.fromkeys(map(day, (1, 2, 3)), "changed")
    ws.undo()
    assert (ws.rows("totals"), states(ws, "totals")[day(1)]) == (bag([(6, day(2)), (7, day(3))]), "stale")


@pytest.mark.large
def test_a_stateful_script_refuses_what_would_corrupt_its_table(ws):
    deliver(add_jobs(ws, "log"), {0: {"a": 1}, **THREE_DAYS, 4: {"a": 1}})
    ws.load_rows("log", [{"dt": day(0), "n": 9}])
    assert "adopt log --through" in refusal(ws.run, "log", day(1)).message
    ws.adopt("log", day(0))
    assert "adopted its tables through" in refusal(ws.run, "log", day(0)).message
    assert f"--from {day(1)} --to {day(2)}" in refusal(ws.run, "log", day(2)).message
    first = ws.run("log", start=day(1), end=day(3))
    assert ws.rows("log") == bag([(day(0), 9), (day(1), 1), (day(2), 2), (day(3), 2)])

    ws.write("sqlkit.toml", "[limits]\nreplay_dates = 2")
    assert f"rewound only to {day(2)}" in refusal(ws.run, "log", day(1)).message
    ws.run("log", day(4))
    with pytest.raises(RefusedError, match="builds on run"):
        ws.undo(first.id)
    assert ws.findings(refusal(ws.run, "log", day(5))).keys() == {"empty_sources"}

    ws.load_rows("log", [{"dt": "x", "n": 0}], append=True)
    assert "was written outside log" in refusal(ws.run, "log", day(4)).message
    assert states(ws, "log")[day(4)] == "stale"
    ws.run("log", day(0), rebuild=True)
    assert ws.rows("log") == bag([(day(0), 1), (day(1), 1), (day(2), 2), (day(3), 2), (day(4), 1)])


@pytest.mark.large
def test_checkpoints_outlive_the_undo_and_only_the_last_are_kept(ws):
    deliver(add_jobs(ws, "log"), THREE_DAYS)
    ws.write("sqlkit.toml", "[limits]\nreplay_dates = 2")
    ws.run("log", start=day(1), end=day(3))
    for run in ws.runs():
        run.expires = None
        ws.ledger.save(run)
    deliver(ws, {2: {"a": 1}})
    (ws.root / "tasks/log").rename(ws.root / "tasks/renamed")
    ws.run("renamed", day(2))
    assert ws.rows("log") == bag([(day(1), 1), (day(2), 1), (day(3), 2)])


@pytest.mark.large
def test_a_preview_is_out_of_date_once_another_date_is_applied(ws):
    deliver(add_jobs(ws, "latest"), {1: {"a": 1}, 2: {"a": 2}, 3: {"a": 1}})
    ws.run("latest", day(1))
    preview = ws.run("latest", day(2), dry_run=True)
    assert "as applied" in ws.run("latest", day(3)).message
    assert "out of date" in refusal(ws.confirm, preview.id).message
    run = ws.run("latest", day(2))
    assert (ws.rows("latest"), ws.outcomes(run)) == (bag([("a", 1)]), {day(2): "changed"})


@pytest.mark.large
def test_another_kind_reads_a_scripts_table_as_of_its_date(ws):
    deliver(add_jobs(ws, "latest"), THREE_DAYS)
    ws.write("tasks/v/task.toml", 'kind = "view"\ntarget = "v"')
    ws.write("tasks/v/select.sql", "select v from latest")
    ws.write("tasks/totals/task.toml", 'kind = "partition"\ntarget = "totals"\nformat = "yyyy-MM-dd"')
    ws.write("tasks/totals/select.sql", "select sum(v) n from v where '${dt}' > ''")
    ws.run_all(start=day(1), end=day(3))
    assert ws.rows("totals") == bag([(1, day(1)), (5, day(2)), (1, day(3))])
    assert set(states(ws, "totals").values()) == {"done"}
    deliver(ws, {2: {"a": 8, "b": 1}})
    ws.run("latest", day(2), downstream=True)
    assert ws.rows("totals") == bag([(1, day(1)), (9, day(2)), (1, day(3))])


@pytest.mark.large
def test_a_first_load_is_used_for_the_first_date_and_its_reruns(ws):
    deliver(add_jobs(ws, "totals"), {0: {"a": 100}, **THREE_DAYS})
    ws.write(
        "tasks/totals/first_load.sql",
        "insert overwrite table totals partition (dt = '${dt}') select sum(v) from ev",
    )
    ws.run("totals", start=day(1), end=day(2))
    assert ws.rows("totals") == bag([(101, day(1)), (106, day(2))])
    deliver(ws, {4: {"a": 1}})
    assert states(ws, "totals") == {day(1): "done", day(2): "done", day(3): "missing", day(4): "missing"}
    deliver(ws, {0: {"a": 200}})
    ws.run("totals", only="stale")
    assert ws.rows("totals") == bag([(201, day(1)), (206, day(2))])
    assert "--rebuild" in refusal(ws.run, "totals", day(0)).message


@pytest.mark.large
def test_a_job_is_shadowed_and_adopted_while_it_still_runs_by_hand(ws):
    names = ["open_items", "late"]
    deliver(add_jobs(ws, *names), THREE_DAYS)
    by_hand(ws, names, [1])
    ws.adopt("open_items", day(1))
    by_hand(ws, names, [2, 3])
    production = contents(ws, names)
    for name in names:
        assert set(ws.outcomes(ws.shadow(name, start=day(2), end=day(3))).values()) == {"same"}
    deliver(ws, {3: {"a": 0, "b": 2}})
    assert ws.outcomes(ws.shadow("open_items", start=day(2), end=day(3)))[day(3)] == "differs"
    ws.adopt("late", day(2))
    assert states(ws, "late") == {day(1): "done", day(2): "done", day(3): "missing"}
    assert contents(ws, names) == production


@pytest.mark.large
def test_a_blocked_date_publishes_none_of_the_tables(ws):
    deliver(add_jobs(ws), THREE_DAYS)
    sql = f"{JOBS['log']}; {JOBS['latest']}"
    add_script(ws, "both", sql, target="latest")
    ws.write("tasks/both/checks/zero.sql", "-- block: Zeros: {count}.\nselect * from new_rows where v = 0")
    run = refusal(ws.run, "both", start=day(1), end=day(3))
    assert ws.outcomes(run) == {day(1): "skipped", day(2): "skipped", day(3): "blocked"}
    assert not ws.rows("log") and not ws.rows("latest")
    assert ws.run("both", start=day(1), end=day(2)).message.startswith("Wrote latest and log: 4 added")
