"""Which columns are sensitive: those that a table marks, and those that tasks and views make of them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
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
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.parse import parse_expression, parse_query
from sqlkit.sql.tables import Table, full_name, sensitive_columns
from sqlkit.tasks import ExtractTask, RollupTask, Task, read_tasks

_TARGETS = re.compile(r"""\b(?:target|copy_to)\s*=\s*["']?([\w.]+)""")
# What Hive calls the columns of explode() and its kin, unless they are given names.
_GENERATED = ("col", "key", "val", "value", *(f"{start}{n}" for start in ("c", "col") for n in range(20)))
_GENERATORS = ("explode", "posexplode", "inline", "stack", "json_tuple", "parse_url_tuple")


def sensitive_in(
    project: Project, table: Table, view: exp.Expr | None = None, engine: Engine | None = None
) -> list[str]:
    """`table` is as tables/ defines it, or as it is stored. `view` is its SQL, if no task made it."""
    marks = SensitiveMarks(project, engine)
    names = marks.in_table(table.name) | {name.lower() for name in sensitive_columns(table)}
    return marked_columns(table.names, names | marks.in_query(view) if view else names)


def marked_columns(columns: Iterable[str], marks: Collection[str]) -> list[str]:
    """The marked ones. DuckDB calls a column that has no name after its expression."""

    def is_marked(name: str) -> bool:
        return not {EVERY_COLUMN, name, *re.findall(r"\w+", name)}.isdisjoint(marks)

    return [name for name in columns if is_marked(name.lower())]


def mask_rows(project: Project, query: exp.Query, rows: pa.Table) -> pa.Table:
    """The rows of `query`, with whatever it makes of a sensitive column masked."""
    return mask_columns(rows, marked_columns(rows.column_names, SensitiveMarks(project).in_query(query)))


def mask_findings(
    findings: Sequence[CheckResult], project: Project, target: str, queries: Mapping[str, Sequence[exp.Query]]
) -> list[CheckResult]:
    """A run's findings, as they may be recorded. Their rows are of its target, or of what its tasks read."""
    if not any(finding.sample for finding in findings):
        return list(findings)
    hidden = SensitiveMarks(project).in_run(target)
    return [
        mask_finding(each, _spread(hidden, queries.get(each.check, ()) if each.sample else ()))
        for each in findings
    ]


def mask_finding(finding: CheckResult, marks: Collection[str]) -> CheckResult:
    def masked_row(row: Mapping[str, object]) -> dict[str, object]:
        return {**row, **{name: MASK for name in marked_columns(row, marks) if row[name] is not None}}

    # The total of one row is its value.
    for name in marked_columns(finding.totals.keys() - {"count"}, marks):
        wording = finding.wording.replace(f"{{{name}}}", MASK)
        totals = {other: total for other, total in finding.totals.items() if other != name}
        finding = replace(finding, wording=wording, totals=totals, message=format_message(wording, totals))
    return replace(finding, sample=list(map(masked_row, finding.sample)))


def remove_sensitive_totals(
    project: Project, connection: str, target: str, totals: Iterable[dict[str, Any]], recorded: Iterable[str]
) -> None:
    """If the user is a viewer, delete the sensitive columns from the totals of a run on `target`.

    The total of a one-row change is that row's value. `recorded` are the columns that were sensitive when
    the run was made.
    """
    if project.role_refusal():
        marks = SensitiveMarks(Project(project.root, connection)).in_table(target) | set(
            map(str.lower, recorded)
        )
        for by_column in totals:
            for name in marked_columns(by_column, marks):
                del by_column[name]


def redacting_run(project: Project, target: str) -> AbstractContextManager[None]:
    """Keep the sensitive values of a run's tables out of its messages."""
    return redacting(lambda: SensitiveMarks(project).in_run(target))


def sensitive_copies(task: Task) -> dict[str, set[SourceColumn]]:
    """The columns of its target that a task makes of sensitive ones, each with those."""
    project = task.project
    # Parsing every task would slow each run down. Those that have published have noted their own copies.
    is_enough = task.source_names <= project.tables.keys() and not project.overlays
    marks = SensitiveMarks(project, tasks=[task] if is_enough else None)
    sources = task.source_names | ({task.target.name} if isinstance(task, ExtractTask) else set())
    return marks.origins(sources, _making(task), task.target.names)


def record_sensitive_columns(project: Project, written: Iterable[Table], task: Task | None) -> None:
    """Keep masked what is about to go into these stored tables, whatever becomes of the SQL and the DDL."""
    copied = {}
    if task:
        mapping = project.mapping(task.target)
        copied = {mapping.stored_name(name).lower(): each for name, each in sensitive_copies(task).items()}
    for table in written:
        found = {name: set(origins) for name, origins in copied.items() if table.find(name)}
        for defined in (t for t in project.tables.values() if project.stored_name(t.name) == table.name):
            for name in sensitive_columns(defined):
                stored = project.mapping(defined).stored_name(name).lower()
                found.setdefault(stored, set()).add((defined.name, name.lower()))
        record_copied_columns(project, table.name, found)


