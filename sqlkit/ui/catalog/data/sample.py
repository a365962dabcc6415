"""The query for a sample of a table's rows, with filters, and with sensitive columns masked."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Self

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.masking import mask_columns
from sqlkit.readers.values.times import time_columns
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import Fetch, is_number
from sqlkit.ui.catalog.data.table_details import TableDetails

SAMPLE_ROWS = 200
OPERATORS = {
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
NULL_OPERATORS = ("null", "filled")
_MAX_FILTERS = 20
_MAX_DIGITS = 38
_COMPARISONS = {"eq": exp.EQ, "ne": exp.NEQ, "lt": exp.LT, "le": exp.LTE, "gt": exp.GT, "ge": exp.GTE}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_NUMBER_WITH_COMMAS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DAY = Period("yyyy-MM-dd")


@dataclass(frozen=True)
class SampleFilter:
    """One condition on a sample. In the URL it is written as `column:operator:value`."""

    column: str
    operator: str
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch(rf"(.+?):({'|'.join(OPERATORS)})(?::(.*))?", text, re.DOTALL)):
            raise InputError(
                f"The filter '{text}' is not COLUMN:TEST:VALUE; the tests are {', '.join(OPERATORS)}."
            )
        return cls(match[1], match[2], match[3] or "")

    @property
    def url_text(self) -> str:
        return f"{self.column}:{self.operator}" + (f":{self.value}" if self.value else "")

    @property
    def label(self) -> str:
        value = self.value if self.value and self.value == self.value.strip() else f"'{self.value}'"
        label = f"{self.column} {OPERATORS[self.operator]}"
        return label if self.operator in NULL_OPERATORS else f"{label} {value}"

    def condition(self, details: TableDetails) -> exp.Expr:
        column = details.table.column(self.column)
        cell = build.column(column.name)
        if self.operator in NULL_OPERATORS:
            return cell.is_(exp.null()) if self.operator == "null" else cell.is_(exp.null()).not_()
        if self.operator not in (allowed := allowed_operators(details, column)):
            reason = "sensitive" if column.name in details.sensitive else f"of type {column.formatted_type}"
            labels = ", ".join(f"'{OPERATORS[operator]}'" for operator in allowed)
            raise InputError(f"{column.name} is {reason}, so it can only be filtered by {labels}.")
        if self.operator == "has":
            word = exp.Lower(this=build.literal(self.value))
            return exp.StrPosition(this=exp.Lower(this=cell), substr=word) > 0
        text = self.value
        if details.period and column.name == details.table.partition_by[0]:
            text = details.period.of_first_column.normalize_partition(text)
        left, right = _whole_day_operands(details.table, column, text) or (cell, _parse_value(column, text))
        comparison = _COMPARISONS[self.operator](this=left, expression=right)
        return comparison.or_(cell.is_(exp.null())) if self.operator == "ne" else comparison


def allowed_operators(details: TableDetails, column: Column) -> list[str]:
    # A filter on a sensitive column would let the user find its values by guessing.
    if column.name in details.sensitive or types.is_nested(column.type) or types.is_binary(column.type):
        return list(NULL_OPERATORS)
    if types.is_boolean(column.type):
        return ["eq", "ne", *NULL_OPERATORS]
    return [operator for operator in OPERATORS if operator != "has" or types.is_string(column.type)]


def sample(
    fetch: Fetch, details: TableDetails, columns: Sequence[str], filters: Sequence[SampleFilter]
) -> pa.Table:
    """Return the first `SAMPLE_ROWS` rows, plus one if there are more. With no `columns`, return all."""
    if len(filters) > _MAX_FILTERS:
        raise InputError(f"A sample takes up to {_MAX_FILTERS} filters, not {len(filters):,}.")
    table, conditions = details.table, [each.condition(details) for each in filters]
    names = [table.column(name).name for name in columns] or table.names
    query = build.select(build.columns(names), table.name, exp.and_(*conditions) if conditions else None)
    return mask_columns(fetch(query.limit(SAMPLE_ROWS + 1)), details.sensitive)


def _whole_day_operands(table: Table, column: Column, text: str) -> tuple[exp.Expr, exp.Expr] | None:
    """If a column of times is filtered by a day, return the two operands that compare whole days."""
    try:
        day, cell = _DAY.start(text.strip()), build.column(column.name)
    except InputError:
        return None
    if types.is_timestamp(column.type):
        return exp.cast(cell, "date"), build.literal(day)
    if types.is_string(column.type) and column.name.lower() in time_columns(table):
        day_part = exp.Substring(this=cell, start=build.literal(1), length=build.literal(len(str(day))))
        return day_part, build.literal(str(day))
    return None


def _parse_value(column: Column, text: str) -> exp.Expr:
    if types.is_string(column.type):
        return build.literal(text)
    stripped = text.strip()
    if is_number(column.type):
        value, expected = (
            _parse_number(column, stripped),
            f"a number such as 1234.5, of up to {_MAX_DIGITS} digits",
        )
    elif types.is_boolean(column.type):
        flag = _BOOLEANS.get(stripped.lower())
        value, expected = None if flag is None else build.literal(flag), "true or false"
    elif types.is_timestamp(column.type):
        value, expected = _parse_time(column, stripped), "a time such as 2021-08-14 09:30"
    else:
        value, expected = _parse_time(column, stripped), "a day such as 2021-08-14"
    if value is None:
        raise InputError(f"{column.name} takes {expected}, not '{text}'.")
    return value


def _parse_number(column: Column, text: str) -> exp.Expr | None:
    # The sample shows numbers with commas. But with no point, 1,234 could also have a decimal comma.
    if _NUMBER_WITH_COMMAS.fullmatch(text) and ("." in text or types.is_integer(column.type)):
        text = text.replace(",", "")
    if not _NUMBER.fullmatch(text):
        return None
    if types.is_floating(column.type):
        return build.typed(build.literal(text), column).unalias()
    number = Decimal(text)
    digits = len(format(number.copy_abs(), "f")) - ("." in text)
    return build.literal(number) if digits <= _MAX_DIGITS else None


def _parse_time(column: Column, text: str) -> exp.Expr | None:
    with suppress(InputError, ValueError):
        day, _, clock = text.replace("T", " ").partition(" ")
        clock = re.sub("^([0-9]:)", r"0\1", clock.strip())
        moment = datetime.fromisoformat(f"{_DAY.normalize(day)} {clock or '00:00'}")
        if types.is_timestamp(column.type) and not moment.tzinfo:
            return build.typed(build.literal(moment.isoformat(" ")), column).unalias()
        if not clock:
            return build.literal(moment.date())
    return None
