"""Check a whole workspace, and go on after each fault. No engine is asked."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct
from sqlglot import exp

from sqlkit.authoring.name_resolution import ColumnNames, NameResolver, line_of, lower_names
from sqlkit.authoring.translation_checks import TranslationChecker
from sqlkit.checks.check import Check
from sqlkit.checks.declared import find_check_files, read_declared_checks
from sqlkit.checks.unused import unused_files
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import TomlFile, read_text, unknown_name
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.files.dialects import DIALECTS, HIVE
from sqlkit.sql.files.sql_file import SqlFile, parse_sql_file, read_header
from sqlkit.sql.parsing.parse import parse_expression
from sqlkit.sql.parsing.script_reader import split_script
from sqlkit.sql.tables import Table, full_name
from sqlkit.tasks import ExtractTask, RollupTask, Task, ViewTask, read_task
from sqlkit.tasks.lineage import Lineage
from sqlkit.tasks.schedule import Schedule, require_valid_partition_rule
from sqlkit.tasks.select_task import SelectTask

_SETTINGS = "sqlkit.toml"
_PLACE = re.compile(
    r"(?is)(sqlkit\.toml|(?:tables|tasks|queries|checks)/.+?\.(?:toml|sql))(?:, line (\d+))?[,:]? (.*)"
)
_CREATED = re.compile(r"(?i)create (?:\w+ )?table (?:if not exists )?([\w.`]+)")


@dataclass(frozen=True, order=True)
class ValidationIssue:
    file: str
    line: int
    message: str


def validate(root: Path, connection: str | None = None) -> list[ValidationIssue]:
    """Every fault, by file and line. Tasks are also read as each connection that they name sees them."""
    validation = _Validation(root)
    validation.read_tables()
    validation.read_tasks(connection)
    validation.read_queries()
    return sorted(validation.faults)


class _Scheduled(Struct):
    """Read by itself, so that a fault elsewhere in the file does not hide one here."""

    schedule: Schedule | None = None


class _Validation:
    def __init__(self, root: Path) -> None:
        self.root, self.faults = root, set[ValidationIssue]()
        self._tables: dict[str, Table] = {}
        self._columns: dict[str, ColumnNames] = {}
        """Of all that SQL may read. A table whose definition is at fault is here, with None."""
        self._places: dict[str, tuple[str, int]] = {}
        self._refusals: TranslationChecker | None = None

    def read_tables(self) -> None:
        for origin in self._sql_files("tables"):
            with self._noting(origin):
                for statement in split_script(self._text(origin), origin, checks="quotes"):
                    if created := _CREATED.match(statement.code):
                        self._columns.setdefault(full_name(created[1].replace("`", "")), None)
                    with self._noting(origin, statement.line):
                        for table in parse_tables(statement.padded_text, origin):
                            if first := self._places.get(table.name):
                                raise InputError(f"{table.short_name} is defined in {first[0]} already.")
                            self._tables[table.name], self._columns[table.name] = table, lower_names(table)
                            self._places[table.name] = origin, statement.line

    def read_tasks(self, connection: str | None) -> None:
        tasks: dict[str, Task] = {}
        if project := self._project(connection):
            for table in self._tables.values():
                with self._noting(*self._places[table.name]):
                    if table.external and project.embedded:
                        project.landing_folder(table)
            self._refusals = TranslationChecker(project)
            tasks = self._read_on(project, list(project.task_folders()))
            overrides = {
                name: self._settings(path).get("on") for name, path in project.task_folders().items()
            }
            for other in project.connections.keys() - {project.connection_name}:
                names = [name for name, on in overrides.items() if isinstance(on, dict) and other in on]
                if names and (seen := self._project(other)):
                    self._read_on(seen, names)
        for task in tasks.values():
            self._columns |= {table.name: lower_names(table) for table in task.written_tables}
        folders = [path for path in sorted(self.root.glob("tasks/[!._]*")) if path.is_dir()]
        views = {self._target(folder): folder for folder in folders if self._is_view(folder)}
        self._columns |= dict.fromkeys(views.keys() - self._columns.keys())
        # A view may read one whose columns only the round before has found.
        for _ in views:
            for name, folder in views.items():
                with suppress(InputError):
                    select = self._parsed(f"tasks/{folder.name}/select.sql")
                    self._columns[name] = NameResolver(self._columns).resolve(select.query, {})
        for folder in folders:
            self._read_task_sql(folder, tasks.get(folder.name.lower()))
        if project and self._refusals:
            for task in tasks.values():
                self._note_refusals(self._refusals.check_task(task), task.file.origin)
            self._read_checks(project)

    def read_queries(self) -> None:
        for origin in self._sql_files("queries"):
            with self._noting(origin):
                self._resolve(file := self._parsed(origin), {})
                if self._refusals:
                    self._note_refusals(self._refusals.check_saved_query(file), origin)

    def _project(self, connection: str | None) -> Project | None:
        if not (self.root / _SETTINGS).is_file():
            Project(self.root)
        project = None
        with self._noting(_SETTINGS):
            project = Project(self.root, connection)
            if (default := project.settings.default_connection) not in project.connections:
                project.connection_name = connection or next(iter(project.connections))
                file = TomlFile(self.root / _SETTINGS, _SETTINGS)
                raise file.error(
                    "default_connection", unknown_name("connection", default, project.connections)
                )
        if project:
            project.connection(project.connection_name)
            # Only the sound ones, or a fault in one file would hide those of every task.
            project.tables = self._tables
        return project

    def _read_on(self, project: Project, names: list[str]) -> dict[str, Task]:
        tasks = {}
        for name in names:
            folder = project.task_folders()[name]
            origin = project.origin(folder / "task.toml")
            with self._noting(origin):
                project.task_file(folder).convert(_Scheduled)
            with self._noting(origin):
                tasks[name] = task = read_task(project, name)
                for table in project.task_file(folder).mapped:
                    project.mapping(project.tables[table])
                self._read_settings(task)
        lineage = Lineage(project)
        if cycle := lineage.cycle():
            first = lineage.tasks[min(cycle)].file
            with self._noting(first.origin, first_line_with(first.text, "target")):
                lineage.require_no_cycle()
        return tasks

    def _read_settings(self, task: Task) -> None:
        file = task.file
        expressions: list[tuple[str, str | None]] = []
        if isinstance(task, RollupTask):
            expressions = [
                (name, text) for name, m in task.spec.measures.items() for text in (m.sum, m.where)
            ]
        if isinstance(task, ExtractTask):
            expressions = [*task.spec.derived.items(), ("where", task.spec.where)]
            if task.spec.source not in task.project.settings.sources:
                cause = f"{_SETTINGS} has no [sources.{task.spec.source}]."
                self._note(file.error("source", cause), file.origin)
        for setting, text in expressions:
            for _, cause in find_nondeterminism(parse_expression(text, file.origin)) if text else ():
                self._note(file.error(setting, cause), file.origin)
        require_valid_partition_rule(task.spec.schedule, task.period, file)

    def _read_task_sql(self, folder: Path, task: Task | None) -> None:
        """`task` is None if it could not be read."""
        rows = self._columns.get(task.target.name if task else self._target(folder))
        run_tables = {"input_rows": None, "new_rows": rows, "old_rows": rows}
        if (self.root / (origin := f"tasks/{folder.name}/select.sql")).is_file():
            with self._noting(origin):
                returned = self._resolve(select := self._repeatable(origin), {})
                if isinstance(task, SelectTask) and task.select.origin == origin and returned is not None:
                    run_tables["input_rows"] = [*returned, *map(str.lower, task.target.partition_by)]
                    self._require_columns(task, select, list(returned))
        for origin in self._sql_files(f"tasks/{folder.name}/checks"):
            with self._noting(origin):
                self._resolve(file := self._repeatable(origin), run_tables)
                Check.read(file)

    def _read_checks(self, project: Project) -> None:
        """A cluster may store a table that tables/ lacks, so there only a likely slip is a fault."""
        has_cluster = not all(each.embedded for each in project.connections.values())
        short = {table.partition(".")[2] for table in self._columns}

        def may_exist(name: str) -> bool:
            slip = difflib.get_close_matches(name.partition(".")[2], short, n=1, cutoff=0.85)
            return name in self._columns or name in project.metastore.tables or (has_cluster and not slip)

        with self._noting(_SETTINGS):
            self.faults |= {
                ValidationIssue(origin, 1, why) for origin, why in unused_files(project, may_exist).items()
            }
        for path, name in find_check_files(project).items():
            origin, table = project.origin(path), self._tables.get(name)
            with self._noting(origin):
                if table:
                    read_declared_checks(project, table)
            for each in self._sql_files(origin):
                with self._noting(each):
                    self._resolve(file := self._repeatable(each), {"new_rows": self._columns.get(name)})
                    if table and self._refusals:
                        self._note_refusals(
                            self._refusals.check_sql_check(file, {"new_rows": table}, [""]), each
                        )

    def _note_refusals(self, refusals: Iterable[InputError], origin: str) -> None:
        """Only in a file with no other fault, which would be told twice."""
        faulty = {fault.file for fault in self.faults}
        with suppress(InputError):
            for refusal in refusals:
                if not ((place := _PLACE.fullmatch(str(refusal))) and place[1] in faulty):
                    self._note(refusal, origin)

    def _require_columns(self, task: SelectTask, select: SqlFile, returned: list[str]) -> None:
        by_list = task.target.partition_by if "partitions" in select.uses else ()
        needed = dict.fromkeys([*task.needed_columns(), *by_list])
        line = line_of(select.query.selects[0])
        if missing := ", ".join(name for name in needed if name.lower() not in returned):
            cause = f"it returns no column named {missing}, which the task or its target needs. Use AS."
            self.faults.add(ValidationIssue(select.origin, line, cause))
        if repeated := ", ".join(sorted({name for name in returned if name and returned.count(name) > 1})):
            self.faults.add(ValidationIssue(select.origin, line, f"it returns {repeated} more than once."))

    def _repeatable(self, origin: str) -> SqlFile:
        file = self._parsed(origin)
        self.faults |= {ValidationIssue(origin, line or 1, cause) for line, cause in file.nondeterminism}
        return file

    def _resolve(self, file: SqlFile, steps: Mapping[str, ColumnNames]) -> ColumnNames:
        resolver = NameResolver(self._columns)
        returned = resolver.resolve(file.query, steps)
        for parameter in file.query.find_all(exp.Parameter):
            if isinstance(parameter.parent, exp.Table | exp.Column | exp.TableAlias):
                cause = f"${{{parameter.name}}} stands for a value; it cannot name a table or a column."
                self.faults.add(ValidationIssue(file.origin, line_of(parameter), cause))
        self.faults |= {ValidationIssue(file.origin, *fault) for fault in resolver.problems}
        return returned

    def _parsed(self, origin: str) -> SqlFile:
        text = self._text(origin)
        dialect = read_header(text, origin).dialect or self._dialect(origin)
        if dialect == HIVE:
            # First, since it knows the line of a quote that is never closed.
            split_script(text, origin, checks="quotes")
        return parse_sql_file(text, origin, dialect)

    def _dialect(self, origin: str) -> str:
        """That of the task to which a file belongs. A wrong one is a fault of its task.toml."""
        kind, name, *_ = origin.split("/")
        dialect = (
            str(self._settings(self.root / kind / name).get("dialect")).lower() if kind == "tasks" else ""
        )
        return dialect if dialect in DIALECTS else HIVE

    def _text(self, origin: str) -> str:
        return read_text(self.root / origin, origin)

    def _sql_files(self, folder: str) -> list[str]:
        paths = sorted((self.root / folder).glob("[!.]*"))
        return [f"{folder}/{path.name}" for path in paths if path.suffix.lower() == ".sql"]

    def _settings(self, folder: Path) -> dict[str, Any]:
        """What a task's file says, even if some of it is wrong."""
        with suppress(InputError):
            return TomlFile(folder / "task.toml", "").data
        return {}

    def _target(self, folder: Path) -> str:
        return full_name(str(self._settings(folder).get("target")))

    def _is_view(self, folder: Path) -> bool:
        return str(self._settings(folder).get("kind")).lower() == ViewTask.kind

    @contextmanager
    def _noting(self, origin: str, line: int | None = None) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._note(error, origin, line)
        except RecursionError:
            self.faults.add(ValidationIssue(origin, line or 1, "the SQL is nested too deeply."))

    def _note(self, error: InputError, origin: str, line: int | None = None) -> None:
        """An error names its own place where it can; `origin` and `line` are for one that does not."""
        message = str(error)
        if place := _PLACE.fullmatch(message):
            origin, line, message = place[1], int(place[2] or 0) or line, place[3]
        if (named := re.match(r"There is no table '(.+?)'", message)) and self._is_at_fault(named[1]):
            return
        # Told with its line when the file itself is read.
        if "is never closed. " in message and origin.endswith(".sql"):
            return
        self.faults.add(ValidationIssue(origin, line or self._likely_line(origin, message), message))

    def _is_at_fault(self, table: str) -> bool:
        return full_name(table) in self._columns.keys() - self._tables.keys()

    def _likely_line(self, origin: str, message: str) -> int:
        if said := re.search(r"\(at line (\d+)", message):
            return int(said[1])
        with suppress(InputError):
            if "(at end of document)" in message:
                return len(self._text(origin).splitlines())
            if parameter := re.match(r"\$\{([\w.]+\})", message):
                return first_line_with(self._text(origin), parameter[1])
        return 1


def first_line_with(text: str, word: str) -> int:
    """Return the first line that has `word` outside a comment, or else 1."""
    match = re.search(rf"(?im)^(?:(?!--).)*?(?<!\w){re.escape(word)}(?!\w)", text)
    return text.count("\n", 0, match.start()) + 1 if match else 1
