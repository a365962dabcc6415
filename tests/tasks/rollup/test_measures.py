from decimal import Decimal

import pytest

from sqlkit.errors import InputError
from sqlkit.qa.audits.rollup import audit_rollup
from sqlkit.table_range import TableRange
from sqlkit.tasks import read_task
from tests.models import measures as model
from tests.models.measures import DAYS
from tests.support import bag

ALL_DAYS = {"start": DAYS[0], "end": DAYS[-1]}


def build(ws, seed):
    model.write_task(ws)
    ws.load_rows("own.visits", lines := model.random_lines(seed))
    return lines, ws.run("figures", **ALL_DAYS)


def failed_audits(ws):
    task = read_task(ws.project(), "figures")
    results = audit_rollup(TableRange(ws.project(), task.target, ws.read, task), task)
    return {result.check: set(result.columns) for result in results if result.count}


@pytest.mark.parametrize("one_scan", [False, pytest.param(True, marks=pytest.mark.large)])
def test_rows_and_totals_agree_with_the_model(ws, one_scan, monkeypatch):
    if one_scan:
        monkeypatch.setattr("sqlkit.tasks.rollup.task._MAX_BITS", 0)
    lines, run = build(ws, seed=one_scan)
    assert ws.rows("own.figures") == bag(model.rows(lines))
    assert failed_audits(ws) == {}
    report, whole = ws.report(run.id), model.figures(lines)
    days = [model.figures([line for line in lines if line["dt"] == day]) for day in DAYS]
    assert report.totals == {
        **{name: (0, whole[name]) for name in ("sales", "orders", "prices")},
        **{name: (None, whole[name]) for name in ("cheapest", "dearest", "mean_price")},
        **{
            f"{name}, mean per partition": (0, round(Decimal(sum(day[name] for day in days)) / 3, 2))
            for name in ("buyers", "big_buyers")
        },
    }
    assert "mean_big has no total over several partitions" in report.notes[-1]


@pytest.mark.large
def test_a_correction_in_a_preview_a_shadow_and_the_audit(ws):
    old, _ = build(ws, seed=2)
    extra = {"order_id": "x", "buyer": 99, "city": "north", "shop": "s1", "dt": DAYS[0]}
    added = [{**extra, "price": Decimal(price)} for price in (500, -7)]
    ws.load_rows("own.visits", added, append=True)
    before, after = model.figures(old), model.figures([*old, *added])
    exact = {name: (before[name], after[name]) for name in ("sales", "cheapest", "dearest", "mean_price")}
    # The other two days are unchanged, and still count.
    assert exact.items() <= ws.report(ws.run("figures", **ALL_DAYS, dry_run=True).id).totals.items()
    shadow = ws.report(ws.shadow("figures", **ALL_DAYS).id)
    totals = {(row.group, row.measure): row for row in shadow.comparison(by_partition=False)}
    for group in model.GROUPS:
        assert {n: (totals[group, n].production, totals[group, n].shadow) for n in exact} == exact
        assert (group, "mean_big") not in totals
    assert [totals[key].basis for key in (("all", "orders"), ("all", "buyers"), ("city", "orders"))] == [
        "",
        "mean per partition",
        "sum of rows",
    ]
    assert failed_audits(ws) == {"total_matches_source": set(before) - {"last_order"}}

    ws.run("figures", DAYS[0])
    rows = ws.sql("select * from own.figures").to_pylist()
    for row in (row for row in rows if row["group_type"] == "shop" and row["dt"] == DAYS[2]):
        row.update(cheapest=-50, dearest=None, mean_price=Decimal(77), mean_big=Decimal(88))
    ws.load_rows("own.figures", rows)
    wrong = {"cheapest", "dearest", "mean_price", "mean_big"}
    assert failed_audits(ws) == {"groups_match_total": wrong, "children_match_parent": wrong}


def test_bad_measures_are_refused(ws):
    model.write_task(ws)
    for old, new, message in [
        ('min = "price"', 'min = "price", max = "price"', "cheapest needs one of sum, count, min"),
        ('min = "price"', 'min = "price", weight = "prices"', "only an avg takes"),
        ("dearest = { max", "dearest = { avg", "must be a decimal or a double"),
        ('weight = "prices"', 'weight = "orders"', "must be a column of its own"),
        ('["order_id"]', '["order"]', "order_id"),
    ]:
        ws.write("tasks/figures/task.toml", model.TASK.replace(old, new))
        with pytest.raises(InputError, match=message):
            read_task(ws.project(), "figures")
    ws.write("tasks/figures/task.toml", model.TASK.replace('["order_id"]', "true"))
    assert read_task(ws.project(), "figures").rules["buyers"].kind == "distinct"
