"""Rewrite sqlkit's own SQL so that dates and substrings behave on DuckDB as they do on Hive."""

from sqlglot import exp

from sqlkit.sql import build

_DATE_FUNCTIONS = (exp.TsOrDsAdd, exp.AddMonths, exp.TimestampTrunc, exp.LastDay)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_UNITS = {"MM": "MONTH", "MON": "MONTH", "YY": "YEAR", "YYYY": "YEAR", "Q": "QUARTER"}
_UNITS |= {unit: unit for unit in _UNITS.values()}
_DAY = "sqlkit_day"


def rewrite_for_duckdb(tree: exp.Expr) -> None:
    for node in reversed(list(tree.find_all(exp.Substring, exp.TsOrDsToDate, *_DATE_FUNCTIONS, *_ORDERINGS))):
        if isinstance(node, exp.Substring):
            if node.args.get("start") == build.literal(0):
                node.set("start", build.literal(1))
            if _is_day(node.this):
                node.set("this", build.text(node.this))
        elif isinstance(node, _ORDERINGS):
            operands = list(node.iter_expressions())
            # Hive compares a partition's text with a date. DuckDB needs one type on both sides.
            for operand in operands if any(map(_is_day, operands)) else ():
                operand.replace(exp.cast(operand, exp.DType.TIMESTAMP))
        elif isinstance(node, _DATE_FUNCTIONS) and (not isinstance(node, exp.TimestampTrunc) or _unit(node)):
            node.replace(_as_day(node))


def _as_day(node: exp.Expr) -> exp.Expr:
    """Cast the argument and the result to DATE. DuckDB would reject text, and return a timestamp."""
    inner = node.copy()
    inner.set("this", exp.cast(node.this, exp.DType.DATE))
    if isinstance(inner, exp.TimestampTrunc) and (unit := _unit(inner)):
        inner.set("unit", exp.var(unit))
    day = exp.Cast(this=inner, to=exp.DataType(this=exp.DType.DATE))
    day.meta[_DAY] = True
    return day


def _is_day(node: exp.Expr) -> bool:
    return isinstance(node.unnest(), exp.TsOrDsToDate) or bool(node.unnest().meta.get(_DAY))


def _unit(trunc: exp.Expr) -> str | None:
    """Return DuckDB's name for the unit, or None for a unit that Hive's trunc() does not have."""
    return _UNITS.get(trunc.text("unit").upper())