class SensitiveMarks:
    """The names of sensitive columns, in lower case. Give them to `among`, since they may hold more.

    A column of a mapped table is known by both of its names. With an engine, the tables and views that the
    workspace did not make are looked at too.
    """

    def __init__(
        self, project: Project, engine: Engine | None = None, tasks: Sequence[Task] | None = None
    ) -> None:
        self._project, self._engine = project, engine
        found = read_tasks(project) if tasks is None else {task.name: task for task in tasks}
        self._tasks = [task for task in found.values() if isinstance(task, Task)]
        self._broken = [name for name, task in found.items() if not isinstance(task, Task)]
        self._marked = {name.lower() for each in project.defined.values() for name in sensitive_columns(each)}
        targets = (task.target.name for task in self._tasks)
        self._own = {*project.defined, *map(project.stored_name, project.defined), *targets}
        self._known: dict[str, set[str]] = {}

    def in_tables(self, tables: Iterable[str]) -> set[str]:
        return {name for table in tables for name in self.in_table(table)}

    def in_query(self, query: exp.Expr) -> set[str]:
        return _spread(self.in_tables(table_names(query)), [query])

    def origins(
        self, tables: Iterable[str], trees: Sequence[exp.Expr], outputs: Sequence[str]
    ) -> dict[str, set[SourceColumn]]:
        """The outputs that these trees make of sensitive columns of these tables, each with those columns."""
        found: dict[str, set[SourceColumn]] = {}
        for table in tables:
            names, known = self.in_table(table), self._project.tables.get(table)
            for column in (
                map(str.lower, marked_columns(known.names, names)) if known else names - {EVERY_COLUMN}
            ):
                for output in marked_columns(outputs, _spread({column}, trees)):
                    found.setdefault(output, set()).add((table, column))
        return found

    def in_run(self, target: str) -> set[str]:
        """In all that a run on this stored table reads, checks and writes."""
        tasks = [task for task in self._tasks if task.stored_target.name == target]
        queries: list[exp.Expr] = [file.query for task in tasks for file in task.sql_files]
        read = {target}.union(*(task.source_names for task in tasks))
        for table in self._project.tables.values():
            if self._project.stored_name(table.name) == target:
                # The run itself says what is wrong with a check's file.
                with suppress(InputError):
                    queries += (
                        check.file.query for check in read_declared_checks(self._project, table).checks
                    )
        read = read.union(*map(table_names, queries))
        # These stand for rows of the run, and are no copies of other tables.
        read -= set(map(full_name, ("input_rows", "new_rows", "old_rows")))
        return _spread(self.in_tables(read), queries)

    def in_table(self, table: str) -> set[str]:
        if table in self._known:
            return self._known[table]
        # Noted first, since a task may read its own target.
        names = self._known[table] = set[str]()
        project = self._project
        defined = [t for t in project.tables.values() if table in (t.name, project.stored_name(t.name))]
        names |= {name.lower() for each in defined for name in sensitive_columns(each)}
        copied = read_copied_columns(project, project.stored_name(table))
        names |= {name for name, origins in copied.items() if any(map(self._is_still_marked, origins))}
        if table not in self._own:
            # Nothing says where its rows are from, and it may well be a copy.
            names |= self._marked
            if self._marked and is_work_table(project, table):
                names.add(EVERY_COLUMN)
        if view := project.views.get(table):
            names |= self.in_query(parse_query(view.sql, table))
        elif self._engine and not defined and table not in self._own:
            names |= self._stored(self._engine, table)
        for task in self._tasks:
            if table in (task.target.name, task.stored_target.name):
                names |= _spread(names | self.in_tables(task.source_names), _making(task))
            elif table in (*task.copies, *(kept.name for kept in task.written_tables)):
                names |= self.in_table(task.target.name)
        for text in map(self._files_of, self._broken):
            if {table, *(each.name for each in defined)} & set(map(full_name, _TARGETS.findall(text))):
                names |= self._unread(text)
        for each in defined:
            mapping = project.mapping(each)
            names |= _spread(names, [exp.alias_(value, name) for name, value in mapping.fills.items()])
            for ours in each.names:
                if names & (both := {ours.lower(), mapping.stored_name(ours).lower()}):
                    names |= both
        return names

    def _is_still_marked(self, origin: SourceColumn) -> bool:
        """Taking a column's mark off frees its copies. Dropping the column does not."""
        table, column = origin
        known = self._project.tables.get(table)
        return not (known and known.find(column)) or bool(marked_columns([column], self.in_table(table)))

    def _stored(self, engine: Engine, table: str) -> set[str]:
        try:
            described = engine.describe(table)
        except MissingError:
            return set()
        names = {name.lower() for name in sensitive_columns(described)}
        if not (text := engine.view_text(table)):
            return names
        try:
            # Trino says who a view runs as, which sqlglot does not always read.
            view = parse_one(re.sub(r"\bSECURITY (DEFINER|INVOKER)\b", "", text, count=1), engine.dialect)
        except SqlglotError:
            return names | self._unread(text)
        query = view.expression if isinstance(view, exp.Create) else view
        if not isinstance(query, exp.Query):
            return names | self._unread(text)
        for reference in query.find_all(exp.Table):
            reference.set("catalog", None)
        marks = self.in_query(query)
        # The view may list other names than its SELECT has.
        renamed = () if query.is_star and not view.find(exp.Schema) else _by_place(described.names, query)
        return names | marks | {name for name, used in renamed if _meet(used, marks)}

    def _files_of(self, task: str) -> str:
        paths = self._project.task_folders()[task].glob("*.*")
        return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())

    def _unread(self, text: str) -> set[str]:
        """Text that cannot be parsed may have put a sensitive value into any column."""
        words = set(re.findall(r"\w+", text.lower()))
        named = (name for name in {*self._own, *self._project.tables} if name.rpartition(".")[2] in words)
        return {EVERY_COLUMN} if self.in_tables(named) else set()


