"""A table under QA, and the range of it that is looked at."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.errors import InputError
from sqlkit.masking import mask_columns
from sqlkit.masking.columns import mask_rows, sensitive_in
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.periods import Period, guess_period
from sqlkit.sql.slices import partition_sort_key
from sqlkit.sql.tables import SENSITIVE, Table, column_of, full_name, short_name
from sqlkit.sql.types import parse_type, sql_type
from sqlkit.tasks import Task, read_tasks
from sqlkit.tasks.base import When

_SAMPLED = 50
Fetch = Callable[[exp.Query], pa.Table]


@dataclass(frozen=True)
class TableRange:
    project: Project
    table: Table
    """As tables/ defines it, or else as it is stored."""
    fetch: Fetch
    """Runs a query that speaks of the tables as tables/ defines them. It masks nothing."""
    task: Task | None = None
    """The task that writes it."""
    first: str | None = None
    last: str | None = None

    @property
    def partition_column(self) -> str | None:
        return self.table.partition_by[0] if self.table.partition_by else None

    @property
    def period(self) -> Period | None:
        """None where the partitions are not known to be days, months or years."""
        if not self.partition_column:
            return None
        return self.table.period or (self.task.period if self.task else None)

    @property
    def engine_kind(self) -> str:
        return self.project.connection(self.project.connection_name).engine

    @property
    def key(self) -> list[str]:
        """The columns that identify a row, if the table's task names them."""
        if self.task and self.task.history:
            return [*self.task.key, self.task.history.start]
        key = self.task.key if self.task else ()
        return list(dict.fromkeys([*self.task.target.partition_by, *key])) if self.task and key else []

    @cached_property
    def sensitive(self) -> list[str]:
        return sensitive_in(self.project, self.table)

    def masked_rows(self, query: exp.Query) -> pa.Table:
        """Rows to show. A check may give a sensitive value any name, or take it from another table."""
        return mask_columns(mask_rows(self.project, query, self.fetch(query)), self.sensitive)

    @property
    def partition_label(self) -> exp.Expr:
        """A row's partition as text; '' in a table that has none."""
        if not (name := self.partition_column):
            return build.literal("")
        column = build.column(name)
        return column if pa.types.is_string(self.table.column(name).type) else build.text(column)

    def between(self, first: When | None, last: When | None) -> "TableRange":
        if (first, last) != (None, None) and not self.partition_column:
            raise InputError(f"{self.table.short_name} has no partitions, so it takes no range.")
        period = self.period or self._spelling([str(end) for end in (first, last) if end is not None])
        spell = period.normalize if period else self._as_value
        low, high = (None if end is None else spell(end) for end in (first, last))
        if low and high and not self.numeric and (low + high).isdecimal() and len(low) != len(high):
            raise InputError(
                f"{self.partition_column} is text, where '10' comes before '9', so {low} to {high} "
                "would leave some out. Give ends of one length."
            )
        if low and high and self.rank(low) > self.rank(high):
            raise InputError(f"The range starts at {low}, after its end, {high}.")
        return replace(self, first=low, last=high)

    @property
    def numeric(self) -> bool:
        name = self.partition_column
        return name is not None and pa.types.is_integer(self.table.column(name).type)

    def rank(self, partition: str) -> tuple[float, str]:
        return partition_sort_key(partition, self.numeric)

    def covers(self, partition: str) -> bool:
        place = self.rank(partition)
        return self.rank(self.first or "") <= place and (self.last is None or place <= self.rank(self.last))

    def in_range(self) -> exp.Expr | None:
        value = build.column(str(self.partition_column)) if self.numeric else self.partition_label
        ends = [
            test(this=value.copy(), expression=build.literal(int(end) if self.numeric else end))
            for test, end in ((exp.GTE, self.first), (exp.LTE, self.last))
            if end is not None
        ]
        return exp.and_(*ends) if ends else None

    def _spelling(self, ends: list[str]) -> Period | None:
        """How a table that does not say so spells its days or months, if the ends are such."""
        if not any(re.match(r"[12][0-9]{3}.", end) for end in ends):
            return None
        some = self.fetch(build.select([self.partition_label], self.table.name).distinct().limit(_SAMPLED))[0]
        return guess_period(some.drop_null().to_pylist())

    def _as_value(self, end: When) -> str:
        if not self.numeric:
            return str(end)
        if not re.fullmatch(r"-?[0-9]{1,18}", str(end).strip()):
            raise InputError(f"'{end}' is no value of {self.partition_column}, which holds whole numbers.")
        return str(int(str(end)))

    def rows(self, partitions: Iterable[str] | None = None) -> exp.Select:
        """The rows of the range, or of these partitions."""
        where = self.in_range() if partitions is None else build.is_in(self.partition_label, partitions)
        return build.select(build.columns(self.table.names), self.table.name, where)


def find_table_range(
    project: Project, name: str, fetch: Fetch, describe: Callable[[str], Table]
) -> TableRange:
    """`name` is a table's or a task's. `describe` is asked only for a table that tables/ lacks."""
    tasks = read_tasks(project)
    if isinstance(named := tasks.get(name.lower()), InputError):
        raise named
    wanted = named.target.name if named and full_name(name) not in project.tables else full_name(name)
    short = [table for table in project.tables if table.endswith(f".{name.lower()}")]
    if not named and wanted not in project.tables and len(short) == 1:
        wanted = short[0]
    writers = (task for task in (named, *tasks.values()) if isinstance(task, Task))
    task = next((task for task in writers if task.target.name == wanted), None)
    try:
        return TableRange(project, project.tables.get(wanted) or describe(wanted), fetch, task)
    except MissingError:
        hint = get_close_matches(name.lower(), [*map(short_name, project.tables), *tasks], 1)
        guess = "".join(f" Did you mean {each}?" for each in hint)
        raise InputError(f"{project.connection_name} has no table or task '{name}'.{guess}") from None


def stored_table_range(project: Project, engine: Engine, name: str) -> TableRange:
    def describe(wanted: str) -> Table:
        try:
            return describe_table(project, engine, wanted)
        except MissingError:
            known = {*project.tables, *project.views}
            with suppress(MissingError):
                known.update(engine.tables_in(wanted.partition(".")[0]))
            close = get_close_matches(short_name(wanted), list(map(short_name, known)), n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"{project.connection_name} has no table '{name}'.{hint}") from None

    return find_table_range(
        project, name.strip(), lambda query: engine.query(project.resolve(query)), describe
    )


def describe_table(project: Project, engine: Engine, name: str) -> Table:
    """A table or a view that tables/ lacks."""
    if view := project.views.get(name):
        listed = (column_of(column, parse_type(kind), comment) for column, kind, comment in view.columns)
        return Table(name, tuple(listed), comment=view.comment)
    table = engine.describe(name)
    columns = (replace(column, type=supported_type(column.type)) for column in table.columns)
    # So that whoever has no engine knows them too.
    marked = {SENSITIVE: ",".join(hidden)} if (hidden := sensitive_in(project, table, engine=engine)) else {}
    return replace(table, columns=tuple(columns), properties={**table.properties, **marked})


def supported_type(kind: pa.DataType) -> pa.DataType:
    """Text for one that no table of Hive's has, such as a view's interval."""
    try:
        sql_type(kind)
    except StopIteration:
        return pa.string()
    return kind
