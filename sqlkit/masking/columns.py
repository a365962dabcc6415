"""Find the sensitive columns: those that a table marks, and those that tasks and views derive from them.

Marks follow the column lineage of tasks. Where that is not exact, and in SQL that is not a task's, they
follow names. Both err on the safe side: a column that may hold a sensitive value is marked.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import pyarrow as pa
from msgspec.structs import replace
from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from sqlkit.checks.check import CheckResult, format_message
from sqlkit.checks.declared import read_declared_checks
from sqlkit.engines import Engine, MissingError
from sqlkit.errors import InputError
from sqlkit.masking import mask_columns
from sqlkit.project import Project
from sqlkit.project.redaction import EVERY_COLUMN, MASK, redacting
from sqlkit.project.sensitive_columns import SourceColumn, read_copied_columns, record_copied_columns
from sqlkit.sql.analysis.column_flow import ANY, hides_values, is_call, trace_query
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.parse import parse_query
from sqlkit.sql.tables import Table, full_name, sensitive_columns
from sqlkit.tasks import Task, read_tasks, targets_of_broken_task
from sqlkit.tasks.column_lineage import ColumnLineage

Flows = Sequence[tuple[str, set[str]]]
"""Names of columns, each with the names of those whose values can appear in it."""

_TARGETS = re.compile(r"""\b(?:target|copy_to)\s*=\s*["']?([\w.]+)""")
# Hive's default names for the columns of explode() and the other table-generating functions.
_GENERATED_NAMES = (
    "col",
    "key",
    "val",
    "value",
    *(f"{start}{n}" for start in ("c", "col") for n in range(20)),
)
_GENERATORS = ("explode", "posexplode", "inline", "stack", "json_tuple", "parse_url_tuple")


def sensitive_in(
    project: Project, table: Table, view: exp.Expr | None = None, engine: Engine | None = None
) -> list[str]:
    """Return the sensitive columns of a table, given as tables/ defines it or as it is stored.

    `view` is the query that produces the table, if no task does.
    """
    marks = SensitiveMarks(project, engine)
    names = marks.in_table(table.name) | {name.lower() for name in sensitive_columns(table)}
    return marked_columns(table.names, names | marks.in_query(view) if view else names)


def marked_columns(columns: Iterable[str], marks: Collection[str]) -> list[str]:
    """Return the columns that `marks` covers.

    A mark inside a name counts too, because DuckDB names a column without an alias after its expression.
    """

    def is_marked(name: str) -> bool:
        return not {EVERY_COLUMN, name, *re.findall(r"\w+", name)}.isdisjoint(marks)

    return [name for name in columns if is_marked(name.lower())]


def mask_rows(project: Project, query: exp.Query, rows: pa.Table) -> pa.Table:
    """Return the result of `query`, with every column masked that derives from a sensitive one."""
    return mask_columns(rows, marked_columns(rows.column_names, SensitiveMarks(project).in_query(query)))


def mask_findings(
    findings: Sequence[CheckResult], project: Project, target: str, queries: Mapping[str, Sequence[exp.Query]]
) -> list[CheckResult]:
    """Mask a run's check results for its record. Their rows are from its target or its tasks' sources."""
    if not any(finding.sample for finding in findings):
        return list(findings)
    marks = SensitiveMarks(project).in_run(target)
    return [
        mask_finding(finding, _propagate(marks, queries.get(finding.check, ()) if finding.sample else ()))
        for finding in findings
    ]


def mask_finding(finding: CheckResult, marks: Collection[str]) -> CheckResult:
    """Return a check result without the values and the totals of the marked columns."""

    def mask_row(row: Mapping[str, object]) -> dict[str, object]:
        return {**row, **{name: MASK for name in marked_columns(row, marks) if row[name] is not None}}

    # The total of one row is its value.
    for name in marked_columns(finding.totals.keys() - {"count"}, marks):
        wording = finding.wording.replace(f"{{{name}}}", MASK)
        totals = {other: total for other, total in finding.totals.items() if other != name}
        finding = replace(finding, wording=wording, totals=totals, message=format_message(wording, totals))
    return replace(finding, sample=list(map(mask_row, finding.sample)))