def is_work_table(project: Project, table: str) -> bool:
    return table.partition(".")[0] in {each.work_database.lower() for each in project.connections.values()}


def _making(task: Task) -> list[exp.Expr]:
    """The SQL that gives a task's columns."""
    if isinstance(task, ExtractTask):
        return [exp.alias_(value, name) for name, value in task.derived.items()]
    checks = [check.file for check in task.checks]
    trees: list[exp.Expr] = [file.query for file in task.sql_files if file not in checks]
    if isinstance(task, RollupTask):
        sums = {name: measure.sum for name, measure in task.spec.measures.items() if measure.sum}
        trees += (exp.alias_(parse_expression(sql, name), name) for name, sql in sums.items())
    return trees


def _spread(names: set[str], trees: Iterable[exp.Expr]) -> set[str]:
    """`names`, and every name that these trees give to something made of them."""
    flows = [flow for tree in trees for flow in _flows(tree)] if names else []
    names = set(names)
    while more := {name for name, used in flows if _meet(used, names)} - names:
        names |= more
    return names


def _meet(used: set[str], marks: set[str]) -> bool:
    return bool(used and marks and (used & marks or EVERY_COLUMN in used | marks))


def _flows(tree: exp.Expr) -> Iterator[tuple[str, set[str]]]:
    for alias in tree.find_all(exp.Alias):
        yield alias.alias.lower(), _shown_by(alias)
    for aliases in tree.find_all(exp.Aliases):
        yield from ((name.name.lower(), _shown_by(aliases.this)) for name in aliases.aliases)
    for named in tree.find_all(exp.TableAlias):
        relation, columns = named.parent, [column.name for column in named.columns]
        if relation and isinstance(relation.this, exp.Query):
            yield from _by_place(columns, relation.this)
        elif relation:
            used = {EVERY_COLUMN} if isinstance(relation, exp.Table) else _shown_by(relation)
            generated = _GENERATED if isinstance(relation, exp.Lateral) else ()
            yield from ((name.lower(), used) for name in columns or generated)
    for union in tree.find_all(exp.SetOperation):
        if not union.left.is_star:
            yield from _by_place(union.named_selects, union.right)
        elif not union.right.is_star:
            # Which of the left side's columns a value lands in is not known.
            yield EVERY_COLUMN, set[str]().union(*map(_shown_by, union.right.selects))
    for select in tree.find_all(exp.Select):
        for number, output in enumerate(select.expressions):
            if not output.is_star and not isinstance(output, exp.Alias | exp.Aliases):
                names = [output.output_name.lower()]
                names += [] if isinstance(output, exp.Column) else [f"_c{number}", f"_col{number}"]
                gives_rows = isinstance(output, exp.UDTF) or _is_call(output, *_GENERATORS)
                names += _GENERATED if gives_rows else ()
                yield from ((name, _shown_by(output)) for name in names if name)


def _by_place(names: Sequence[str], query: exp.Query) -> Iterator[tuple[str, set[str]]]:
    """Names for a query's columns in their order. After a *, any may be meant."""
    if isinstance(query, exp.SetOperation):
        yield from (*_by_place(names, query.left), *_by_place(names, query.right))
        return
    outputs = query.selects
    for number, name in enumerate(names):
        if not any(output.is_star for output in outputs[: number + 1]):
            yield name.lower(), set[str]().union(*map(_shown_by, outputs[number : number + 1]))
        else:
            yield name.lower(), {EVERY_COLUMN}


def _is_call(node: exp.Expr, *names: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in names


def _hides_values(node: exp.Expr) -> bool:
    is_test = isinstance(node, exp.Predicate) or _is_call(node, "isnull", "isnotnull")
    return is_test or isinstance(node, exp.Count | exp.Window) or _is_call(node, "count")


def _shown_by(value: exp.Expr) -> set[str]:
    """The columns whose values can show in `value`. They do not in a count, a rank or a test."""
    nodes = value.walk(prune=_hides_values)
    found = set()
    for node in nodes:
        if isinstance(node, exp.Column):
            # What looks like a table may be a struct.
            found |= {part.name.lower() for part in node.parts}
        elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Select):
            found.add(EVERY_COLUMN)
        elif isinstance(node, exp.Window):
            found |= _shown_by(node.this)
    return found
