"""Take over a warehouse that hand-written jobs built, and continue it with sqlkit."""

from datetime import date
from decimal import Decimal

import pytest

from sqlkit import Error
from sqlkit.tasks import read_task
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.data import RollupDamage, RollupMetrics
from sqlkit.ui.zipper.data import KeyHistory, count_damage
from tests.models.zipper import ZipperModel
from tests.support import DWS, ORDERS, ZIPPER, bag, refusal
from tests.textbook.jobs import CHANGES, NEXT_DAY, THEIR_ZIPPER, OldJobs, accept_proposals


def right_versions(through):
    model = ZipperModel()
    for ds in sorted({row["ds"] for row in (*CHANGES, *NEXT_DAY)}):
        model.load(ds, [row for row in (*CHANGES, *NEXT_DAY) if row["ds"] == ds])
    model.run(through)
    return [(*row[:5], *(f"{d[:4]}-{d[4:6]}-{d[6:]}" for d in row[5:])) for row in model.versions()]


def but_for(emp_id, versions):
    return bag(row for row in versions if row[0] != emp_id)


@pytest.mark.large
def test_the_move_of_a_zipper(blank):
    ws, task = blank.keep_only("employees"), "employee_zipper"
    old_jobs = OldJobs(ws)
    old_jobs.build_zipper()
    as_found = old_jobs.content(THEIR_ZIPPER)

    ws.allow(False)
    assert accept_proposals(ws) == {"biz_emp", ZIPPER}
    assert "problem" not in {remark["status"] for remark in ws.doctor()}
    zipper = read_task(ws.project(), task)
    problems = [version.problems for version in KeyHistory(zipper, ws.fetch).versions(("2",))]
    assert problems == [(), ("Another open row", "Overlaps an earlier one")]
    kinds = {"damaged": 4, "doubled": 2, "empty_versions": 2, "overlapping": 3, "open_rows": 3}
    assert count_damage(zipper, ws.fetch) == {**kinds, "gaps": 0, "unreadable": 0}
    assert ws.query("zipper_as_of", day="2019-07-25").num_rows == 10
    assert ws.runs() == []

    ws.allow(["sqlkit_work.*"])
    shadow = ws.shadow(task, "20190727")
    # Of the 8 rows that start on that day, 2 are right.
    assert (shadow.added, shadow.changed, shadow.removed) == (0, 0, 6)
    with pytest.raises(Error, match=f"may not write {THEIR_ZIPPER}"):
        ws.adopt(task, "20190727")

    ws.allow([THEIR_ZIPPER])
    assert "sqlkit adopt" in refusal(ws.run, task, "20190728").message
    adoption = ws.adopt(task, "2019-07-27")
    assert {name: found.count for name, found in ws.findings(adoption).items()} == {"damaged_keys": 4}
    assert old_jobs.content(THEIR_ZIPPER) == as_found

    repair = ws.confirm(ws.repair(task, dry_run=True).id)
    assert (repair.added, repair.changed, repair.removed) == (0, 1, 10)
    assert [row["emp_id"] for row in ws.findings(repair)["undecided_keys"].sample] == ["6"]
    run = ws.run(task, start="20190727", end="20190728")
    assert ws.outcomes(run) == {"20190727": "left alone", "20190728": "changed"}
    versions = ws.rows(ZIPPER)
    assert but_for("6", versions.elements()) == but_for("6", right_versions("20190728"))
    assert sorted(row[4:6] for row in versions.elements() if row[0] == "6") == [
        ("P5", "2018-03-01"),
        ("P6", "2019-07-26"),
        ("P7", "2019-07-26"),
    ]
    rows = old_jobs.rows(THEIR_ZIPPER)
    assert {row["etl_job"] is None for row in rows if row["createtime"] < "2019-07-28"} == {False}

    old_jobs.put(THEIR_ZIPPER, edited := [{**r, "org_id": "o2"} if r["emp_id"] == "7" else r for r in rows])
    assert "that change would be erased" in refusal(ws.undo, run.id).message
    assert old_jobs.content(THEIR_ZIPPER) == bag(edited)


@pytest.mark.large
def test_the_move_of_a_rollup(blank):
    ws, task = blank.keep_only("sales"), "sale_daycount"
    old_jobs = OldJobs(ws)
    old_jobs.build_sales()
    as_found, span = old_jobs.rows(DWS), DateRange(date(2021, 8, 1), date(2021, 8, 3))

    ws.allow(False)
    assert accept_proposals(ws) == {ORDERS, DWS}
    metrics = RollupMetrics(read_task(ws.project(), task), ws.fetch)
    assert [(m.name, m.value) for m in metrics.members("city", (), span, "sale_amt", 5)] == [("City 1", 165)]
    assert metrics.damage(span) == RollupDamage(["2021-08-02"], [])
    assert ws.outcomes(ws.adopt(task, "2021-08-02")) == {"2021-08-01": "adopted", "2021-08-02": "adopted"}

    ws.allow(["sqlkit_work.*"])
    compared = ws.comparison(ws.shadow(task, start="2021-08-01", end="2021-08-02").id).to_pylist()
    found = {(r["partition"], r["group"], r["measure"]): (r["production"], r["shadow"]) for r in compared}
    assert found["2021-08-01", "city", "sale_amt"] == (35, 35)
    assert found["2021-08-01", "max_class", "plat_amt"] == (9, 6)
    assert found["2021-08-02", "all", "sale_amt"] == (130, 65)
    assert (found["2021-08-02", "brand", "rows"], found["2021-08-02", "store", "rows"]) == ((4, 2), (0, 1))
    assert old_jobs.content(DWS) == bag(as_found)

    ws.allow([DWS])
    ws.configure(task, "cutover = 2021-08-02")
    run = ws.run(task, start="2021-08-01", end="2021-08-03")
    assert list(ws.outcomes(run).values()) == ["left alone", "changed", "changed"]
    rows = old_jobs.rows(DWS)
    assert bag(r for r in rows if r["dt"] == "2021-08-01") == bag(
        r for r in as_found if r["dt"] == "2021-08-01"
    )
    cities = sorted(
        (r["dt"], r["sale_amt"], r["plat_amt"], r["checked_by"]) for r in rows if r["group_type"] == "city "
    )
    assert cities[1:] == [("2021-08-02", 65, 6, "finance"), ("2021-08-03", 95, 6, None)]

    old_jobs.roll_up("2021-08-03")
    assert "that change would be erased" in refusal(ws.undo, run.id).message
    assert ws.one(
        f"select sum(sale_amt) from {DWS} where dt = '2021-08-03' and group_type = 'all'"
    ) == Decimal(190)
    ws.by_hand(ws.restore_sql(run.id))
    assert old_jobs.content(DWS) == bag(as_found)
