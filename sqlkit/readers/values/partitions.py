"""Partition values, in the table's own spelling."""

import re
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, Style, blanked, quote_value, refuse
from sqlkit.readers.options import ReadOptions
from sqlkit.readers.values import convert, times
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Column, Table

_DAY = Period("yyyyMMdd")


def given_value(table: Table, column: Column, value: str, options: ReadOptions) -> str:
    try:
        return (
            to_partition_values(
                table, column, [value], Style(options.decimal, options.day_first, zone=options.zone)
            )
            .cast(pa.string())[0]
            .as_py()
        )
    except BadValue as bad:
        raise bad.to_error(part=f"--partition {column.name}") from None


def to_partition_values(
    table: Table, column: Column, cells: Any, style: Style, given: str | None = None
) -> pa.Array:
    """A partition column of a file. `given` fills its gaps, and must agree with the rest."""
    text, stored = convert.as_text(cells, column.type, style)
    text = pc.utf8_trim_whitespace(text)
    text = blanked(pc.equal(text, ""), text)
    refuse(
        pc.match_substring_regex(text, r"[\x00-\x1f]"),
        text,
        "holds a control character, which a partition cannot.",
    )
    if table.period and column.name == table.partition_by[0]:
        text = _periods(text, table.period, style, stored)
    elif pa.types.is_string(column.type):
        text = _days_alike(text, column, style, given)
    found = convert.to_type(text, column.type, style)
    if given is not None:
        spelt = found.cast(pa.string())
        refuse(pc.not_equal(spelt, given), spelt, f"disagrees with --partition {column.name}={given}.")
        return found.fill_null(pa.scalar(given).cast(column.type))
    if found.null_count:
        raise BadValue(
            pc.index(found.is_null(), True).as_py(), "it is empty, and every row needs a partition."
        )
    return found


def _days_alike(text: pa.Array, column: Column, style: Style, given: str | None) -> pa.Array:
    """Where the table does not say how it spells days, two spellings must not make two partitions."""
    spellings: dict[date, str] = {}
    advice = "Set the table's property sqlkit.partition.format."
    for value in filter(None, [given, *text.unique().to_pylist()]):
        try:
            day = _DAY.start(value)
        except InputError:
            continue
        first = spellings.setdefault(day, value)
        if first == given:
            text = pc.if_else(pc.equal(text, value), given, text)
        elif first != value:
            index = pc.index(text, value).as_py()
            raise BadValue(
                index, f"{quote_value(value)} and the earlier {quote_value(first)} name one day. {advice}"
            )
    if odd := [value for day, value in spellings.items() if value not in (str(day), _DAY.format(day))]:
        style.notes.append(f"{column.name} keeps the spelling {quote_value(odd[0])}. {advice}")
    return text


def _periods(text: pa.Array, period: Period, style: Style, stored: pa.Array | None) -> pa.Array:
    if period.unit == "month":
        problem = "could be January, or October without its last zero. Write it like 2019-10."
        refuse(pc.match_substring_regex(text, r"^\d{4}\.1$"), text, problem)
    distinct = text.drop_null().unique()
    spelt, problems = {}, {}
    for value in distinct.to_pylist():
        try:
            spelt[value] = period.normalize(_digits(value))
        except InputError as error:
            problems[value] = str(error)
    if problems:
        odd = blanked(pc.invert(pc.is_in(text, pa.array(list(problems)))), text)
        moments = times.respell(odd, style, stored).take(pc.index_in(pa.array(list(problems)), text))
        for (value, problem), moment in zip(problems.items(), moments.to_pylist(), strict=True):
            # A spreadsheet turns a period into the midnight that starts it.
            day = date.fromisoformat(moment[:10]) if moment and not moment[10:].strip(" 0:.") else None
            if not day or day.year < 1000 or period.start(day) != day:
                raise BadValue(pc.index(text, value).as_py(), problem)
            spelt[value] = period.format(day)
    return pa.array([spelt[value] for value in distinct.to_pylist()], pa.string()).take(
        pc.index_in(text, distinct)
    )


def _digits(value: str) -> str:
    """Undo what a spreadsheet does to a period, as a number: 20,190,726, 2015.0 or 2.0190726E+07."""
    if value.isdigit():
        return value
    value = re.sub(r"^(\d)\.(\d{7})[eE]\+?0?7$", r"\1\2", value)
    value = re.sub(r"^(\d{4,})\.0+$", r"\1", value)
    return re.sub(r"\D", "", value) if re.fullmatch(r"\d{1,3}([,.\s]\d{3})+", value) else value
