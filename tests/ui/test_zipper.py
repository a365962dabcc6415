from datetime import date

import pytest

from sqlkit.tasks.zipper.state import ZipperState
from sqlkit.ui.queries import count_rows
from sqlkit.ui.zipper.data import (
    OTHERS,
    DayHeadcount,
    Headcount,
    KeyHistory,
    ValuePeriod,
    days_to_merge,
    merge_progress,
    source_row_counts,
    value_periods,
)
from tests.ui import small


def jan(day):
    return date(2021, 1, day)


@pytest.fixture
def task(task_named):
    return task_named("employee_zipper")


@pytest.fixture
def history(task, filled):
    return KeyHistory(task, filled.read)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [("1", "Ann Wu"), ("2", "王芳"), ("11", "Bob")]),
        ("1", [("1", "Ann Wu"), ("11", "Bob")]),
        (" LEE ", [("1", "Ann Lee")]),
        ("lee  ann", [("1", "Ann Lee")]),
        ("Bób", [("11", "Bob")]),
        ("a.n", []),
        ("芳", [("2", "王芳")]),
        ("%", []),
        ("' or 1=1 --", []),
    ],
)
def test_find(history, text, expected):
    assert [(key, name) for (key,), name in history.find(text, 10).items()] == expected


def test_versions_say_what_changed(history):
    versions = history.versions(("1",))
    assert [(v.start, v.end, v.changes) for v in versions] == [
        (jan(1), jan(3), {}),
        (jan(3), jan(5), {"emp_posi": ("clerk", "manager")}),
        (jan(5), None, {"emp_name": ("Ann Lee", "Ann Wu"), "emp_score": (1, 2)}),
    ]
    assert [v.is_valid_on(jan(3)) for v in versions] == [False, True, False]


def test_a_period_spans_the_versions_that_keep_its_value(history):
    assert value_periods(history.versions(("1",)), "emp_posi") == [
        ValuePeriod(jan(1), jan(3), "clerk"),
        ValuePeriod(jan(3), None, "manager"),
    ]


def test_the_task_defines_who_has_left(history):
    assert [history.has_left(version) for version in history.versions(("2",))] == [False, True]


def test_each_change_row_has_its_effect(history):
    rows = history.change_rows(("1",), history.versions(("1",))[1], ZipperState("20210101")).to_pylist()
    assert [(row["emp_posi"], row["Effect"]) for row in rows] == [
        ("intern", "Replaced by a later row of that day"),
        ("manager", "Made this version"),
        ("manager", "Changed nothing"),
    ]


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        (date(2020, 12, 31), DayHeadcount({}, 0)),
        (jan(2), DayHeadcount({"clerk": 2, "(none)": 1}, 0)),
        (jan(3), DayHeadcount({"clerk": 1, "manager": 1, "(none)": 1}, 0)),
        (jan(5), DayHeadcount({"manager": 1, "(none)": 1}, 1)),
    ],
)
def test_headcount_on_a_day(task, filled, day, expected):
    headcount = Headcount(task, filled.read, "emp_posi")
    assert headcount.on(day) == expected
    assert count_rows(filled.read, headcount.everyone(day, False)) == expected.headcount
    assert count_rows(filled.read, headcount.everyone(day, True)) == expected.headcount + expected.left


def test_headcount_over_time(task, filled):
    series = Headcount(task, filled.read, "emp_posi").over_time(2)
    assert series.days == [jan(1), jan(3), jan(5)]
    assert series.by_member == {"clerk": [2, 1, 0], "manager": [0, 1, 1], OTHERS: [1, 1, 1]}
    assert Headcount(task, filled.read, None).over_time(2).by_member == {"Everyone": [3, 3, 2]}


def test_a_delivered_day_waits_until_it_is_merged(task, own_copy):
    small.load(own_copy, "biz_emp", [small.change("2021-01-09", "11", "Bob", "clerk")])
    progress, days = merge_progress(task, own_copy.read), source_row_counts(task, own_copy.read)
    assert progress.last_day == jan(5)
    assert days == {"20210101": 3, "20210103": 2, "20210104": 1, "20210105": 2, "20210109": 1}
    assert [status.partition for status in days_to_merge(task, own_copy.engine(), own_copy)] == ["20210109"]


def test_a_corrected_day_waits_too(task, own_copy):
    small.load(own_copy, "biz_emp", [small.change("2021-01-04", "11", "Bob", "director")])
    [due] = days_to_merge(task, own_copy.engine(), own_copy)
    assert (due.partition, due.state) == ("20210104", "stale")
