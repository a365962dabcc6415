"""Convert partition values to the table's format, so that one day never becomes two partitions."""

import re
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, ValueStyle, null_where, quote_value, refuse_first
from sqlkit.readers.options import ReadOptions
from sqlkit.readers.values import convert, times
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import Column, Table

_DAY = Period("yyyyMMdd")


def from_options(table: Table, options: ReadOptions) -> dict[str, str]:
    """Return the `--partition` values, with names and values formatted as the table has them."""
    partition: dict[str, str] = {}
    for name, value in options.partition.items():
        column = table.find(name.strip())
        if not table.partition_by:
            raise InputError(f"{table.short_name} has no partitions; leave out --partition.")
        if not column or column.name not in table.partition_by:
            columns = ", ".join(table.partition_by)
            raise InputError(f"--partition: {table.short_name} is partitioned by {columns}, not '{name}'.")
        if column.name in partition:
            raise InputError(f"--partition names {column.name} twice.")
        if not str(value).strip():
            raise InputError(f"--partition: {column.name} needs a value.")
        style = ValueStyle(options.decimal, options.day_first, zone=options.zone)
        try:
            values = to_partition_values(table, column, [str(value)], style)
        except BadValue as bad:
            raise bad.to_error(part=f"--partition {column.name}") from bad
        partition[column.name] = values.cast(pa.string())[0].as_py()
    return {name: partition[name] for name in table.partition_by if name in partition}


def to_partition_values(
    table: Table, column: Column, cells: Any, style: ValueStyle, fixed: str | None = None
) -> pa.Array:
    """Convert a partition column. `fixed` is its --partition value: it fills gaps and must match the rest."""
    text, numeric = convert.to_text(cells, column.type, style)
    text = pc.utf8_trim_whitespace(text)
    text = null_where(pc.equal(text, ""), text)
    refuse_first(
        pc.match_substring_regex(text, r"[\x00-\x1f]"),
        text,
        "holds a control character, which a partition cannot.",
    )
    if table.period and column.name == table.partition_by[0]:
        text = _format_periods(text, table.period.of_first_column, style, numeric)
    elif column.name in PeriodColumns.of(table).names[1:]:
        is_hour = pc.match_substring_regex(text, r"^([01]?[0-9]|2[0-3])$")
        refuse_first(pc.invert(is_hour), text, "is not an hour from 0 to 23.")
        text = pc.utf8_lpad(text, 2, "0")
    elif pa.types.is_string(column.type):
        text = _unify_days(text, column, style, fixed)
    values = convert.to_type(text, column.type, style)
    if fixed is not None:
        formatted = values.cast(pa.string())
        refuse_first(
            pc.not_equal(formatted, fixed), formatted, f"disagrees with --partition {column.name}={fixed}."
        )
        return values.fill_null(pa.scalar(fixed).cast(column.type))
    if values.null_count:
        raise BadValue(
            pc.index(values.is_null(), True).as_py(), "it is empty, and every row needs a partition."
        )
    return values


def _unify_days(text: pa.Array, column: Column, style: ValueStyle, fixed: str | None) -> pa.Array:
    """Refuse one day in two formats, in a table that does not declare its partition format."""
    texts_by_day: dict[date, str] = dict(style.evidence.earliest(("days", column.name), {}))
    advice = "Set the table's property sqlkit.partition.format."
    for value in filter(None, [fixed, *text.unique().to_pylist()]):
        try:
            day = _DAY.start(value)
        except InputError:
            continue
        first = texts_by_day.setdefault(day, value)
        if first == fixed:
            text = pc.if_else(pc.equal(text, value), fixed, text)
        elif first != value:
            index = pc.index(text, value).as_py()
            raise BadValue(
                index, f"{quote_value(value)} and the earlier {quote_value(first)} name one day. {advice}"
            )
    style.evidence.earliest(("days", column.name), texts_by_day)
    if unusual := [value for day, value in texts_by_day.items() if value not in (str(day), _DAY.format(day))]:
        style.notes.append(f"{column.name} keeps the format {quote_value(unusual[0])}. {advice}")
    return text


def _format_periods(text: pa.Array, period: Period, style: ValueStyle, numeric: pa.Array | None) -> pa.Array:
    """Rewrite each value in the table's partition format, or raise `BadValue`."""
    if period.unit == "month":
        problem = "could be January, or October without its last zero. Write it like 2019-10."
        refuse_first(pc.match_substring_regex(text, r"^\d{4}\.1$"), text, problem)
    distinct = text.drop_null().unique()
    formatted, problems = {}, {}
    for value in distinct.to_pylist():
        try:
            formatted[value] = period.normalize_partition(_plain_digits(value))
        except InputError as error:
            problems[value] = str(error)
    if problems:
        unparsed = null_where(pc.invert(pc.is_in(text, pa.array(list(problems)))), text)
        moments = times.normalize(unparsed, style, numeric).take(pc.index_in(pa.array(list(problems)), text))
        for (value, problem), moment in zip(problems.items(), moments.to_pylist(), strict=True):
            # A spreadsheet turns a period into the midnight that starts it.
            day = date.fromisoformat(moment[:10]) if moment and not moment[10:].strip(" 0:.") else None
            if not day or day.year < 1000 or period.unit == "hour" or period.start(day) != day:
                raise BadValue(pc.index(text, value).as_py(), problem)
            formatted[value] = period.format(day)
    return pa.array([formatted[value] for value in distinct.to_pylist()], pa.string()).take(
        pc.index_in(text, distinct)
    )


def _plain_digits(value: str) -> str:
    """Undo a spreadsheet's formatting of a period as a number: 20,190,726, 2015.0 or 2.0190726E+07."""
    if value.isdigit():
        return value
    value = re.sub(r"^(\d)\.(\d{7})[eE]\+?0?7$", r"\1\2", value)
    value = re.sub(r"^(\d{4,})\.0+$", r"\1", value)
    return re.sub(r"\D", "", value) if re.fullmatch(r"\d{1,3}([,.\s]\d{3})+", value) else value
