"""The lineage of columns across a workspace's tasks, views and mappings. It needs no engine."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.sql import build
from sqlkit.sql.analysis.column_flow import ANY, ColumnRef, Flow, Link, QueryFlow, trace_query
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.files.sql_file import parse_sql_file
from sqlkit.sql.parsing.user_sql import is_native
from sqlkit.sql.rewriting.mapping import TableMapping
from sqlkit.sql.tables import full_name, short_name
from sqlkit.tasks import Task, read_tasks
from sqlkit.tasks.hooks import Write

# The pseudo-column of a temporary table that holds the conditions on its rows.
_ROWS = ""


@dataclass(frozen=True)
class Edge:
    """One step of the lineage: `target` is made from `source`."""

    source: ColumnRef
    target: ColumnRef
    task: str | None
    """None for a mapping, and for a view that a script created."""
    link: Link


@dataclass(frozen=True)
class ReachedColumn:
    table: str
    column: str
    task: str | None
    """The task that writes it."""
    use: Literal["value", "condition"]
    """It is `value` if the value flows at every step of some path."""
    distance: int
    edge: Edge
    """The step by which it was reached."""

    def to_dict(self) -> dict[str, str | None]:
        return {"table": self.table, "column": self.column, "task": self.task, "use": self.use}


@dataclass
class Trace:
    """The lineage of one task, view or mapping."""

    edges: list[Edge] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The columns that it fills, by table."""
    tables_read: set[str] = field(default_factory=set)
    revealed: list[tuple[str, set[str]]] = field(default_factory=list)
    """Each column that it fills, with the names of those whose values can be read from it."""
    joins: list[tuple[ColumnRef, ColumnRef]] = field(default_factory=list)
    constants: dict[str, dict[ColumnRef, str]] = field(default_factory=dict)
    """For each table that one statement fills, the values that all its source rows must have."""
    is_exact: bool = True
    is_native: bool = False


