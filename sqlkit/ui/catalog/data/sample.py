"""A few rows of a table, filtered, with its sensitive columns masked."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.masking import mask_columns
from sqlkit.readers.values.times import time_columns
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import is_number
from sqlkit.ui.catalog.data.table_details import TableDetails
from sqlkit.ui.queries import Fetch

SAMPLE_ROWS = 200
MOST_FILTERS = 20
TESTS = {
    "eq": "is",
    "ne": "is not",
    "has": "contains",
    "lt": "<",
    "le": "≤",
    "gt": ">",
    "ge": "≥",
    "null": "is NULL",
    "filled": "is not NULL",
}
WITHOUT_VALUE = ("null", "filled")
_ORDERINGS = {"eq": exp.EQ, "ne": exp.NEQ, "lt": exp.LT, "le": exp.LTE, "gt": exp.GT, "ge": exp.GTE}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_DAY = Period("yyyy-MM-dd")


@dataclass(frozen=True)
class SampleFilter:
    column: str
    test: str
    value: str = ""

    @classmethod
    def read(cls, text: str) -> "SampleFilter":
        if not (found := re.fullmatch(rf"(.+?):({'|'.join(TESTS)})(?::(.*))?", text, re.DOTALL)):
            raise InputError(
                f"The filter '{text}' is not COLUMN:TEST:VALUE; the tests are {', '.join(TESTS)}."
            )
        return cls(found[1], found[2], found[3] or "")

    @property
    def text(self) -> str:
        return f"{self.column}:{self.test}" + (f":{self.value}" if self.value else "")

    @property
    def words(self) -> str:
        value = self.value if self.value and self.value == self.value.strip() else f"'{self.value}'"
        return f"{self.column} {TESTS[self.test]}" + ("" if self.test in WITHOUT_VALUE else f" {value}")

    def condition(self, details: TableDetails) -> exp.Expr:
        column = details.table.column(self.column)
        cell = build.column(column.name)
        if self.test in WITHOUT_VALUE:
            return cell.is_(exp.null()) if self.test == "null" else cell.is_(exp.null()).not_()
        if self.test not in tests_for(details, column):
            # Which rows a guess brings would tell what the mask hides.
            why = "sensitive" if column.name in details.sensitive else f"of type {column.formatted_type}"
            allowed = ", ".join(f"'{TESTS[test]}'" for test in tests_for(details, column))
            raise InputError(f"{column.name} is {why}, so it can only be filtered by {allowed}.")
        if self.test == "has":
            word = exp.Lower(this=build.literal(self.value))
            return exp.StrPosition(this=exp.Lower(this=cell), substr=word) > 0
        text = self.value
        if details.period and column.name == details.table.partition_by[0]:
            text = details.period.normalize(text)
        left, right = _whole_day(details.table, column, text) or (cell, _value(column, text))
        test = _ORDERINGS[self.test](this=left, expression=right)
        return test.or_(cell.is_(exp.null())) if self.test == "ne" else test


def tests_for(details: TableDetails, column: Column) -> list[str]:
    kind = column.type
    if column.name in details.sensitive or types.is_nested(kind) or types.is_binary(kind):
        return list(WITHOUT_VALUE)
    if types.is_boolean(kind):
        return ["eq", "ne", *WITHOUT_VALUE]
    return [test for test in TESTS if test != "has" or types.is_string(kind)]


def sample(
    fetch: Fetch, details: TableDetails, names: Sequence[str], filters: Sequence[SampleFilter]
) -> pa.Table:
    """The first rows that the engine finds, and one more if there are more. No name means every column."""
    if len(filters) > MOST_FILTERS:
        raise InputError(f"A sample takes up to {MOST_FILTERS} filters, not {len(filters):,}.")
    table, tests = details.table, [each.condition(details) for each in filters]
    names = [table.column(name).name for name in names] or table.names
    query = build.select(build.columns(names), table.name, exp.and_(*tests) if tests else None)
    return mask_columns(fetch(query.limit(SAMPLE_ROWS + 1)), details.sensitive)


def _whole_day(table: Table, column: Column, given: str) -> tuple[exp.Expr, exp.Expr] | None:
    """What to compare, where a column of times is filtered by a day: that means all of the day."""
    try:
        day, cell = _DAY.start(given.strip()), build.column(column.name)
    except InputError:
        return None
    if types.is_timestamp(column.type):
        return exp.cast(cell, "date"), build.literal(day)
    if types.is_string(column.type) and column.name.lower() in time_columns(table):
        text = str(day)
        start = exp.Substring(this=cell, start=build.literal(1), length=build.literal(len(text)))
        return start, build.literal(text)
    return None


def _value(column: Column, given: str) -> exp.Expr:
    kind, text = column.type, given.strip()
    if types.is_string(kind):
        return build.literal(given)
    if is_number(kind):
        # As the sample shows them. Without a point, 1,234 could be a little more than 1.
        if _GROUPED.fullmatch(text) and ("." in text or types.is_integer(kind)):
            text = text.replace(",", "")
        if _NUMBER.fullmatch(text) and types.is_floating(kind):
            return build.typed(build.literal(text), column).unalias()
        if _NUMBER.fullmatch(text) and len(format((number := Decimal(text)).copy_abs(), "f")) <= 38 + (
            "." in text
        ):
            return build.literal(number)
        wanted = "a number such as 1234.5, of up to 38 digits"
    elif types.is_boolean(kind):
        if text.lower() in ("true", "false", "yes", "no", "1", "0"):
            return build.literal(text.lower() in ("true", "yes", "1"))
        wanted = "true or false"
    else:
        with suppress(InputError, ValueError):
            day, _, clock = text.replace("T", " ").partition(" ")
            clock = re.sub("^([0-9]:)", r"0\1", clock.strip())
            moment = datetime.fromisoformat(f"{_DAY.normalize(day)} {clock or '00:00'}")
            if types.is_timestamp(kind) and not moment.tzinfo:
                return build.typed(build.literal(moment.isoformat(" ")), column).unalias()
            if not clock:
                return build.literal(moment.date())
        wanted = "a time such as 2021-08-14 09:30" if types.is_timestamp(kind) else "a day such as 2021-08-14"
    raise InputError(f"{column.name} takes {wanted}, not '{given}'.")
