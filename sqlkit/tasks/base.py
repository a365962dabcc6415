"""What every kind of task has."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Struct
from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import TomlFile
from sqlkit.sql.analysis.partition_dependencies import SAME
from sqlkit.sql.files.dialects import HIVE, read_dialect
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.periods import Period
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.tables import Table
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks.schedule import Schedule

When = str | int | date
TextOf = Callable[[SqlFile], str]
# The version of what a task's SQL means. In version 1, which has no stamp, that depended on the engine.
_MEANING = 2
_BESIDE_THE_ROWS = ("label", "description", "schedule", "page", "candles", "batch", "cutover")


class TaskSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: str
    target: str
    label: str = ""
    description: str = ""
    format: str | None = None
    """How partitions are spelt, where the table's DDL does not say."""
    dialect: str = HIVE
    """That of its `.sql` files."""
    batch: Annotated[int, Meta(ge=1)] | None = None
    cutover: str | int | None = None
    """The first partition that this task builds; earlier ones are another job's."""
    schedule: Schedule | None = None


class Task(ABC):
    kind: ClassVar[str]
    spec: TaskSpec
    partition_column: str | None = None
    period: Period | None = None
    batch: int | None = None
    """The most partitions to stage at once; None takes a whole range in one step."""
    cumulative = False
    """Each run builds on the runs before it, so they are undone newest first."""
    reads_target = False

    def __init__(self, project: Project, folder: Path, file: TomlFile) -> None:
        self.name = folder.name.lower()
        self.project, self.folder, self.file = project, folder, file
        self._released: dict[str, bool] = {}
        self.label = self.spec.label or self.name
        self.target = self._read_target()
        self.stored_target = project.stored(self.target)
        if self.target.external and project.embedded:
            raise file.error(
                "target", f"{self.target.short_name} stands for a landing folder; tasks do not write those."
            )
        self.checks = [Check.read(self._sql_file(path)) for path in project.sql_paths(folder / "checks")]
        for check in self.checks:
            require_parameters(check.file, ["partitions"])
            check.file.require_deterministic()

    @property
    def digest(self) -> str:
        """Changes with the task's settings, its SQL, its checks and its tables' mappings."""
        checks = [(c.name, c.file.description, _written_text(c.file)) for c in self.checks]
        defaults = [(p.name, p.default) for file in self.sql_files for p in file.parameters.values()]
        mappings = [self.project.mapping(table).spec for table in self.read_tables]
        return self._stamped(hashed(repr([self.recipe, self.file.data, checks, defaults, mappings])))

    @property
    def recipe(self) -> str:
        """Changes only with what decides the rows: not with labels, comments, checks or the schedule."""
        return self._stamped(self._recipe(_written_text))

    def has_digest(self, stored: str) -> bool:
        return stored == self.digest or self._was_released(stored, self._released_digest)

    def has_recipe(self, stored: str) -> bool:
        return stored == self.recipe or self._was_released(stored, self._recipe)

    @cached_property
    def timezone(self) -> str:
        """The connection's zone, if the rows depend on it, and otherwise UTC."""
        if (zone := self.project.connection(self.project.connection_name).timezone) == "UTC":
            return zone
        from sqlkit.tasks.definitions import follows_timezone

        return zone if follows_timezone(self, zone) else "UTC"

    def partition_dependency(self, source: str, column: str, views: Mapping[str, Overlay]) -> exp.Expr | None:
        """Which partitions of a source each of ours is made from, as `sql.reach` puts it."""
        return SAME

    @property
    def cutover(self) -> str | None:
        if self.spec.cutover is None:
            return None
        if self.period is None:
            raise self.file.error("cutover", "a table with no partitions has no cut-over.")
        with self._at("cutover"):
            return self.period.normalize(self.spec.cutover)

    @property
    def copies(self) -> list[str]:
        """The stored tables of others that a run writes too."""
        return []

    @property
    def written_tables(self) -> list[Table]:
        return [self.target]

    @cached_property
    def written_names(self) -> set[str]:
        """Every name under which another task's SQL may read what this one writes."""
        project = self.project
        stored = {self.stored_target.name, *self.copies, *(t.name for t in self.written_tables if t.kept_for)}
        return {self.target.name, *stored, *(n for n in project.mapped if project.stored_name(n) in stored)}

    @property
    def sql_files(self) -> list[SqlFile]:
        return [check.file for check in self.checks]

    @property
    def source_names(self) -> set[str]:
        """The tables that its rows are made from. What only a check reads is not among them."""
        return set()

    @property
    def read_tables(self) -> list[Table]:
        """The workspace's tables among those that the task's SQL names."""
        names = {name for file in self.sql_files for name in file.tables}
        return [self.project.tables[name] for name in sorted(names & self.project.tables.keys())]

    @abstractmethod
    def stage(self, staging: Staging, partitions: Sequence[str], rebuild: bool) -> StagingResult:
        """Stage and check the new rows of `partitions`."""

    @abstractmethod
    def shadow(self, staging: Staging, partitions: Sequence[str]) -> StagingResult:
        """Build `partitions` beside the target, and compare the two."""

    @abstractmethod
    def adopt(self, staging: Staging, through: str) -> StagingResult:
        """Take what the target holds as built, up to this partition."""

    def partitions(self, value: When | None, first: When | None, last: When | None) -> list[str]:
        """The partitions that a user asked for; a table that has none is the one partition ''."""
        if self.period is None:
            if (value, first, last) != (None, None, None):
                raise InputError(f"{self.name} rebuilds its whole table; it takes no value or range.")
            return [""]
        if value is not None and first is None and last is None:
            return [self.period.normalize(value)]
        if value is None and first is not None and last is not None:
            return self.period.between(first, last)
        raise InputError(f"{self.name} takes one {self.period.unit}, or the two ends of a range.")

    @contextmanager
    def _at(self, word: str) -> Iterator[None]:
        """Place an error at the line of the task file that has `word`."""
        try:
            yield
        except InputError as error:
            raise self.file.error(word, error) from None

    def _released_digest(self, text_of: TextOf) -> str:
        texts = [self.file.data, *((f.origin, f.description, text_of(f)) for f in self.sql_files)]
        defaults = [(p.name, p.default) for file in self.sql_files for p in file.parameters.values()]
        mappings = [self.project.mapping(table).spec for table in (self.target, *self.read_tables)]
        return hashed(repr([texts, defaults, mappings]))

    def _recipe(self, text_of: TextOf) -> str:
        settings = sorted((k, repr(v)) for k, v in self.file.data.items() if k not in _BESIDE_THE_ROWS)
        checks = [check.file for check in self.checks]
        files = [file for file in self.sql_files if file not in checks]
        defaults = [(p.name, p.default) for file in files for p in file.parameters.values()]
        tables = [self.target, *(t for t in self.read_tables if t.name in self.source_names)]
        mappings = [msgspec.to_builtins(self.project.mapping(table).spec) for table in tables]
        return hashed(repr([settings, list(map(text_of, files)), defaults, mappings]))

    def _stamped(self, digest: str) -> str:
        return f"{_MEANING}:{digest}" + (f":{self.timezone}" if self.timezone != "UTC" else "")

    def _was_released(self, stored: str, hash_of: Callable[[TextOf], str]) -> bool:
        """Whether `stored` is release 61782f1's hash of this very task, which then meant the same."""
        if ":" in stored or self.timezone != "UTC":
            return False
        if stored not in self._released:
            from sqlkit.tasks.upgrade import was_released

            self._released[stored] = was_released(self, stored, hash_of)
        return self._released[stored]

    def _sql_file(self, path: Path) -> SqlFile:
        with self._at("dialect"):
            dialect = read_dialect(self.spec.dialect)
        return self.project.sql_file(path, dialect)

    def _read_target(self) -> Table:
        return self._table("target", self.spec.target)

    def _table(self, setting: str, name: str) -> Table:
        self.project.tables  # noqa: B018  A fault in a table's own file keeps its own place.
        with self._at(setting):
            return self.project.table(name)

    def _columns(self, table: Table, names: Iterable[str | None]) -> list[str]:
        """`names` as the table spells them."""
        spelt = []
        for name in filter(None, names):
            with self._at(name):
                spelt.append(table.column(name).name)
        return spelt

    def _partition_like(self, table: Table, setting: str) -> None:
        if len(table.partition_by) != 1:
            raise self.file.error(setting, f"{table.short_name} must have one partition column.")
        self.partition_column = table.partition_by[0]
        with self._at("format"):
            self.period = Period(self.spec.format) if self.spec.format else table.period
        if self.period is None:
            raise self.file.error(
                setting, f'say how {self.partition_column} is spelt, as in: format = "yyyy-MM-dd".'
            )
        if table.period not in (None, self.period):
            raise self.file.error("format", f"the DDL of {table.short_name} gives another partition format.")


def _written_text(file: SqlFile) -> str:
    return file.query.sql("hive") if file.dialect == HIVE else f"{file.dialect}: {file.native_text}"


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def require_parameters(file: SqlFile, given: Sequence[str]) -> None:
    constants = [name for name, parameter in file.parameters.items() if parameter.default is not None]
    for name in file.uses:
        if name not in (*given, *constants):
            offered = " and ".join("${" + known + "}" for known in given) or "none"
            raise InputError(
                f"{file.origin}: ${{{name}}} has no value; a run sets {offered}. "
                f"Give it one with '-- param {name}: TYPE = VALUE'."
            )