class ColumnLineage:
    """Says where a column comes from and what it feeds. `sqlkit lineage`, masking and `explain` use it.

    A task is traced when a question first reaches it. Pass `tasks` to see the lineage of other tasks than the
    saved ones. A mapped table and its columns have the names of tables/.
    """

    def __init__(self, project: Project, tasks: Sequence[Task] | None = None) -> None:
        by_name = read_tasks(project) if tasks is None else {task.name: task for task in tasks}
        self.project = project
        self.tasks = {name: task for name, task in by_name.items() if isinstance(task, Task)}
        self._broken = sorted(by_name.keys() - self.tasks.keys())
        self._traces: dict[tuple[str, str], Trace] = {}
        self._edges: dict[tuple[str, bool], dict[str, list[Edge]]] = {}

    def upstream(self, table: str, column: str) -> list[ReachedColumn]:
        """Return the columns that a column comes from: values before conditions, and the nearest first."""
        return self._reach(self.find(table, column), downstream=False)

    def downstream(self, table: str, column: str) -> list[ReachedColumn]:
        """Return the columns that a column feeds, in the same order."""
        return self._reach(self.find(table, column), downstream=True)

    def reach(self, name: str, downstream: bool) -> list[ReachedColumn]:
        """Return `upstream` or `downstream` of a column that is given as TABLE.COLUMN."""
        table, _, column = name.strip().rpartition(".")
        if not (table and column):
            raise InputError(f"Write the column as TABLE.COLUMN, not '{name}'.")
        return self._reach(self.find(table, column), downstream)

    @property
    def notes(self) -> list[str]:
        """What the answers so far may lack."""
        notes = [f"The task {name} has an error, so it is left out." for name in self._broken]
        for (kind, name), trace in self._traces.items():
            if not trace.is_exact:
                unknown = sorted(short_name(t) for t in trace.tables_read if self.columns(t) is None)
                cause = f"tables/ does not define {', '.join(unknown)}" if unknown else "a name is not known"
                notes.append(f"The lineage of the {kind} {short_name(name)} is approximate: {cause}.")
        return notes

    def find_table(self, name: str) -> str:
        """Return the full name of a table that a user gives by its name, its bare name or its task's."""
        known = {*self.project.tables, *self._writers, *self._readers}
        table = self._canonical(ColumnRef(full_name(name), ANY)).table
        if table in known:
            return table
        if task := self.tasks.get(name.lower()):
            return task.target.name
        if len(matches := [table for table in known if table.endswith(f".{name.lower()}")]) == 1:
            return matches[0]
        if name.lower() in self._broken and isinstance(
            error := read_tasks(self.project)[name.lower()], InputError
        ):
            raise error
        raise unknown_name("table", name, map(short_name, known))

    def find(self, table: str, column: str) -> ColumnRef:
        found = ColumnRef(self.find_table(table), column.lower())
        if (columns := self.columns(found.table)) is None:
            return found
        if mapping := self._mappings.get(self.project.stored_name(found.table)):
            columns = [*columns, *mapping.extra]
            found = found if found.column in columns else self._ours(mapping, found.column)
        if found.column not in columns:
            raise unknown_name(f"column of {short_name(found.table)} named", column, columns)
        return found

    def columns(self, table: str) -> list[str] | None:
        """Return a table's columns in lower case, or None if only the warehouse knows them."""
        if defined := self.project.tables.get(table):
            return [name.lower() for name in defined.names]
        if mapping := self._mappings.get(table):
            return _stored_columns(mapping)
        for key in self._writers.get(table, ()):
            if key[0] == "task":
                for written in (t for t in self.tasks[key[1]].written_tables if t.name == table):
                    return [name.lower() for name in written.names]
            if (names := self._trace(key).columns.get(table)) and ANY not in names:
                return names
        return None

    def columns_used(self, table: str) -> list[str]:
        """Return the columns that tasks and views name, for a table whose `columns` are not known."""
        traces = map(self._trace, (*self._writers.get(table, ()), *self._readers.get(table, ())))
        ends = (end for trace in traces for edge in trace.edges for end in (edge.source, edge.target))
        return sorted({end.column for end in ends if end.table == table} - {ANY})

    def edges(self, column: ColumnRef, downstream: bool = False) -> list[Edge]:
        """Return the steps that lead into a column, or out of it."""
        if (column.table, downstream) not in self._edges:
            by_column: dict[str, list[Edge]] = {}
            for key in (self._readers if downstream else self._writers).get(column.table, ()):
                for edge in self._trace(key).edges:
                    if (near := edge.source if downstream else edge.target).table == column.table:
                        by_column.setdefault(near.column, []).append(edge)
            self._edges[column.table, downstream] = by_column
        by_column = self._edges[column.table, downstream]
        named = by_column.get(column.column, [])
        if column.column == ANY or (named and not downstream):
            return named
        return [*named, *(_for_column(edge, column.column) for edge in by_column.get(ANY, ()))]

    def trace(self, task: Task) -> Trace:
        return self._trace(("task", task.name))

    def _reach(self, start: ColumnRef, downstream: bool) -> list[ReachedColumn]:
        reached: dict[ColumnRef, ReachedColumn] = {}
        for use in ("value", "condition"):
            pending = deque([(start, 0), *((ref, found.distance) for ref, found in reached.items())])
            while pending:
                near, distance = pending.popleft()
                for edge in self.edges(near, downstream):
                    far = edge.target if downstream else edge.source
                    if far != start and far not in reached and (edge.link.is_value or use == "condition"):
                        task = edge.task if downstream else self.task_writing(far)
                        reached[far] = ReachedColumn(
                            far.table, self._spelling(far), task, use, distance + 1, edge
                        )
                        pending.append((far, distance + 1))
        return sorted(reached.values(), key=lambda found: (found.use != "value", found.distance, found.table))

    def task_writing(self, column: ColumnRef) -> str | None:
        names = [name for kind, name in self._writers.get(column.table, ()) if kind == "task"]
        return next((edge.task for edge in self.edges(column) if edge.task), next(iter(names), None))

    def _spelling(self, column: ColumnRef) -> str:
        table = self.project.tables.get(column.table)
        return found.name if table and (found := table.find(column.column)) else column.column

    # Which tasks, views and mappings touch each table

    @cached_property
    def _mappings(self) -> dict[str, TableMapping]:
        """The mappings, by the stored table's name."""
        mappings = (self.project.mapping(self.project.tables[name]) for name in self.project.mapped)
        return {mapping.stored.name: mapping for mapping in mappings}

    @cached_property
    def _writers(self) -> dict[str, list[tuple[str, str]]]:
        return self._by_table(lambda task: task.written_names, lambda view: [view])

    @cached_property
    def _readers(self) -> dict[str, list[tuple[str, str]]]:
        def read_by_task(task: Task) -> set[str]:
            writes = self._writes("task", task.name)
            queries = (write.query for write in writes if write.query and not write.outside)
            scratch = {write.table for write in writes if write.is_scratch}
            return set[str]().union(*map(table_names, queries)) - (scratch - self.project.tables.keys())

        return self._by_table(
            read_by_task, lambda view: parse_sql_file(self.project.views[view].sql, view).tables
        )

    def _by_table(
        self, of_task: Callable[[Task], Iterable[str]], of_view: Callable[[str], Iterable[str]]
    ) -> dict[str, list[tuple[str, str]]]:
        touched = {("task", name): of_task(task) for name, task in self.tasks.items()}
        touched |= {("view", name): of_view(name) for name in self.project.views}
        touched |= {("mapping", m.table.name): [m.table.name] for m in self._mappings.values() if m.fills}
        keys: dict[str, list[tuple[str, str]]] = {}
        for key, tables in touched.items():
            for table in {self._canonical(ColumnRef(name, ANY)).table for name in tables}:
                keys.setdefault(table, []).append(key)
        return keys

    def _canonical(self, column: ColumnRef, is_stored: bool = False) -> ColumnRef:
        mapping = self._mappings.get(column.table)
        is_stored |= column.table not in self.project.tables
        return self._ours(mapping, column.column) if mapping and is_stored else column

    def _ours(self, mapping: TableMapping, stored_column: str) -> ColumnRef:
        names = {stored.lower(): ours.lower() for stored, ours in mapping.our_names.items()}
        return ColumnRef(mapping.table.name, names.get(stored_column, stored_column))

    # Tracing

    def _trace(self, key: tuple[str, str]) -> Trace:
        if key not in self._traces:
            # Set first, since views may read each other in a cycle.
            trace = self._traces[key] = Trace()
            scratch: dict[str, dict[str, Flow]] = {}
            for write in self._writes(*key):
                self._add_write(trace, write, scratch, key)
        return self._traces[key]

    def _writes(self, kind: str, name: str) -> Sequence[Write]:
        if kind == "task":
            return [
                write for version in reversed(self.tasks[name].versions) for write in version.column_writes
            ]
        if kind == "view":
            view = self.project.views[name]
            return [Write(name, parse_sql_file(view.sql, name).query, [c[0] for c in view.columns], True)]
        fills = self.project.mapping(self.project.tables[name]).fills
        return [Write(name, build.select(map(build.named, fills.values(), fills), name))]

    def _add_write(
        self, trace: Trace, write: Write, scratch: dict[str, dict[str, Flow]], key: tuple[str, str]
    ) -> None:
        if write.query is None:
            scratch.pop(write.table, None)
            if write.columns is not None:
                scratch[write.table] = {name.lower(): Flow() for name in (*write.columns, _ROWS)}
            return
        # A view that a script created reads the stored tables.
        is_stored, known = key[0] == "view", dict[str, list[str]]()
        for table in table_names(write.query):
            if table in scratch:
                names = None if ANY in scratch[table] else [name for name in scratch[table] if name != _ROWS]
            elif is_stored and table in self._mappings:
                names = _stored_columns(self._mappings[table])
            else:
                names = None if write.outside else self.columns(table)
            known |= {table: names} if names else {}
        query = trace_query(write.query, known)
        outputs = dict(_filled_columns(write, query))
        trace.is_exact &= bool(write.outside) or (query.is_exact and _fills_all(write, query))
        trace.is_native |= any(map(is_native, write.query.find_all(type(write.query))))
        trace.tables_read |= set() if write.outside else query.tables - scratch.keys()
        trace.revealed += [(name, flow.revealed) for name, flow in outputs.items()]
        _add_equalities(trace, write, write.query, query)
        rows = Flow.of([query.conditions, *(scratch[t][_ROWS] for t in query.tables & scratch.keys())])
        for chooser in filter(None, (query.by_name(name.lower()) for name in write.conditions)):
            rows.add(chooser, is_value=False)
        flows = {name: _through(Flow.of([flow, rows]), scratch) for name, flow in outputs.items()}
        if write.is_scratch:
            kept = scratch.setdefault(write.table, {})
            for name, flow in {**flows, _ROWS: _through(rows, scratch)}.items():
                kept[name] = Flow.of([kept.get(name, Flow()), flow])
            return
        trace.columns.setdefault(write.table, list(flows))
        for name, flow in flows.items():
            target = self._canonical(ColumnRef(write.table, name))
            for source, link in flow.sources.items():
                source = source._replace(table=write.outside or source.table)
                task = key[1] if key[0] == "task" else None
                trace.edges.append(Edge(self._canonical(source, is_stored), target, task, link))


