"""Find the columns under which a table holds the same amounts several times, so that none is added twice."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.sql.analysis.column_flow import ColumnRef
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task
from sqlkit.tasks.column_lineage import ColumnLineage
from sqlkit.tasks.rollup.config import RollupConfig


@dataclass(frozen=True)
class Grouping:
    """The groups of a rollup, or of a table that keeps them. Each group has every amount once."""

    column: str
    ids: Mapping[str, Sequence[str]]
    """The id columns of each group, from the top level down."""
    names: Mapping[str, str]
    """The column that names the members of each id column."""

    def group_for(self, where: Mapping[str, str | None]) -> str | None:
        """Return the group in `where`, or else the smallest one that has its members."""
        wanted = {name for ids in self.ids.values() for name in ids if name in where}
        groups = [group for group, ids in self.ids.items() if wanted <= set(ids)]
        chosen = where.get(self.column)
        return chosen if chosen in groups else min(groups, key=lambda g: len(self.ids[g]), default=None)

    def is_below(self, columns: Collection[str], others: Collection[str]) -> bool:
        """Return whether `columns` name the members of a level that has `others` above it."""
        return any(ids[-1] in columns and set(others) <= set(ids[:-1]) for ids in self.ids.values() if ids)

    def member_columns(self, group: str) -> Sequence[str]:
        """Return the ids that name a member. A store needs no city beside it, but a brand in a city does."""
        ids = self.ids[group]
        return (
            ids
            if any(other[-1:] == ids[-1:] and len(other) < len(ids) for other in self.ids.values())
            else ids[-1:]
        )


def find_grouping(lineage: ColumnLineage, table: Table) -> Grouping | None:
    for column, origin, task in _label_columns(lineage, table):
        if isinstance(task, RollupConfig) and origin.column == task.group_column.lower():
            levels = [level for level in task.levels.values() if table.find(level.id)]
            ids = {
                group: [table.column(level.id).name for level in its_levels]
                for group, its_levels in task.groups.items()
                if all(level in levels for level in its_levels)
            }
            named = (level for level in levels if level.name and table.find(level.name))
            return Grouping(column, ids, {table.column(level.id).name: str(level.name) for level in named})
    return None


def find_time_grain(lineage: ColumnLineage, table: Table) -> str | None:
    """Return the column that tells days from weeks: a constant in SELECTs that read different days."""
    for column, origin, task in _label_columns(lineage, table):
        if not (task.select and task.period):
            continue
        if len({label.name for _, label in labelled_selects(task.select.query, origin.column)}) < 2:
            continue
        for source in (source for source in task.read_tables if source.partition_by):
            if isinstance(task.partition_dependency(source.name, source.partition_by[0], {}), exp.Or):
                return column
    return None


def labelled_selects(query: exp.Query, column: str) -> Iterator[tuple[exp.Select, exp.Literal]]:
    """Yield each side of a UNION that gives `column` a constant, with that constant."""
    for select in (select for select in query.find_all(exp.Select) if isinstance(select.parent, exp.Union)):
        for output in select.expressions:
            if output.alias.lower() == column.lower() and isinstance(output.this, exp.Literal):
                yield select, output.this


def _label_columns(lineage: ColumnLineage, table: Table) -> Iterator[tuple[str, ColumnRef, Task]]:
    """Yield each column whose values a task makes up, with the column in which it does so, and that task."""
    for name in table.names:
        column, seen = ColumnRef(table.name, name.lower()), set[ColumnRef]()
        while column not in seen:
            seen.add(column)
            edges = lineage.edges(column)
            if not (values := [edge for edge in edges if edge.link.is_value]):
                if task := lineage.tasks.get(lineage.task_writing(column) or ""):
                    yield name, column, task
            elif len(values) == 1 and values[0].link.is_copy:
                column = values[0].source
