"""The audits of rollups, zippers and prices, on rows that another job has damaged."""

import shutil
from datetime import date
from decimal import Decimal

import pytest

from sqlkit.qa.audits import audit
from sqlkit.qa.audits.rollup.grids import build_grids
from tests.qa.shop import DAYS, rewrite, stock_shop
from tests.support import DWS, ORDERS, QUOTES, ZIPPER, Bench, quote
from tests.textbook.jobs import OldJobs, accept_proposals, their_table

DAY = DAYS[1]


@pytest.fixture(scope="module")
def built(empty_folder, tmp_path_factory):
    ws = Bench(shutil.copytree(empty_folder, tmp_path_factory.mktemp("rules") / "ws"))
    stock_shop(ws)
    return ws, ws.fetch(ws.table_range(DWS).rows()).to_pylist()


def failing(ws, table, *ends):
    return {each.check: each for each in audit(ws.table_range(table, *ends)) if each.count}


def change_first_row(group, **values):
    """Return a function that changes the first row of a group."""

    def corrupt(rows):
        row = next(row for row in rows if (row["dt"], row["group_type"]) == (DAY, group))
        row.update({name: new(row[name]) if callable(new) else new for name, new in values.items()})
        return rows

    return corrupt


def without(**values):
    return lambda rows: [r for r in rows if not (r["dt"] == DAY and values.items() <= r.items())]


def store_in_the_wrong_area(rows):
    stores = [row for row in rows if (row["dt"], row["group_type"]) == (DAY, "store")]
    next(row for row in stores if row["store_id"] == "s1").update(
        trade_area_id="t2", trade_area_name="Area 2"
    )
    return rows


CENT = Decimal("0.01")
ROLLUP_FAULTS = {
    "doubled": (
        lambda rows: rows + [r for r in rows if r["dt"] == DAY],
        {"repeated_grain", "total_matches_source"},
    ),
    "lost day": (without(), {"missing_partitions"}),
    "lost group": (without(group_type="brand"), {"missing_groups"}),
    "misspelt": (change_first_row("all", group_type="all "), {"unknown_groups", "missing_groups"}),
    "no group": (change_first_row("all", group_type=None), {"unknown_groups", "missing_groups"}),
    "stray cell": (change_first_row("brand", city_name="City 1"), {"stray_cells"}),
    "empty cell": (change_first_row("brand", brand_name=None), {"empty_cells"}),
    "a cent of sales": (change_first_row("brand", sale_amt=lambda old: old + CENT), {"groups_match_total"}),
    "a cent of the total fee": (
        change_first_row("all", plat_amt=lambda old: old + CENT),
        {"total_matches_source"},
    ),
    "a count above the total": (change_first_row("brand", order_cnt=99), {"groups_match_total"}),
    "counts below the total": (
        change_first_row("max_class", order_cnt=1),
        {"groups_match_total", "children_match_parent"},
    ),
    "wrong parent": (store_in_the_wrong_area, {"children_match_parent"}),
}


def test_a_correct_rollup_passes_with_unknown_members_rounded_fees_and_counts_that_do_not_add_up(built):
    ws, rows = built
    rewrite(ws, DWS, rows)
    brands, [total] = ([r for r in rows if (r["dt"], r["group_type"]) == (DAY, g)] for g in ("brand", "all"))
    assert sum(row["order_cnt"] for row in brands) > total["order_cnt"]
    assert sum(row["plat_amt"] for row in brands) != total["plat_amt"]
    assert any(row["group_type"] == "city" and row["city_id"] is None for row in rows)
    assert failing(ws, DWS) == {}


@pytest.mark.parametrize(
    "fault", [n if n == "wrong parent" else pytest.param(n, marks=pytest.mark.large) for n in ROLLUP_FAULTS]
)
def test_each_fault_of_a_rollup_fails_its_own_rules_on_its_own_day(built, fault):
    (ws, rows), (corrupt, expected) = built, ROLLUP_FAULTS[fault]
    rewrite(ws, DWS, corrupt([dict(row) for row in rows]))
    found = failing(ws, DWS)
    assert found.keys() == expected
    for result in found.values():
        assert result.blocks and result.partitions == [DAY] and DAY in result.message
        assert result.rows is None or set(ws.fetch(result.rows)["dt"].to_pylist()) == {DAY}
    assert failing(ws, DWS, DAYS[2], DAYS[2]) == {}


