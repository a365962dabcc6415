"""The rules of a table of daily prices."""

from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.qa.table_range import TableRange
from sqlkit.sql import build
from sqlkit.tasks import PartitionTask


def price_checks(subject: TableRange, task: PartitionTask) -> list[Check]:
    if not (candles := task.spec.candles) or not task.period:
        return []
    names = (candles.high, candles.low, candles.close, candles.day, candles.traded or candles.volume)
    high, low, close, day, traded = (build.column(subject.table.column(name).name) for name in names)
    # A suspended stock keeps its close, and has zero for the other prices.
    outside = exp.and_(exp.or_(close < low, close > high), high >= low, traded.neq(0))
    year = build.format_day(build.text(day), task.period)
    rules = {
        "high_below_low": (
            f"Quotes whose {high.name} is below their {low.name}",
            "No high is below its low.",
            high < low,
        ),
        "close_out_of_range": (
            f"Quotes of a trading day whose {close.name} is outside {low.name} to {high.name}",
            "On trading days, each close is between its low and its high.",
            outside,
        ),
        "wrong_year": (
            f"Quotes whose {day.name} is not in the year of their partition",
            "Each quote is in its own year.",
            exp.or_(day.is_(exp.null()), year.neq(subject.label)),
        ),
    }
    return [Check.of_rows(name, "block", *rule, task.file.origin) for name, rule in rules.items()]
