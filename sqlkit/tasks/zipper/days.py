"""Days as text, in SQL."""

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.periods import Period


def dashed(day: exp.Expr, period: Period) -> exp.Expr:
    """A day that `period` spells, as in 2019-07-26."""
    year, month, day_of_month = (
        exp.func("substring", day.copy(), *map(build.literal, (period.pattern.index(field) + 1, len(field))))
        for field in ("yyyy", "MM", "dd")
    )
    return exp.Concat(expressions=[year, build.literal("-"), month, build.literal("-"), day_of_month])


def moved(end: exp.Expr, by: int, period: Period, open_end: str) -> exp.Expr:
    """An end, some days later. The open end stays as it is, and so does what is no day."""
    values = {"text": end, "day": dashed(end, period), "by": by, "regex": period.regex, "open_end": open_end}
    can_move, later = packaged_query(__file__, "moved_end").bind(values).selects
    return build.when(can_move.unalias(), build.format_day(later.unalias(), period), end.copy())
