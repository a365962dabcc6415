import random
from datetime import date, timedelta

import pytest

from sqlkit import Error
from sqlkit.engines import Replacement
from sqlkit.sql.slices import Slice
from tests.models.zipper import ZipperModel
from tests.support import ZIPPER, ZIPPER_CASES, bag, change, refusal, seeds

TASK = "employee_zipper"
EXTRACT = [change(emp_id, "P5", "2019-06-01 09:00:00", "20190725") for emp_id in "123"]
PROMOTION = change("1", "P6", "2019-07-26 10:00:00", "20190726")
MOVE = change("2", "P7", "2019-07-27 10:00:00", "20190727")


def positions(ws, emp_id):
    rows = ws.query("zipper_history", emp_id=emp_id).to_pylist()
    return [(row["emp_posi"], row["start_date"], row["end_date"]) for row in rows]


def drop_partition(ws, ds):
    """As a retention job would, behind sqlkit's back."""
    table = ws.project().table("biz_emp")
    engine = ws.engine()
    engine.stage("sqlkit_work.nothing", Slice.of_partitions("ds", []).rows(table))
    engine.replace(
        [Replacement(table, Slice.of_partitions("ds", [ds]), "sqlkit_work.nothing", dropped=[(ds,)])]
    )
    engine.drop(["sqlkit_work.nothing"])


@pytest.mark.parametrize("case", ZIPPER_CASES, ids=lambda case: case["name"])
@pytest.mark.large
def test_case_with_later_days_in_reverse_and_again(ws, case):
    oldest, *others = ws.outcomes(ws.load_text("biz_emp", case["changes"]))
    for day in (oldest, *reversed(others)):
        ws.run(TASK, day)
    assert ws.rows(ZIPPER) == ws.expected(ZIPPER, case["expect"])
    assert "changed" not in ws.run(TASK, start=oldest, end=max([oldest, *others])).outcomes


@pytest.mark.parametrize("seed", seeds(6))
@pytest.mark.large
def test_any_order_of_loads_runs_corrections_and_drops_agrees_with_the_model(ws, seed):
    rng, model = random.Random(seed), ZipperModel()
    days = [date(2019, 7, 25) + timedelta(n) for n in range(6)]

    def load(day):
        rows = [
            change(
                rng.choice("12345"),
                rng.choice(["P5", "P6", "", None]),
                rng.choice(
                    [None, *[f"{day - timedelta(rng.choice([0, 0, 1, 3]))} {rng.choice('012')}0:00:00"] * 7]
                ),
                f"{day:%Y%m%d}",
                emp_score=rng.choice([None, 80.0, 80.0]),
                createtime=rng.choice(["2018-03-01 09:00:00", "2019-07-25 00:00:00"]),
            )
            for _ in range(rng.randint(0, 7))
        ]
        if day == days[0]:
            rows = list({row["emp_id"]: row for row in [*EXTRACT[:1], *rows]}.values())
        ws.load_rows("biz_emp", rows, partition={"ds": day}, allow_shrink=True)
        model.load(f"{day:%Y%m%d}", rows)

    def run(day):
        ws.run(TASK, day, allow_shrink=True)
        model.run(f"{day:%Y%m%d}")
        assert ws.rows(ZIPPER) == bag(model.versions())

    for day in days:
        load(day)
    run(rng.choice(days[:3]))
    for _ in range(8):
        day, action = rng.choice(days), rng.random()
        if action < 0.4:
            load(day)
        elif action < 0.55 and f"{day:%Y%m%d}" in model.applied:
            drop_partition(ws, f"{day:%Y%m%d}")
            model.drop(f"{day:%Y%m%d}")
        run(day if action < 0.8 else rng.choice(days))


def test_a_day_applies_earlier_days_and_reads_no_later_one(ws):
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION, MOVE])
    assert ws.outcomes(ws.run(TASK, "2019-07-26")) == {"20190725": "changed", "20190726": "changed"}
    assert positions(ws, "1") == [("P5", "20180301", "20190726"), ("P6", "20190726", "99991231")]
    assert positions(ws, "2") == [("P5", "20180301", "99991231")]


def test_as_of_includes_the_start_and_not_the_end(ws):
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION])
    ws.run(TASK, "20190726")
    held = {
        day: ws.query("zipper_as_of", day=day)["emp_posi"].to_pylist() for day in ("20190725", "2019-07-26")
    }
    assert held == {"20190725": ["P5", "P5", "P5"], "2019-07-26": ["P6", "P5", "P5"]}