def _add_equalities(trace: Trace, write: Write, tree: exp.Query, query: QueryFlow) -> None:
    uses = Counter(map(full_name, table_references(tree)))
    # What a CTE or a table that is read twice must have on one use says nothing about the other.
    is_simple = write.table not in trace.constants and not tree.find(exp.SetOperation)
    trace.constants[write.table] = {
        column: value
        for column, value in query.equalities
        if is_simple and isinstance(value, str) and uses[column.table] == 1 and "${" not in value
    }
    trace.joins += [(left, right) for left, right in query.equalities if isinstance(right, ColumnRef)]


def _stored_columns(mapping: TableMapping) -> list[str]:
    return [*map(str.lower, mapping.stored.names), *mapping.extra]


def _filled_columns(write: Write, query: QueryFlow) -> Iterator[tuple[str, Flow]]:
    names = (
        [name for name, _ in query.outputs] if write.columns is None else [c.lower() for c in write.columns]
    )
    if write.by_position and write.columns is not None:
        yield from zip(names, query.by_position(len(names)), strict=True)
    else:
        yield from ((name, query.by_name(name) or Flow()) for name in names)


def _fills_all(write: Write, query: QueryFlow) -> bool:
    return not write.by_position or (write.columns is not None and len(write.columns) == len(query.outputs))


def _through(flow: Flow, scratch: dict[str, dict[str, Flow]]) -> Flow:
    """Replace the columns of temporary tables by their own sources."""
    result = Flow()
    for source, link in flow.sources.items():
        if (columns := scratch.get(source.table)) is None:
            result.add(Flow({source: link}))
        else:
            inner = columns.get(source.column) or Flow.of(columns.values())
            result.add(inner, link.is_value, steps=link.steps)
    return result


def _for_column(edge: Edge, name: str) -> Edge:
    """A * that passes from table to table keeps each column's name."""
    if edge.source.column != edge.target.column:
        return edge
    return replace(edge, source=edge.source._replace(column=name), target=edge.target._replace(column=name))
