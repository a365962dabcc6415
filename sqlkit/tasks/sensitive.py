"""Which columns are sensitive: those that a table marks, and those that tasks and views make of them."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace
from sqlglot import exp

from sqlkit.project import Project
from sqlkit.quality.checks import Finding
from sqlkit.quality.masking import MASK
from sqlkit.sql.parse import parse_query
from sqlkit.sql.sources import table_names
from sqlkit.sql.tables import Table, sensitive_columns
from sqlkit.tasks import ExtractTask, Task, read_tasks


def sensitive_in(project: Project, table: Table, view: exp.Expr | None = None) -> list[str]:
    """`table` is as tables/ defines it, or as it is stored. `view` is its SQL, if no task made it."""
    marks = _Marks(project)
    names = marks.of(table.name) | {name.lower() for name in sensitive_columns(table)}
    if view:
        names |= _spread(marks.of_all(table_names(view)), [view])
    return [name for name in table.names if name.lower() in names]


def masked_findings(findings: Sequence[Finding], project: Project, target: str) -> list[Finding]:
    """A run's findings, as they may be recorded. Their rows are of its target, or of what its tasks read."""
    if not any(finding.sample for finding in findings):
        return list(findings)
    marks = _Marks(project)
    tasks = [task for task in marks.tasks if task.stored_target.name == target]
    queries = [file.query for task in tasks for file in task.sql_files]
    read = {target}.union(*map(table_names, queries), *(task.source_names for task in tasks))
    hidden = _spread(marks.of_all(read), queries)

    def masked(row: Mapping[str, object]) -> dict[str, object]:
        return {name: MASK if v is not None and name.lower() in hidden else v for name, v in row.items()}

    return [replace(finding, sample=list(map(masked, finding.sample))) for finding in findings]


class _Marks:
    """Names in lower case. A column of a mapped table is known by both of its names."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.tasks = [task for task in read_tasks(project).values() if isinstance(task, Task)]
        self._known: dict[str, set[str]] = {}

    def of_all(self, tables: Iterable[str]) -> set[str]:
        return {name for table in tables for name in self.of(table)}

    def of(self, table: str) -> set[str]:
        if table in self._known:
            return self._known[table]
        # Noted first, since a task may read its own target.
        names = self._known[table] = set[str]()
        project = self._project
        defined = [t for t in project.tables.values() if table in (t.name, project.stored_name(t.name))]
        names |= {name.lower() for each in defined for name in sensitive_columns(each)}
        own = (
            *project.defined,
            *map(project.stored_name, project.defined),
            *(t.target.name for t in self.tasks),
        )
        if table not in own:
            # Nothing says where its rows are from, and it may well be a copy.
            names |= {name.lower() for each in project.defined.values() for name in sensitive_columns(each)}
        if view := project.views.get(table):
            query = parse_query(view.sql, table)
            names |= _spread(self.of_all(table_names(query)), [query])
        for task in self.tasks:
            if table in (task.target.name, task.stored_target.name):
                names |= _spread(names | self.of_all(task.source_names), _making(task))
            elif table in (*task.copies, *(kept.name for kept in task.written_tables)):
                names |= self.of(task.target.name)
        for each in defined:
            mapping = project.mapping(each)
            names |= {mapping.stored_name(name).lower() for name in each.names if name.lower() in names}
        return names


def _making(task: Task) -> list[exp.Expr]:
    """The SQL that gives a task's columns."""
    if isinstance(task, ExtractTask):
        return [exp.alias_(value, name) for name, value in task.derived.items()]
    checks = [check.file for check in task.checks]
    return [file.query for file in task.sql_files if file not in checks]


def _spread(names: set[str], trees: Iterable[exp.Expr]) -> set[str]:
    """`names`, and every name that these trees give to something made of them."""
    flows = [flow for tree in trees for flow in _flows(tree)] if names else []
    names = set(names)
    while more := {name for name, used in flows if used & names} - names:
        names |= more
    return names


def _flows(tree: exp.Expr) -> Iterable[tuple[str, set[str]]]:
    for alias in tree.find_all(exp.Alias):
        yield alias.alias.lower(), _shown_by(alias)
    for lateral in tree.find_all(exp.Lateral):
        yield from ((name.lower(), _shown_by(lateral)) for name in lateral.alias_column_names)
    for union in tree.find_all(exp.SetOperation):
        for name, output in zip(union.named_selects, union.right.selects, strict=False):
            yield name.lower(), _shown_by(output)


def _shown_by(value: exp.Expr) -> set[str]:
    """The columns whose values can show in `value`. They do not in a count, a rank or a test."""
    nodes = value.walk(prune=lambda node: isinstance(node, exp.Count | exp.Predicate | exp.Window))
    found = set()
    for node in nodes:
        if isinstance(node, exp.Column):
            found.add(node.name.lower())
        elif isinstance(node, exp.Window):
            found |= _shown_by(node.this)
    return found