@pytest.mark.parametrize(
    ("bad", "check"),
    [
        ({"emp_id": None}, "missing_key"),
        ({"emp_id": " "}, "missing_key"),
        ({"modifytime": "soon"}, "unreadable_time"),
        ({"modifytime": "2019-02-30 10:00:00"}, "unreadable_time"),
        ({"modifytime": None, "createtime": None}, "unreadable_time"),
    ],
)
def test_days_before_a_blocked_one_are_applied(ws, bad, check):
    later = change("3", "P8", "2019-07-28 10:00:00", "20190728")
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION, {**MOVE, **bad}, later])
    run = refusal(ws.run, TASK, start="20190725", end="20190728")
    assert list(ws.outcomes(run).values()) == ["changed", "changed", "blocked", "skipped"]
    assert [row["ds"] for row in ws.findings(run)[check].sample] == ["20190727"]
    assert [len(positions(ws, emp_id)) for emp_id in "123"] == [2, 1, 1]


@pytest.mark.large
def test_the_full_extract_is_recorded_and_an_older_day_needs_a_rebuild(ws):
    ws.load_rows("biz_emp", EXTRACT)
    assert "The full extract is ds=20190725." in ws.report(ws.run(TASK, "20190725", dry_run=True).id).notes
    ws.run(TASK, "20190725")
    ws.load_rows("biz_emp", [change("1", "P4", "2019-01-01 09:00:00", "20190101"), PROMOTION])
    ws.run(TASK, "20190726")
    assert positions(ws, "1")[0] == ("P5", "20180301", "20190726")
    assert "--rebuild" in refusal(ws.run, TASK, "20190101").message
    ws.run(TASK, "20190101", rebuild=True)
    assert [position for position, *_ in positions(ws, "1")] == ["P4", "P5", "P6"]


def test_a_named_full_extract_hides_older_partitions(ws):
    ws.edit(f"tasks/{TASK}/task.toml", "# full_extract", "full_extract")
    ws.load_rows("biz_emp", [change("9", "P1", "2019-01-01 09:00:00", "20190101"), *EXTRACT])
    ws.run(TASK, "20190725")
    assert (len(positions(ws, "1")), positions(ws, "9")) == (1, [])


def test_ties_and_rows_older_than_the_extract_are_reported(ws):
    too_old = change("2", "P1", "2019-01-01 09:00:00", "20190726")
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION, {**PROMOTION, "emp_posi": "P7"}, too_old])
    found = ws.findings(ws.run(TASK, "20190726"))
    assert {name: each.sample[0]["emp_id"] for name, each in found.items()} == {
        "tied_times": "1",
        "older_than_full_extract": "2",
    }


def test_versions_that_sqlkit_did_not_build_are_refused(ws):
    ws.load_text(ZIPPER, ZIPPER_CASES[0]["expect"])
    ws.load_rows("biz_emp", EXTRACT)
    assert "did not build" in refusal(ws.run, TASK, "20190725").message
    assert ws.rows(ZIPPER) == ws.expected(ZIPPER, ZIPPER_CASES[0]["expect"])


@pytest.mark.large
def test_undo_goes_newest_first_and_forgets_the_day(ws):
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION, MOVE])
    ws.run(TASK, "20190725")
    before = ws.rows(ZIPPER)
    first, second = ws.run(TASK, "20190726"), ws.run(TASK, "20190727")
    after = ws.rows(ZIPPER)
    with pytest.raises(Error, match=f"Undo run {second.id} first"):
        ws.undo(first.id)
    ws.undo()
    ws.undo()
    assert ws.rows(ZIPPER) == before
    ws.run(TASK, "20190727")
    assert ws.rows(ZIPPER) == after


@pytest.mark.large
def test_a_slice_of_keys_shrinks_only_against_the_whole_table(ws):
    hire = change("4", "P1", "2019-07-26 10:00:00", "20190726")
    ws.load_rows("biz_emp", [*EXTRACT, hire])
    ws.run(TASK, "20190726")
    ws.load_rows("biz_emp", [PROMOTION])
    ws.run(TASK, "20190726")
    assert positions(ws, "4") == []
    ws.load_rows("biz_emp", [], partition={"ds": "20190725"}, allow_shrink=True)
    assert "--allow-shrink" in refusal(ws.run, TASK, "20190725").message


def test_another_rule_needs_a_rebuild(ws):
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION])
    ws.run(TASK, "20190725")
    ws.configure(TASK, 'open_end = "29991231"')
    assert "would mix two rules" in refusal(ws.run, TASK, "20190726").message
    ws.run(TASK, "20190726", rebuild=True)
    assert positions(ws, "2") == [("P5", "20180301", "29991231")]


def test_rows_that_look_mistyped_are_reported(ws):
    odd = [{**PROMOTION, "emp_id": "2 "}, {**PROMOTION, "modifytime": "2091-07-26 10:00:00"}]
    ws.load_rows("biz_emp", [*EXTRACT, PROMOTION, *odd])
    sample = ws.findings(ws.run(TASK, "20190726"))["mistyped_rows"].sample
    assert bag((row["emp_id"], row["modified"][:4]) for row in sample) == bag([("2 ", "2019"), ("1", "2091")])