def remove_sensitive_totals(
    project: Project, connection: str, target: str, totals: Iterable[dict[str, Any]], recorded: Iterable[str]
) -> None:
    """If the user is a viewer, delete the sensitive columns from the totals of a run on `target`.

    The total of a one-row change is that row's value. `recorded` are the columns that were sensitive when
    the run was made.
    """
    if project.role_refusal():
        marks = SensitiveMarks(Project(project.root, connection)).in_table(target)
        marks |= set(map(str.lower, recorded))
        for by_column in totals:
            for name in marked_columns(by_column, marks):
                del by_column[name]


def redacting_run(project: Project, target: str) -> AbstractContextManager[None]:
    """Keep the sensitive values of a run's tables out of its messages."""
    return redacting(lambda: SensitiveMarks(project).in_run(target))


def redacting_metastore(project: Project, engine: Engine, tables: set[str]) -> AbstractContextManager[None]:
    """Also redact the columns that only a cluster's metastore marks, in tables that tables/ lacks.

    They are looked up now, because the engine cannot be queried while it is reporting an error.
    """
    others = tables - {*project.tables, *map(project.stored_name, project.tables)}
    if not (others and engine.capabilities.own_metastore):
        return nullcontext()
    marks = SensitiveMarks(project, engine, tasks=[]).in_tables(others)
    return redacting(lambda: marks)


def sensitive_copies(task: Task) -> dict[str, set[SourceColumn]]:
    """Return the target's columns that a task derives from sensitive ones, each with those source columns."""
    project = task.project
    # Parsing every task would slow each run down. The others recorded their copies when they published.
    needs_no_other_task = task.source_names <= project.tables.keys() and not project.overlays
    marks = SensitiveMarks(project, tasks=[task] if needs_no_other_task else None)
    sources = task.source_names | ({task.target.name} if task.source_database else set())
    sources |= {table.name for table in task.targets if task.by_date}
    outputs = list(dict.fromkeys(name for table in task.targets for name in table.names))
    return marks.source_columns(sources, task, outputs)


def record_sensitive_columns(project: Project, written: Iterable[Table], task: Task | None) -> None:
    """Record which columns of these stored tables are about to get sensitive values.

    They then stay masked, however the SQL and the DDL change later.
    """
    copied = {}
    if task:
        mapping = project.mapping(task.target)
        copied = {
            mapping.stored_name(name).lower(): sources for name, sources in sensitive_copies(task).items()
        }
    for table in written:
        columns = {name: set(sources) for name, sources in copied.items() if table.find(name)}
        for defined in (t for t in project.tables.values() if project.stored_name(t.name) == table.name):
            for name in sensitive_columns(defined):
                stored = project.mapping(defined).stored_name(name).lower()
                columns.setdefault(stored, set()).add((defined.name, name.lower()))
        record_copied_columns(project, table.name, columns)


