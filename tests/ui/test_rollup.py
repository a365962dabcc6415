from datetime import date
from decimal import Decimal

import pytest

from sqlkit.engines import MissingError
from sqlkit.tasks import read_task
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.comparison import Comparison
from sqlkit.ui.rollup.data import RollupMetrics, buckets, non_additive_counts, ratio, total, with_means
from sqlkit.ui.rollup.figures import Figures
from tests.engines import pages
from tests.models import measures as model
from tests.tasks.rollup.test_measures import build
from tests.ui import small


def jan(first, last):
    return DateRange(date(2021, 1, first), date(2021, 1, last))


@pytest.fixture
def metrics(task_named, filled):
    return RollupMetrics(task_named("sale_daycount"), filled.read)


def test_the_period_before_is_as_long_and_ends_the_day_before(metrics):
    span = jan(3, 4)
    by_day = metrics.by_day("city", (), span.with_before)
    assert (span.before, metrics.date_range()) == (jan(1, 2), jan(1, 4))
    assert [total(by_day, period)["sale_amt"] for period in (span, span.before)] == [75, 50]
    assert total(by_day, jan(5, 6)) is None


def test_a_count_comes_from_the_members_own_rows(metrics):
    areas = metrics.members("trade_area", ("S",), jan(3, 3), "order_cnt", 10)
    assert [area.value for area in areas] == [1, 1]
    assert total(metrics.by_day("trade_area", ("S",), jan(3, 3)), jan(3, 3))["order_cnt"] == 1


def test_members_come_largest_first_and_include_the_unknown_one(metrics):
    assert [(m.path, m.name, m.value) for m in metrics.members("city", (), jan(1, 4), "sale_amt", 10)] == [
        (("S",), "Shanghai", Decimal("60.10")),
        (("B",), "Beijing", Decimal("59.90")),
        ((None,), "(unknown)", 5),
    ]
    assert total(metrics.by_day("trade_area", (None,), jan(1, 4)), jan(1, 4))["sale_amt"] == 5


def test_members_with_the_same_name_get_distinct_names(metrics):
    stores = metrics.members("store", ("S",), jan(1, 4), "sale_amt", 10)
    assert [store.name for store in stores] == ["Shanghai / Bund / Corner", "Shanghai / Pudong / Corner"]


def test_drill_paths(metrics):
    assert [metrics.child(group) for group in ("city", "mid_class", "store")] == [
        "trade_area",
        "min_class",
        None,
    ]
    assert [metrics.ancestor("store", depth) for depth in range(3)] == ["all", "city", "trade_area"]


def test_the_wide_table_leaves_out_empty_columns(metrics, filled):
    rows = filled.read(metrics.wide_rows("city", ("B",), jan(1, 4)))
    assert rows.column_names == ["dt", "city_id", "city_name", *metrics.task.measures]
    assert rows["dt"].to_pylist() == ["2021-01-04", "2021-01-02"]


def test_a_rate_is_a_ratio_of_sums(metrics):
    measures = total(metrics.by_day("all", (), jan(1, 4)), jan(1, 4))
    assert ratio(measures, "refund_order_cnt", "order_cnt") == 0.2
    assert ratio(measures, "bad_eva_order_cnt", "eva_order_cnt") is None


def test_weeks_run_from_monday_across_the_new_year():
    by_day = {date(2021, 1, day): {"n": day} for day in (1, 3, 4, 10)}
    weeks = buckets(by_day, jan(1, 12), "week")
    assert [(week.whole.first, week.measures, week.partial) for week in weeks] == [
        (date(2020, 12, 28), {"n": 4}, True),
        (date(2021, 1, 4), {"n": 14}, False),
        (date(2021, 1, 11), None, True),
    ]


def test_months_have_their_own_lengths():
    months = buckets({}, DateRange(date(2020, 1, 31), date(2020, 3, 31)), "month")
    assert [(month.span.days, month.partial) for month in months] == [(1, True), (29, False), (31, False)]


DAYS = [date(2021, 1, day) for day in (1, 2, 3, 4)]


def task_counting(workspace, column, declared=False):
    path = workspace.root / "tasks/sale_daycount/task.toml"
    text = path.read_text("utf-8").replace("counts_add_up = true", "counts_add_up = true" * declared)
    path.write_text(text.replace('count = "order_id"', f'count = "{column}"'), "utf-8")
    return read_task(workspace.project(), "sale_daycount")


