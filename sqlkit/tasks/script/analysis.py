"""Find from a script's text what it reads and writes, and whether one date builds on another.

The script is parsed once, with a number in the place of each date. A number is valid wherever a date can
stand: in quotes, bare, or in the name of a temporary table.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import cast

from sqlglot import exp

from sqlkit.errors import InputError, RefusedError
from sqlkit.sql import build
from sqlkit.sql.analysis.partition_dependencies import (
    ANY_PARTITION,
    conditions_on,
    dependency_condition,
    derived_column,
    filters_by_date,
    is_derived,
)
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.hive_settings import require_supported
from sqlkit.sql.tables import Table, full_name, short_name
from sqlkit.tasks.script.source import ScriptFile

_MARKER_BASE = 7_391_846_500
_MARKER = re.compile(f"{_MARKER_BASE // 100}[0-9]{{2}}")
MAX_DATES = 90
_RUNNABLE = (s.Insert, s.CreateTable, s.Drop, s.Truncate, s.DropPartitions, s.AddPartitions, s.CreateDatabase)

Prefix = tuple[str, ...]
"""The values of a table's first partition columns. With none, it covers the whole table."""


@dataclass
class TableUse:
    """What a script does to one lasting table."""

    place: tuple[str, int]
    written: list[Prefix] = field(default_factory=list)
    """The static values of each INSERT."""
    removed: list[Prefix] = field(default_factory=list)
    removals: list[s.PartitionSpec] = field(default_factory=list)
    """The partitions that it drops or truncates. An empty one means all."""
    read: list[dict[int, str]] = field(default_factory=list)
    """For each read of other dates' rows, the partition values that it fixes, by position."""
    cleared: list[Prefix] = field(default_factory=list)
    """The parts that hold nothing of other dates, at the statement that is being analysed."""
    is_state: bool = False
    """A date reads, or adds to, what other dates have written there."""