class SensitiveMarks:
    """Finds the marks of a table, a query or a run: the names of its sensitive columns, in lower case.

    Marks can include `EVERY_COLUMN` and other tables' columns, so test them with `marked_columns`. A mapped
    column is marked under both its names. With an engine, other people's tables and views are inspected too.
    """

    def __init__(
        self, project: Project, engine: Engine | None = None, tasks: Sequence[Task] | None = None
    ) -> None:
        self._project, self._engine = project, engine
        by_name = read_tasks(project) if tasks is None else {task.name: task for task in tasks}
        self._tasks = [task for task in by_name.values() if isinstance(task, Task)]
        self._broken_tasks = [name for name, task in by_name.items() if not isinstance(task, Task)]
        self._declared_marks = {
            name.lower() for table in project.defined.values() for name in sensitive_columns(table)
        }
        targets = (table.name for task in self._tasks for table in task.targets)
        self._workspace_tables = {*project.defined, *map(project.stored_name, project.defined), *targets}
        self._marks_by_table: dict[str, set[str]] = {}
        self._lineage = ColumnLineage(project, self._tasks)

    def in_tables(self, tables: Iterable[str]) -> set[str]:
        return {name for table in tables for name in self.in_table(table)}

    def in_query(self, query: exp.Expr) -> set[str]:
        return self._follow(self.in_tables(table_names(query)), query)

    def source_columns(
        self, tables: Iterable[str], sql: Task | exp.Expr, outputs: Sequence[str]
    ) -> dict[str, set[SourceColumn]]:
        """Return each output that `sql` derives from sensitive columns of `tables`, with those columns."""
        sources: dict[str, set[SourceColumn]] = {}
        for table in tables:
            names, known = self.in_table(table), self._project.tables.get(table)
            for column in (
                map(str.lower, marked_columns(known.names, names)) if known else names - {EVERY_COLUMN}
            ):
                for output in marked_columns(outputs, self._follow({column}, sql)):
                    sources.setdefault(output, set()).add((table, column))
        return sources

    def in_run(self, target: str) -> set[str]:
        """Return the marks of everything that a run on this stored table reads, checks and writes."""
        tasks = [task for task in self._tasks if task.stored_target.name == target]
        queries: list[exp.Expr] = [file.query for task in tasks for file in task.sql_files]
        read = {target}.union(*(task.source_names for task in tasks))
        for task in (task for task in tasks if task.by_date):
            queries += [tree for version in task.versions for tree in version.column_sql]
            read |= task.written_names
        for table in self._project.tables.values():
            if self._project.stored_name(table.name) == target:
                # The run itself reports an error in a check's file.
                with suppress(InputError):
                    queries += (
                        check.file.query for check in read_declared_checks(self._project, table).checks
                    )
        read = read.union(*map(table_names, queries))
        # In a check, these names mean the run's own rows. They are not unknown tables.
        read -= set(map(full_name, ("input_rows", "new_rows", "old_rows")))
        return _propagate(self.in_tables(read), queries)

    def in_table(self, table: str) -> set[str]:
        if table in self._marks_by_table:
            return self._marks_by_table[table]
        # Cached before it is complete, since a task may read its own target.
        names = self._marks_by_table[table] = set[str]()
        project = self._project
        defined = [t for t in project.tables.values() if table in (t.name, project.stored_name(t.name))]
        names |= {name.lower() for definition in defined for name in sensitive_columns(definition)}
        copied = read_copied_columns(project, project.stored_name(table))
        names |= {name for name, sources in copied.items() if any(map(self._is_still_marked, sources))}
        if table not in self._workspace_tables:
            # The source of its rows is unknown, so it may be a copy of any table.
            names |= self._declared_marks
            if self._declared_marks and is_work_table(project, table) and table not in project.temporary:
                names.add(EVERY_COLUMN)
        if view := project.views.get(table):
            names |= self.in_query(parse_query(view.sql, table))
        elif self._engine and not defined and table not in self._workspace_tables:
            names |= self._in_engine(self._engine, table)
        for task in self._tasks:
            if any(table == target.name for target in (*task.targets, *task.stored_targets)):
                read = task.source_names.union(target.name for target in task.targets if task.by_date)
                names |= self._follow(names | self.in_tables(read), task)
            elif table in (*task.copies, *(kept.name for kept in task.written_tables)):
                names |= self.in_table(task.target.name)
        for broken in self._broken_tasks:
            text = self._task_text(broken)
            written = {*map(full_name, _TARGETS.findall(text)), *targets_of_broken_task(project, broken)}
            if written & {table, *(definition.name for definition in defined)}:
                names |= self._in_unparsed(text)
        for definition in defined:
            mapping = project.mapping(definition)
            names |= _propagate(names, [exp.alias_(value, name) for name, value in mapping.fills.items()])
            for ours in definition.names:
                if names & (both := {ours.lower(), mapping.stored_name(ours).lower()}):
                    names |= both
        return names

    def _follow(self, names: set[str], sql: Task | exp.Expr) -> set[str]:
        """Return `names`, and the columns that a task or a query derives from them.

        A column stays marked under its source's name, whatever fills it now: older rows may be copies.
        """
        if not names:
            return set()
        return _closure(names, self._task_flows(sql) if isinstance(sql, Task) else self._query_flows(sql))

    def _task_flows(self, task: Task) -> Flows:
        if self._lineage.tasks.get(task.name) is task:
            trace = self._lineage.trace(task)
        else:
            trace = ColumnLineage(task.project, [*self._tasks, task]).trace(task)
        flows = _as_marks(trace.revealed)
        # Only the engine knows what it calls a view's unnamed columns, and what its own dialect means.
        is_sure = trace.is_exact and trace.edges and not (task.is_view or trace.is_native)
        if is_sure and trace.tables_read <= task.source_names | task.written_names:
            return flows
        trees = (tree for version in task.versions for tree in version.column_sql)
        return [*flows, *(flow for tree in trees for flow in _flows(tree))]

    def _query_flows(self, query: exp.Expr) -> Flows:
        flows = list(_flows(query))
        # Names alone do not show how a UNION pairs the columns of two stars.
        unions = (u for u in query.find_all(exp.SetOperation) if u.left.is_star and u.right.is_star)
        if isinstance(query, exp.Query) and next(unions, None):
            known = {name: columns for name in table_names(query) if (columns := self._lineage.columns(name))}
            outputs = trace_query(query, known).outputs
            flows += _as_marks([(name, flow.revealed) for name, flow in outputs])
        return flows

    def _is_still_marked(self, source: SourceColumn) -> bool:
        """Return whether a column's copies are sensitive. Unmarking it frees them; dropping it does not."""
        table, column = source
        known = self._project.tables.get(table)
        return not (known and known.find(column)) or bool(marked_columns([column], self.in_table(table)))

    def _in_engine(self, engine: Engine, table: str) -> set[str]:
        """Return the marks of a table or a view that only the engine knows."""
        try:
            described = engine.describe(table)
        except MissingError:
            return set()
        names = {name.lower() for name in sensitive_columns(described)}
        if not (text := engine.view_text(table)):
            return names
        try:
            # sqlglot cannot always parse the SECURITY clause of Trino's views.
            view = parse_one(re.sub(r"\bSECURITY (DEFINER|INVOKER)\b", "", text, count=1), engine.dialect)
        except SqlglotError:
            return names | self._in_unparsed(text)
        query = view.expression if isinstance(view, exp.Create) else view
        if not isinstance(query, exp.Query):
            return names | self._in_unparsed(text)
        for reference in query.find_all(exp.Table):
            reference.set("catalog", None)
        marks = self.in_query(query)
        # The view may list other names than its SELECT has.
        renamed = (
            () if query.is_star and not view.find(exp.Schema) else _flows_by_position(described.names, query)
        )
        return names | marks | {name for name, used in renamed if _uses_marked(used, marks)}

    def _task_text(self, task: str) -> str:
        paths = self._project.task_folders[task].glob("*.*")
        return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())

    def _in_unparsed(self, text: str) -> set[str]:
        """Return the marks for SQL that cannot be parsed: every column, if it names a sensitive table."""
        words = set(re.findall(r"\w+", text.lower()))
        named = (
            name
            for name in {*self._workspace_tables, *self._project.tables}
            if name.rpartition(".")[2] in words
        )
        return {EVERY_COLUMN} if self.in_tables(named) else set()


