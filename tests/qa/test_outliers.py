"""Outlier detection, on generated days with a known error or with none."""

from dataclasses import replace
from datetime import date, timedelta
from random import Random

import pyarrow as pa
import pytest

from sqlkit.api import Workspace
from sqlkit.qa.comparison import compare
from sqlkit.qa.findings import rank_findings
from tests.support import seeds

DDL = """
create table days (amount double, fee double, profit double, note string) partitioned by (dt string)
"""
MONDAY = date(2021, 3, 1)


def day(number):
    return str(MONDAY + timedelta(number))


def make_rows(days=84, seed=0, rows=lambda number: 30):
    random = Random(seed)
    return [
        {
            "amount": random.uniform(50, 150),
            "fee": random.uniform(1, 3),
            "profit": random.gauss(0, 10),
            "note": None if random.random() < 0.1 else "ok",
            "dt": day(number),
        }
        for number in range(days)
        for _ in range(round(rows(number) * random.uniform(0.95, 1.05)))
    ]


def change_days(rows, days, **changes):
    labels = set(map(day, days))
    return [
        {**row, **{name: change(row[name]) for name, change in changes.items()}}
        if row["dt"] in labels
        else row
        for row in rows
    ]


@pytest.fixture(scope="module")
def findings_for(tmp_path_factory):
    root = tmp_path_factory.mktemp("days")
    (root / "tables").mkdir()
    (root / "sqlkit.toml").touch()
    (root / "tables/days.sql").write_text(DDL)
    ws = Workspace(root)
    engine = ws.engine()

    def findings_for(rows, *ends):
        table_range = replace(ws.table_range("days", *ends), fetch=engine.query)
        with engine.register_table(table_range.table, pa.Table.from_pylist(rows, table_range.table.schema)):
            _, comparison = compare(table_range)
        return rank_findings(table_range, comparison.findings())

    with engine.session():
        yield findings_for


def summarize(findings):
    return [(each.check, each.columns, tuple(each.partitions)) for each in findings]


def quiet_weekends(number):
    return 12 if number % 7 >= 5 else 48


@pytest.mark.parametrize("seed", seeds(5))
@pytest.mark.parametrize(
    "rows",
    [quiet_weekends, lambda n: 20 * 1.015**n, lambda n: 30 * (n % 7 < 5)],
    ids=["quiet weekends", "growth", "closed at weekends"],
)
def test_a_usual_pattern_is_not_reported(findings_for, rows, seed):
    assert findings_for(make_rows(seed=seed, rows=rows)) == []


def test_a_day_is_compared_with_the_same_weekday(findings_for):
    """Both sizes are common, but not on these days."""
    swapped = {44: 12, 61: 48}
    findings = findings_for(make_rows(rows=lambda n: swapped.get(n, quiet_weekends(n))))
    assert summarize(findings) == [("few_rows", (), (day(44),)), ("many_rows", (), (day(61),))]
    assert {each.severity for each in findings} == {"warn"}


def test_the_first_of_each_month_may_be_large(findings_for):
    assert findings_for(make_rows(200, rows=lambda n: 60 if day(n).endswith("-01") else 20)) == []


@pytest.mark.parametrize("number", [0, 40, 83])
def test_a_wrong_unit_is_found_at_either_end_too(findings_for, number):
    findings = findings_for(change_days(make_rows(), [number], amount=lambda value: value * 100))
    assert summarize(findings) == [("huge_sum", ("amount",), (day(number),))]


def test_a_sum_that_changes_sign_is_compared_by_differences(findings_for):
    findings = findings_for(change_days(make_rows(), [40], profit=lambda value: value - 100))
    assert [(each.columns, each.partitions) for each in findings] == [(("profit",), [day(40)])]


def test_a_lasting_problem_never_becomes_usual_and_its_end_is_not_reported(findings_for):
    [findings] = findings_for(change_days(make_rows(140), range(30, 100), fee=lambda value: 0.0))
    assert findings.message.startswith(
        f"fee is 0 on 70 days from {day(30)} to {day(99)}; it is usually about "
    )


def test_one_cause_is_one_finding_and_two_are_two(findings_for):
    rows = change_days(make_rows(), [50], fee=lambda value: None, note=lambda value: None)
    findings = findings_for(change_days(rows, [20], amount=lambda value: value / 100))
    assert summarize(findings) == [
        ("null_share", ("fee", "note"), (day(50),)),
        ("tiny_sum", ("amount",), (day(20),)),
    ]


def test_a_busy_day_does_not_hide_a_wrong_unit(findings_for):
    findings = findings_for(
        change_days(make_rows(rows=lambda n: 90 if n == 40 else 30), [40], fee=lambda value: value * 100)
    )
    assert summarize(findings) == [("huge_sum", ("fee",), (day(40),)), ("many_rows", (), (day(40),))]


def test_one_day_is_compared_with_the_weeks_around_it(findings_for):
    rows = change_days(make_rows(), [60, 75], fee=lambda value: 0.0)
    assert summarize(findings_for(rows, day(60), day(60))) == [("zero_sum", ("fee",), (day(60),))]
    assert findings_for(rows, day(61), day(70)) == []


def test_missing_days_are_those_that_usually_have_rows_up_to_the_end_of_the_range(findings_for):
    rows = make_rows(rows=lambda n: 30 * (n % 7 < 5 and n != 9))
    assert summarize(findings_for(rows, day(0), day(84))) == [("missing_partitions", (), (day(9), day(84)))]


def test_a_partition_in_another_format_is_reported(findings_for):
    findings = findings_for(change_days(make_rows(), [9], dt=lambda value: "2021-3-10"))
    assert [each.message for each in findings] == [
        "2021-03-10 has no rows.",
        "Not a day in the format yyyy-MM-dd: the partition '2021-3-10'.",
    ]


def test_partitions_that_are_not_periods_have_no_usual_size(findings_for):
    rows = change_days(make_rows(12, rows=lambda n: 300 if n == 3 else 30), [8], fee=lambda value: None)
    findings = findings_for([{**row, "dt": f"city {row['dt'][-2:]}"} for row in rows])
    assert summarize(findings) == [("null_share", ("fee",), ("city 09",))]


@pytest.mark.parametrize("seed", range(4))
def test_growth_a_rare_fee_and_a_net_total_are_not_outliers(findings_for, seed):
    random, rows = Random(seed), make_rows(140, seed, quiet_weekends)
    for number, row in enumerate(rows):
        row["amount"] = random.uniform(1, 200 + number / 4)
        row["fee"] *= random.random() < 0.15
        row["profit"] += 1.5
    assert summarize(findings_for(rows)) == []


def test_a_long_gap_is_a_warning_in_a_table_that_often_has_no_rows(findings_for):
    quiet, gap = (5, 17, 30, 75), range(50, 58)
    rows = make_rows(rows=lambda number: 0 if number in quiet or number in gap else 1 + number * 5 % 8)
    found = [(f.severity, f.partitions) for f in findings_for(rows) if f.check == "missing_partitions"]
    assert found == [("warn", list(map(day, gap))), ("note", list(map(day, quiet)))]