class ScriptAnalysis:
    """The tables and the dependencies of one script file. `analyse` makes it."""

    def __init__(
        self, file: ScriptFile, date_names: Sequence[str], partition_by: Mapping[str, Sequence[str]]
    ) -> None:
        """`date_names` starts with the business date. `partition_by` has the named tables of tables/."""
        self.file, self._partition_by = file, partition_by
        self._names = {str(_MARKER_BASE + number): name for number, name in enumerate(date_names)}
        self._business_date = str(_MARKER_BASE)
        self.statements = file.parse({name: marker for marker, name in self._names.items()})
        self.scratch = s.scratch_tables(statement for _, statement in self.statements)
        self.targets: dict[str, TableUse] = {}
        self.queries: list[exp.Query] = []
        self._read: dict[str, list[dict[int, str]]] = {}
        for source, statement in self.statements:
            with source.locate_errors():
                self._add(statement, (source.file, source.line))
        for name, use in self.targets.items():
            # A table that is read before its first write has not been cleared.
            use.read = self._read.get(name, [])
            use.is_state |= bool(use.read)
        read = {full_name(table) for query in self.queries for table in table_references(query)}
        self.tables_read = read - self.scratch

    def dependency(
        self, table: str, column: str, definition: Table | None, expand: Callable[[exp.Query], exp.Query]
    ) -> exp.Expr | None:
        """Return the condition under which a date reads a partition. A derived date is a column in it."""
        queries = self._readers_of(table, expand)
        conditions = [
            dependency_condition(self._with_variables(query), table, column, definition) for query in queries
        ]
        if not all(conditions):
            return None
        parts = (p for c in conditions if c for p in (c.flatten() if isinstance(c, exp.Or) else [c]))
        with_columns = [
            part.transform(lambda node: build.column(node.name) if is_derived(node) else node)
            for part in parts
        ]
        return exp.or_(*dict.fromkeys(with_columns)) if with_columns else exp.false()

    def reads_by_date(self, table: str, expand: Callable[[exp.Query], exp.Query]) -> bool:
        return all(filters_by_date(self._with_variables(q), table) for q in self._readers_of(table, expand))

    def render(self, text: str, dates: Mapping[str, str]) -> str:
        """Return a value of the analysed statements as it is for one date."""
        return _MARKER.sub(lambda m: dates[self._names[m[0]]] if m[0] in self._names else m[0], text)

    def dates_in(self, prefix: Prefix) -> set[str]:
        return {self._names[m] for value in prefix for m in _MARKER.findall(value) if m in self._names}

    def constants_in(self, prefix: Prefix) -> dict[int, str]:
        """Return the values that are the same on every date, by position."""
        return {place: value for place, value in enumerate(prefix) if not self.dates_in((value,))}

    def reads_other_partitions(self, table: str) -> bool:
        """Return whether it may read partitions of a target that it never writes."""
        use = self.targets[table]
        own = [self.constants_in(prefix).items() for prefix in (*use.written, *use.removed)]
        return not all(any(constants <= fixed.items() for constants in own) for fixed in use.read)

    def _readers_of(self, table: str, expand: Callable[[exp.Query], exp.Query]) -> list[exp.Query]:
        queries = map(expand, self.queries)
        return [query for query in queries if table in map(full_name, table_references(query))]

    def _add(self, statement: s.Statement, place: tuple[str, int]) -> None:
        _require_runnable(statement)
        if not statement.writes:
            return
        if query := statement.select_query:
            self.queries.append(query)
            for reference in table_references(query):
                self._add_read(reference)
        name = statement.target
        if not name or name in self.scratch or isinstance(statement, s.AddPartitions):
            return
        if isinstance(statement, s.CreateTable) and statement.query is None:
            return
        if isinstance(statement, s.Drop) and not self._is_created(name):
            if statement.if_exists and name not in self._partition_by:
                return
            raise InputError(
                f"it drops '{short_name(name)}' for good. A task may only replace a table's rows."
            )
        self._add_write(statement, name, self.targets.setdefault(name, TableUse(place)))

    def _add_write(self, statement: s.Statement, name: str, use: TableUse) -> None:
        if isinstance(statement, s.Insert):
            use.written.append(prefix := self._prefix(name, statement.spec))
            is_static = all(term.value is not None for term in statement.spec)
            if statement.overwrite:
                use.cleared += [prefix] * is_static
            elif not any(prefix[: len(part)] == part for part in use.cleared):
                # To add to the date's own partition is not to add to what another date wrote.
                use.is_state |= not any(self._business_date in value for value in prefix)
        elif isinstance(statement, s.DropPartitions | s.Truncate):
            for spec in statement.specs if isinstance(statement, s.DropPartitions) else [statement.spec]:
                use.removals.append(spec)
                use.removed.append(prefix := self._prefix(name, spec))
                use.cleared += [prefix] * (len(prefix) == len(spec))
        else:
            if isinstance(statement, s.CreateTable) and statement.if_not_exists and () not in use.cleared:
                raise InputError(
                    "with IF NOT EXISTS, only the first run would fill this table. DROP it first."
                )
            (use.written if isinstance(statement, s.CreateTable) else use.removed).append(())
            use.removals.append([])
            use.cleared.append(())

    def _prefix(self, table: str, spec: s.PartitionSpec) -> Prefix:
        fixed = {term.column: term.value for term in spec if term.value is not None and term.operator == "="}
        return tuple(fixed[name] for name in takewhile(fixed.__contains__, self._partition_by.get(table, ())))

    def _is_created(self, name: str) -> bool:
        return any(isinstance(each, s.CreateTable) and each.target == name for _, each in self.statements)

    def _add_read(self, reference: exp.Table) -> None:
        """Record a reference to a table, unless it reads only what the same date has written."""
        name, select = full_name(reference), reference.parent_select
        columns, fixed = list(self._partition_by.get(name, ())), {}
        for condition in conditions_on(select, reference) if select else ():
            column, value = condition.this, condition.args.get("expression")
            if (
                isinstance(condition, exp.EQ)
                and isinstance(column, exp.Column)
                and isinstance(value, exp.Literal)
                and column.table.lower() in ("", reference.alias_or_name.lower())
                and column.name.lower() in columns
            ):
                fixed[columns.index(column.name.lower())] = value.name
        cleared = self.targets[name].cleared if name in self.targets else []
        if not any(dict(enumerate(prefix)).items() <= fixed.items() for prefix in cleared):
            self._read.setdefault(name, []).append(fixed)

    def _with_variables(self, query: exp.Query) -> exp.Query:
        """Put ANY_PARTITION in the place of the business date, and a variable in that of a derived one."""

        def piece(text: str) -> exp.Expr:
            if text == self._business_date:
                return build.literal(ANY_PARTITION)
            return (
                exp.Var(this=derived_column(self._names[text]))
                if text in self._names
                else build.literal(text)
            )

        def substitute(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Literal) or not self.dates_in((node.this,)):
                return node
            pieces = [piece(text) for text in re.split(f"({_MARKER.pattern})", node.this) if text]
            text = build.call("concat", *pieces) if len(pieces) > 1 else pieces[0]
            return text if node.is_string else exp.cast(text, exp.DType.BIGINT)

        return cast(exp.Query, query.transform(substitute))


@lru_cache(maxsize=1024)
def analyse(
    file: ScriptFile, date_names: tuple[str, ...], partition_by: tuple[tuple[str, tuple[str, ...]], ...]
) -> ScriptAnalysis:
    """Cached, because a page reads every task each time that it is drawn."""
    return ScriptAnalysis(file, date_names, dict(partition_by))


def _require_runnable(statement: s.Statement) -> None:
    if isinstance(statement, s.Set):
        try:
            require_supported(statement)
        except RefusedError as error:
            # An error in a task's files must be an InputError, or it would hide the other tasks.
            raise InputError(error.message) from error
    has_location = isinstance(statement, s.AddPartitions) and any(place for _, place in statement.partitions)
    if has_location or isinstance(statement, s.LoadData | s.RepairTable):
        raise InputError(
            "a task moves no files. Leave this to the job that delivers them, or use `sqlkit load`."
        )
    if isinstance(statement, s.CreateView) or (isinstance(statement, s.Drop) and statement.view):
        raise InputError("a script task makes no view. Give the view a task of its own, of kind view.")
    if statement.writes and not isinstance(statement, _RUNNABLE):
        raise InputError(
            "a script task does not alter or drop what lasts, since a rerun would do that again. "
            "Change tables/ instead."
        )
