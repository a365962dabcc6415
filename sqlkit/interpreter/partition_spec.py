"""What PARTITION (...) means for a table."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.interpreter.parse.statements import PartitionSpec
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import length_of

DEFAULT_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<>": operator.ne,
    "!=": operator.ne,
}


def given_values(table: Table, spec: PartitionSpec) -> dict[str, str | None]:
    """Each partition column in order, with its value; None where the rows give it."""
    given = {_column(table, term.column).name: term.value for term in spec}
    if len(given) < len(spec):
        raise InputError("PARTITION names a column twice.")
    if absent := [name for name in table.partition_by if name not in given]:
        example = ", ".join(f"{name}='...'" for name in table.partition_by)
        raise InputError(f"{table.short_name} needs its partition column {absent[0]}: PARTITION ({example}).")
    values = ((name, given[name]) for name in table.partition_by)
    return {name: None if text is None else spelt(table.column(name), text) for name, text in values}


def one_partition(table: Table, spec: PartitionSpec) -> Partition:
    return tuple(value or "" for value in given_values(table, spec).values())


def matching(table: Table, spec: PartitionSpec, partitions: list[Partition]) -> list[Partition]:
    for term in spec:
        column = _column(table, term.column)
        place, wanted = table.partition_by.index(column.name), _typed(column, term.value or "").as_py()
        test = _TESTS[term.operator]
        comparable = (p for p in partitions if p[place] != DEFAULT_PARTITION or isinstance(wanted, str))
        partitions = [p for p in comparable if test(_typed(column, p[place]).as_py(), wanted)]
    return partitions


def require_usual_spelling(table: Table, partitions: list[Partition]) -> None:
    """A second spelling of a day would lie beside the first, unseen by its checks and its sign-off."""
    for value, *_ in partitions if table.period else ():
        usual = value
        with suppress(InputError):
            usual = table.period.normalize(value) if table.period else value
        if usual != value:
            raise InputError(f"{table.short_name} spells '{value}' as '{usual}'. Write it so.")


def require_partitioned(table: Table) -> None:
    if not table.partition_by:
        raise InputError(f"'{table.short_name}' has no partitions.")


def spelt(column: Column, text: str) -> str:
    """As the metastore keeps it: 1 for an int's 01."""
    if not text:
        raise InputError(f"a partition's {column.name} cannot be empty.")
    if len(text) > (length_of(column.hive_type) or len(text)):
        raise InputError(f"'{text}' is too long for {column.name}, which is {column.formatted_type}.")
    return str(_typed(column, text).cast(pa.string()).as_py())


def _typed(column: Column, text: str) -> pa.Scalar:
    kind = column.type
    # Engines spell these differently, and Hive 2 reads a partition's false back as true.
    if kind in (pa.bool_(), pa.binary()) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        raise InputError(
            f"sqlkit writes no partitions by a {column.formatted_type}; make {column.name} a string."
        )
    try:
        return pa.scalar(text).cast(kind)
    except pa.ArrowInvalid:
        raise InputError(
            f"'{text}' is no value of {column.name}, which is {column.formatted_type}."
        ) from None


def _column(table: Table, name: str) -> Column:
    require_partitioned(table)
    if not (column := table.find(name)) or column.name not in table.partition_by:
        raise InputError(
            f"{table.short_name} is partitioned by {', '.join(table.partition_by)}, not '{name}'."
        )
    return column