def test_orders_add_up_unless_one_occurs_on_two_days(own_copy):
    task = task_counting(own_copy, "order_id")
    assert non_additive_counts(task, own_copy.read, DAYS) == []
    small.load(own_copy, small.ORDERS, [small.line("2021-01-02", "o1", "s1", "1.00")])
    assert non_additive_counts(task, own_copy.read, DAYS) == task.counts
    assert non_additive_counts(task, own_copy.read, DAYS[1:]) == []


def test_stores_that_sell_on_several_days_do_not_add_up(own_copy):
    task = task_counting(own_copy, "store_id")
    assert non_additive_counts(task, own_copy.read, DAYS) == task.counts
    # Source rows that are deleted or cannot be read prove nothing.
    assert non_additive_counts(task, own_copy.read, [DAYS[0], date(2020, 1, 1)]) == task.counts

    def refuse(query):
        raise MissingError.of_table("local", small.ORDERS)

    assert non_additive_counts(task, refuse, DAYS[:2]) == task.counts


def test_counts_add_up_is_trusted_unless_the_source_rows_contradict_it(own_copy):
    with_deleted_day = [date(2020, 1, 1), *DAYS]
    assert (
        non_additive_counts(
            task_counting(own_copy, "order_id", declared=True), own_copy.read, with_deleted_day
        )
        == []
    )
    task = task_counting(own_copy, "store_id", declared=True)
    assert non_additive_counts(task, own_copy.read, with_deleted_day) == task.counts


def test_only_the_named_sums_become_means():
    assert with_means({"people": 7, "sales": 9}, ["people"], 3) == {"people": Decimal("2.33"), "sales": 9}


def days(first, last):
    return DateRange(date.fromisoformat(first), date.fromisoformat(last))


def test_compared_dates_follow_the_calendar():
    february = days("2021-02-01", "2021-02-28")
    assert Comparison.year_before(february).span == days("2020-02-01", "2020-02-29")
    leap = Comparison.year_before(days("2020-02-01", "2020-03-31"))
    assert leap.counterpart(days("2020-02-29", "2020-02-29")).days == 0
    assert leap.counterpart(days("2020-03-01", "2020-03-01")) == days("2019-03-01", "2019-03-01")
    assert Comparison.year_before(days("2020-02-29", "2020-02-29")).span == days("2019-02-28", "2019-02-28")
    quarter = Comparison.chosen(days("2021-01-01", "2021-03-31"), days("2021-04-01", "2021-06-15"))
    assert quarter.counterpart(february) == days("2021-05-01", "2021-05-31")
    assert quarter.counterpart(days("2021-03-01", "2021-03-31")) == days("2021-06-01", "2021-06-15")


def test_members_changes_include_those_that_came_and_went(metrics):
    def changes(*spans):
        figures = Figures(metrics, "city", (), spans, ["sale_amt"])
        return {m.name: (c.amount, c.share) for m, c in figures.changes("city", (), spans, "sale_amt")}

    assert changes(jan(3, 3), jan(2, 2)) == {"Shanghai": (Decimal("50.10"), None), "Beijing": (-40, -1)}
    # 10.00 on one day is 30.00 on three.
    assert changes(jan(2, 4), jan(1, 1))["Shanghai"] == (Decimal("20.10"), pytest.approx(0.67))
    assert changes(jan(1, 1), jan(20, 21)) == {"Shanghai": (None, None)}


@pytest.mark.large
def test_every_kind_of_figure_agrees_with_the_model(ws):
    lines, _ = build(ws, seed=3)
    pages.check_figures(ws, lines)
    # Once a day's lines are gone, no figure is passed off as exact.
    ws.load_rows("own.visits", [], partition={"dt": model.DAYS[0]}, allow_shrink=True)
    span, metrics = (
        days(model.DAYS[0], model.DAYS[-1]),
        RollupMetrics(read_task(ws.project(), "figures"), ws.read),
    )
    figures = Figures(metrics, "all", (), [span], metrics.task.measures)
    [whole], daily = figures.over([span]), [row["buyers"] for row in figures.by_day.values()]
    assert (figures.from_lines, figures.means) == ([], ["buyers", "big_buyers"])
    assert (whole["buyers"], whole["mean_big"]) == (round(Decimal(sum(daily)) / 3, 2), None)
    assert whole["mean_price"] == model.figures(lines)["mean_price"]
