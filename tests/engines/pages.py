"""Check the pages' queries against the scenarios of test_tasks.py, so that they run on every engine."""

from datetime import date

from sqlkit.diff.row_changes import row_changes
from sqlkit.tasks import read_task
from sqlkit.tasks.page_settings import read_candles
from sqlkit.tasks.zipper.state import ZipperState
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.prices.data import Quotes, YearCounts
from sqlkit.ui.queries import count_rows
from sqlkit.ui.rollup.data import RollupMetrics
from sqlkit.ui.rollup.figures import Figures
from sqlkit.ui.zipper.data import Headcount, KeyHistory, merge_progress, source_row_counts
from tests.models import measures


def check_history(ws, run):
    task, day = read_task(ws.project(), "employee_zipper"), date(2019, 7, 27)
    history = KeyHistory(task, ws.read)
    assert list(history.find("李 0-2", 5).items()) == [(("0-2",), "李四")]
    assert history.find("nobody", 5) == {}
    last = history.versions(("1-1",))[-1]
    effects = history.change_rows(("1-1",), last, ZipperState("20190725"))["Effect"].to_pylist()
    assert effects == ["Replaced by a later row of that day", "Made this version"]
    headcount = Headcount(task, ws.read, "emp_posi")
    census = headcount.on(day)
    assert (census.headcount, census.left, count_rows(ws.read, headcount.everyone(day, False))) == (16, 2, 16)
    assert sum(curve[-1] for curve in headcount.over_time(3).by_member.values()) == 17
    assert merge_progress(task, ws.read).last_day == date(2019, 7, 29)
    assert source_row_counts(task, ws.read, "20190729") == {"20190729": 2}
    changes = row_changes(ws.report(run.id), ws.engine(writing=True), task, 2)
    assert [(each.verb, each.values["emp_id"]) for each in changes] == [("Closes", "0-1"), ("Opens", "0-1")]


def check_sales(ws):
    metrics = RollupMetrics(read_task(ws.project(), "sale_daycount"), ws.read)
    span = DateRange(date(2021, 8, 1), date(2021, 8, 2))
    assert [day["sale_amt"] for _, day in sorted(metrics.by_day("city", ("c1",), span).items())] == [100, 50]
    members = metrics.members("brand", (), span, "sale_amt", 5)
    assert [(member.name, member.value) for member in members] == [("甲牌", 125), ("乙牌", 25)]
    assert ws.read(metrics.wide_rows("brand", (), span).limit(2))["brand_id"].to_pylist() == ["b1", "b1"]


def check_figures(ws, lines):
    """Compare the page's figures of the rollup in tests/models/measures.py with the model's."""
    metrics, dates = (
        RollupMetrics(read_task(ws.project(), "figures"), ws.read),
        list(map(date.fromisoformat, measures.DAYS)),
    )
    span, parts = (
        DateRange(dates[0], dates[2]),
        [DateRange(dates[0], dates[0]), DateRange(dates[1], dates[2])],
    )

    def expected(span, *path):
        in_span = (line for line in lines if date.fromisoformat(line["dt"]) in span)
        figures = measures.figures([x for x in in_span if (x["city"], x["shop"])[: len(path)] == path])
        return {name: figures[name] for name in metrics.task.measures}

    figures = Figures(metrics, "shop", ("north",), [span], metrics.task.measures)
    assert figures.from_lines == ["buyers", "big_buyers", "mean_big"]
    assert figures.over(parts) == [expected(part, "north") for part in parts]
    for name in ("buyers", "cheapest", "mean_price", "mean_big"):
        cells = figures.by_member("shop", ("north",), parts, name, [("north", "s1"), ("north", None)])
        assert (("north", "s1"), 1) in cells
        assert cells == {(path, n): expected(parts[n], *path)[name] for path, n in cells}
    for member in figures.members("shop", ("north",), span, "mean_price"):
        assert member.value == expected(span, *member.path)["mean_price"]
    behind = ws.read(metrics.lines("city", (None,), dates, "dearest"))["dearest_of_line"].to_pylist()
    assert behind == sorted(
        (x["price"] for x in lines if not x["city"] and (x["price"] or 0) > 8), reverse=True
    )


def check_stocks(ws):
    task = read_task(ws.project(), "stock_reload")
    quotes = Quotes(task, read_candles(task), ws.read)
    assert quotes.years() == {"1991": YearCounts(1, 1, 1), "1992": YearCounts(1201, 1, 1201)}
    assert next(iter(quotes.stocks("1991", "1992"))) == "x"
    assert quotes.prices("x", "1991", "1992", adjusted=False)["close"].tolist() == [1.5, 3.5]