def test_the_grids_mark_the_cell_and_the_measure(built):
    ws, rows = built
    rewrite(
        ws, DWS, change_first_row("brand", city_name="x", sale_amt=Decimal(0))([dict(row) for row in rows])
    )
    table_range = ws.table_range(DWS)
    bad = [
        (label, column)
        for grid in build_grids(table_range, table_range.task)
        for label, cells in grid.rows.items()
        for column, cell in zip(grid.columns, cells, strict=True)
        if cell.tone == "bad"
    ]
    assert bad == [("brand", "city_name"), ("brand with all", "sale_amt")]


@pytest.mark.large
def test_the_textbook_jobs_errors_are_found_with_and_without_a_mapping(prod):
    OldJobs(prod).build_sales()
    assert "'city '" in failing(prod, DWS)["unknown_groups"].message
    accept_proposals(prod)
    found = failing(prod, DWS)
    assert "unknown_groups" not in found
    assert found["repeated_grain"].partitions == ["2021-08-02"]
    assert "plat_amt" in failing(prod, DWS, "2021-08-01", "2021-08-01")["total_matches_source"].columns


@pytest.mark.large
def test_a_purged_source_only_warns(ws):
    stock_shop(ws)
    rewrite(
        ws, ORDERS, [row for row in ws.fetch(ws.table_range(ORDERS).rows()).to_pylist() if row["dt"] != DAY]
    )
    assert [(name, each.severity) for name, each in failing(ws, DWS).items()] == [("source_is_there", "warn")]


def versions(**spans):
    return [
        {
            "emp_id": key,
            "emp_posi": f"P{start}-{end}",
            "start_date": f"201907{start}",
            "end_date": f"201907{end}" if end else "99991231",
        }
        for key, pairs in spans.items()
        for start, end in pairs
    ]


ZIPPER_FAULTS = versions(
    sound=[(10, 12), (12, None)],
    doubled_versions=[(10, None), (10, None)],
    several_open_rows=[(10, None), (12, None)],
    empty_versions=[(10, 10), (10, None)],
    overlaps=[(10, 13), (12, None)],
    gaps=[(10, 11), (12, None)],
    unreadable_versions=[(10, 45)],
)


def test_each_fault_of_a_zipper_is_reported_once_with_its_key(ws):
    rewrite(ws, ZIPPER, ZIPPER_FAULTS)
    found = failing(ws, ZIPPER)
    assert found.keys() == {row["emp_id"] for row in ZIPPER_FAULTS} - {"sound"}
    for name, result in found.items():
        assert result.blocks and result.count == 1 and result.message.endswith(f"emp_id {name}.")
        assert set(ws.fetch(result.rows)["emp_id"].to_pylist()) == {name}
    ws.configure("employee_zipper", "snapshots = true")
    assert failing(ws, ZIPPER).keys() == found.keys() - {"gaps"}


def test_like_applies_a_tasks_rules_to_another_table(ws):
    columns = "emp_id string, emp_name string, org_id string, emp_score double, emp_posi string"
    their_table(ws, f"create table old.copy ({columns}, start_date string, end_date string)", ZIPPER_FAULTS)
    assert failing(ws, "old.copy") == {}
    ws.write("checks/old.copy.toml", 'like = "employee_zipper"')
    assert len(failing(ws, "old.copy")) == 6


def test_each_fault_of_prices_is_found_and_a_suspended_stock_passes(ws):
    def row(name, low=9.0, high=11.0, year="2016", **more):
        return quote(name, date(2016, 3, 1), lowestPrice=low, highestPrice=high, year=year, **more)

    faults = [*[row("repeated_keys")] * 2, row("high_below_low", 11.0, 9.0), row("close_out_of_range", 10.5)]
    rewrite(
        ws,
        QUOTES,
        [row("sound"), row("suspended", 0.0, 0.0, isOpen=0), *faults, row("wrong_year", year="2017")],
    )
    found = failing(ws, QUOTES)
    assert {name: set(ws.fetch(each.rows)["secID"].to_pylist()) for name, each in found.items()} == {
        name: {name} for name in ("repeated_keys", "high_below_low", "close_out_of_range", "wrong_year")
    }
    assert all(each.blocks for each in found.values()) and found["wrong_year"].partitions == ["2017"]
