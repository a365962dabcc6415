"""Find a table by any name that a user gives it, and select a range of its partitions."""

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
from sqlkit.sql.slices import PeriodColumns, partition_sort_key
from sqlkit.sql.tables import SENSITIVE, Table, column_of, full_name, short_name
from sqlkit.sql.types import Fetch, parse_type, sql_type
from sqlkit.tasks import Task, read_tasks
from sqlkit.tasks.base import When

_SAMPLED_PARTITIONS = 50


@dataclass(frozen=True)
class TableRange:
    """A table, a range of its first partition column, and a way to query it.

    QA, the diff and the catalog work on one of these. If `first` or `last` is None, that end is open.
    """

    project: Project
    table: Table
    """The table as tables/ defines it, or else as it is stored."""
    fetch: Fetch
    """Runs a query that uses the names in tables/. It masks nothing."""
    task: Task | None = None
    """The task that writes it."""
    first: str | None = None
    last: str | None = None
    dated_by: tuple[str, Period] | None = None
    """For QA of a table without partitions: the column whose days stand in for them, and its format."""
    guessed_period: Period | None = None
    """For QA: the format that the partitions seem to have, if none is declared."""
    grain: tuple[str, str] | None = None
    """For QA of a table that mixes days with weeks or months: a column, and its value in the rows to read."""

    @property
    def partition_column(self) -> str | None:
        if self.dated_by:
            return self.dated_by[0]
        return self.table.partition_by[0] if self.table.partition_by else None

    @cached_property
    def period_columns(self) -> PeriodColumns:
        return PeriodColumns.of(self.table)

    @property
    def period(self) -> Period | None:
        """The format of the partitions, or None if they are not known to be hours, days, months or years."""
        if self.dated_by:
            return self.dated_by[1]
        if not self.partition_column:
            return None
        if self.task and self.task.history:
            return self.table.period or self.task.history.dates
        # A script's business date need not be a partition that it writes.
        return (
            self.table.period
            or (self.task.period_of(self.table) if self.task else None)
            or self.guessed_period
        )

    @property
    def key(self) -> list[str]:
        """The columns that identify a row, if the table's task names them."""
        if self.task and self.task.history:
            return [*self.task.key, self.task.history.start]
        key = self.task.key if self.task and self.task.target.name == self.table.name else ()
        return (
            list(dict.fromkeys([*PeriodColumns.of(self.task.target).names, *key]))
            if self.task and key
            else []
        )

    @cached_property
    def sensitive(self) -> list[str]:
        return sensitive_in(self.project, self.table)

    def masked_rows(self, query: exp.Query) -> pa.Table:
        """Fetch rows to show. Sensitive values are masked, even if renamed or taken from another table."""
        return mask_columns(mask_rows(self.project, query, self.fetch(query)), self.sensitive)

    @property
    def partition_label(self) -> exp.Expr:
        """An expression for a row's partition as text. It is '' in a table without partitions."""
        if not (name := self.partition_column):
            return build.literal("")
        if self.dated_by:
            ends = map(build.literal, (1, len(self.dated_by[1].pattern)))
            return exp.func("substring", build.text(build.column(name)), *ends)
        is_text = pa.types.is_string(self.table.column(name).type) and not self.period_columns.has_hour
        return build.column(name) if is_text else self.period_columns.label

    def between(self, first: When | None, last: When | None) -> "TableRange":
        """Return a copy for this range. Its ends are validated and put into the table's format."""
        if (first, last) != (None, None) and not self.partition_column:
            raise InputError(f"{self.table.short_name} has no partitions, so it takes no range.")
        period = self.period or self._guess_period([str(end) for end in (first, last) if end is not None])
        low, high = (
            None if end is None else period.ends(end)[side] if period else self._normalize_value(end)
            for side, end in enumerate((first, last))
        )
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
        """Whether the partition column holds integers."""
        names = self.period_columns.names
        return len(names) == 1 and pa.types.is_integer(self.table.column(names[0]).type)

    def rank(self, partition: str) -> tuple[float, str]:
        """Return the key by which partitions are sorted."""
        return partition_sort_key(partition, self.numeric)

    def covers(self, partition: str) -> bool:
        position = self.rank(partition)
        return self.rank(self.first or "") <= position and (
            self.last is None or position <= self.rank(self.last)
        )

    def range_condition(self) -> exp.Expr | None:
        value = build.column(str(self.partition_column)) if self.numeric else self.partition_label
        ends = [
            operator(this=value.copy(), expression=build.literal(int(end) if self.numeric else end))
            for operator, end in ((exp.GTE, self.first), (exp.LTE, self.last))
            if end is not None
        ]
        return self._in_grain(*ends)

    def _in_grain(self, *conditions: exp.Expr) -> exp.Expr | None:
        if self.grain:
            conditions = (*conditions, build.column(self.grain[0]).eq(build.literal(self.grain[1])))
        return exp.and_(*conditions) if conditions else None

    def _guess_period(self, ends: list[str]) -> Period | None:
        """If the ends look like dates, guess the table's date format from some of its partitions."""
        if not any(re.match(r"[12][0-9]{3}.", end) for end in ends):
            return None
        labels = self.fetch(
            build.select([self.partition_label], self.table.name).distinct().limit(_SAMPLED_PARTITIONS)
        )[0]
        return guess_period(labels.drop_null().to_pylist())

    def _normalize_value(self, end: When) -> str:
        if not self.numeric:
            return str(end)
        if not re.fullmatch(r"-?[0-9]{1,18}", str(end).strip()):
            raise InputError(f"'{end}' is not a value of {self.partition_column}, which holds whole numbers.")
        return str(int(str(end)))

    def rows(self, partitions: Iterable[str] | None = None) -> exp.Select:
        """Select the rows of the range, or of these partitions."""
        where = self.range_condition()
        if partitions is not None:
            where = self._in_grain(build.is_in(self.partition_label, partitions))
        return build.select(build.columns(self.table.names), self.table.name, where)