def is_work_table(project: Project, table: str) -> bool:
    return table.partition(".")[0] in {
        connection.work_database.lower() for connection in project.connections.values()
    }


def _propagate(names: set[str], trees: Iterable[exp.Expr]) -> set[str]:
    """Return `names`, and every name that these trees give to a value derived from them."""
    return _closure(names, [flow for tree in trees for flow in _flows(tree)] if names else [])


def _as_marks(flows: Flows) -> Flows:
    def mark(name: str) -> str:
        return EVERY_COLUMN if name == ANY else name

    return [(mark(name), set(map(mark, used))) for name, used in flows]


def _closure(names: set[str], flows: Flows) -> set[str]:
    names = set(names)
    while derived := {name for name, used in flows if _uses_marked(used, names)} - names:
        names |= derived
    return names


def _uses_marked(used: set[str], marks: set[str]) -> bool:
    return bool(used and marks and (used & marks or EVERY_COLUMN in used | marks))


def _flows(tree: exp.Expr) -> Iterator[tuple[str, set[str]]]:
    """Yield each name that `tree` defines, with the columns whose values can appear under that name."""
    for alias in tree.find_all(exp.Alias):
        yield alias.alias.lower(), _revealed_columns(alias)
    for aliases in tree.find_all(exp.Aliases):
        yield from ((name.name.lower(), _revealed_columns(aliases.this)) for name in aliases.aliases)
    for table_alias in tree.find_all(exp.TableAlias):
        relation, columns = table_alias.parent, [column.name for column in table_alias.columns]
        if relation and isinstance(relation.this, exp.Query):
            yield from _flows_by_position(columns, relation.this)
        elif relation:
            used = {EVERY_COLUMN} if isinstance(relation, exp.Table) else _revealed_columns(relation)
            generated = _GENERATED_NAMES if isinstance(relation, exp.Lateral) else ()
            yield from ((name.lower(), used) for name in columns or generated)
    for union in tree.find_all(exp.SetOperation):
        if not union.left.is_star:
            yield from _flows_by_position(union.named_selects, union.right)
        elif not union.right.is_star:
            # Which of the left side's columns a value lands in is not known.
            yield EVERY_COLUMN, set[str]().union(*map(_revealed_columns, union.right.selects))
    for select in tree.find_all(exp.Select):
        for number, output in enumerate(select.expressions):
            if not output.is_star and not isinstance(output, exp.Alias | exp.Aliases):
                names = [output.output_name.lower()]
                names += [] if isinstance(output, exp.Column) else [f"_c{number}", f"_col{number}"]
                gives_rows = isinstance(output, exp.UDTF) or is_call(output, *_GENERATORS)
                names += _GENERATED_NAMES if gives_rows else ()
                yield from ((name, _revealed_columns(output)) for name in names if name)


def _flows_by_position(names: Sequence[str], query: exp.Query) -> Iterator[tuple[str, set[str]]]:
    """Pair `names` with a query's outputs by position, as in `_flows`. After a *, any column may be meant."""
    if isinstance(query, exp.SetOperation):
        yield from (*_flows_by_position(names, query.left), *_flows_by_position(names, query.right))
        return
    outputs = query.selects
    for number, name in enumerate(names):
        if not any(output.is_star for output in outputs[: number + 1]):
            yield name.lower(), set[str]().union(*map(_revealed_columns, outputs[number : number + 1]))
        else:
            yield name.lower(), {EVERY_COLUMN}


def _revealed_columns(value: exp.Expr) -> set[str]:
    """Return the columns whose values can appear in `value`. A count, a rank or a condition reveals none."""
    nodes = value.walk(prune=lambda node: hides_values(node) or isinstance(node, exp.Window))
    columns = set()
    for node in nodes:
        if isinstance(node, exp.Column):
            # What looks like a table may be a struct.
            columns |= {part.name.lower() for part in node.parts}
        elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Select):
            columns.add(EVERY_COLUMN)
        elif isinstance(node, exp.Window):
            columns |= _revealed_columns(node.this)
    return columns