def find_table_range(
    project: Project, name: str, fetch: Fetch, describe: Callable[[str], Table]
) -> TableRange:
    """Find a table by its own name or its task's. `describe` is called only if tables/ lacks it."""
    tasks = read_tasks(project)
    if isinstance(named := tasks.get(name.lower()), InputError):
        raise named
    table_name = named.target.name if named and full_name(name) not in project.tables else full_name(name)
    short = [table for table in project.tables if table.endswith(f".{name.lower()}")]
    if not named and table_name not in project.tables and len(short) == 1:
        table_name = short[0]
    writers = (task for task in (named, *tasks.values()) if isinstance(task, Task))
    task = next((task for task in writers if any(t.name == table_name for t in task.targets)), None)
    try:
        return TableRange(project, project.tables.get(table_name) or describe(table_name), fetch, task)
    except MissingError as error:
        hint = get_close_matches(name.lower(), [*map(short_name, project.tables), *tasks], 1)
        guess = "".join(f" Did you mean {each}?" for each in hint)
        raise InputError(f"{project.connection_name} has no table or task '{name}'.{guess}") from error


def stored_table_range(project: Project, engine: Engine, name: str) -> TableRange:
    """Find a table as `find_table_range` does, and describe and query it with `engine`."""

    def describe(table_name: str) -> Table:
        try:
            return describe_table(project, engine, table_name)
        except MissingError as error:
            known = {*project.tables, *project.views}
            with suppress(MissingError):
                known.update(engine.tables_in(table_name.partition(".")[0]))
            close = get_close_matches(short_name(table_name), list(map(short_name, known)), n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"{project.connection_name} has no table '{name}'.{hint}") from error

    return find_table_range(
        project, name.strip(), lambda query: engine.query(project.resolve(query)), describe
    )


def describe_table(project: Project, engine: Engine, name: str) -> Table:
    """Return the definition of a table or a view that tables/ lacks."""
    if view := project.views.get(name):
        view_columns = (
            column_of(column, parse_type(kind), comment) for column, kind, comment in view.columns
        )
        return Table(name, tuple(view_columns), comment=view.comment)
    table = engine.describe(name)
    columns = (replace(column, type=supported_type(column.type)) for column in table.columns)
    # Record the sensitive columns, so that code without an engine can mask them too.
    properties = (
        {SENSITIVE: ",".join(sensitive)} if (sensitive := sensitive_in(project, table, engine=engine)) else {}
    )
    return replace(table, columns=tuple(columns), properties={**table.properties, **properties})


def supported_type(kind: pa.DataType) -> pa.DataType:
    """Return the type, or string if Hive's tables have no such type, as for an interval in a view."""
    try:
        sql_type(kind)
    except StopIteration:
        return pa.string()
    return kind
