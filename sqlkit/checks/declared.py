"""Read the checks that users declare for a table: lines in `checks/TABLE.toml`, or SQL in `checks/TABLE/`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Struct
from sqlglot import exp

from sqlkit.checks.check import Check, Severity
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import TomlFile, unknown_name
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Column, Table, full_name
from sqlkit.sql.types import type_name

FOLDER = "checks"
_ISO_DAY = Period("yyyy-MM-dd")


class _RangeSpec(Struct, forbid_unknown_fields=True):
    min: Any = None
    max: Any = None


class _SectionSpec(Struct, forbid_unknown_fields=True):
    not_null: list[str] | str = []
    unique: list[list[str] | str] | str = []
    accepted: dict[str, list[Any]] = {}
    range: dict[str, _RangeSpec] = {}
    references: dict[str, str] = {}


class _FileSpec(Struct, forbid_unknown_fields=True):
    like: str | None = None
    optional: bool = False
    """The table may be absent: a script makes it, or only another connection has it."""
    block: _SectionSpec = msgspec.field(default_factory=_SectionSpec)
    warn: _SectionSpec = msgspec.field(default_factory=_SectionSpec)


@dataclass
class DeclaredChecks:
    checks: list[Check] = field(default_factory=list)
    like: str | None = None
    """A task whose rules QA applies to the table, although the task does not write it."""


def has_declared_checks(project: Project) -> bool:
    return (project.files / FOLDER).is_dir()


def find_check_files(project: Project) -> dict[Path, str]:
    """Map each file and folder under checks/ to its table. A task's name means the task's target."""
    tables = {}
    for path in sorted(project.files.glob(f"{FOLDER}/[!._]*")):
        if path.is_dir() or path.suffix.lower() == ".toml":
            name = (path.name if path.is_dir() else path.stem).lower()
            is_table = any(table.endswith(f".{name}") for table in project.tables)
            if not is_table and (task := project.task_folders.get(name)):
                name = str(project.task_file(task).data.get("target", name))
            tables[path] = resolve_table_name(project, name)
    return tables


def resolve_table_name(project: Project, name: str) -> str:
    """Return the full name of a table, whether or not tables/ defines it."""
    with suppress(InputError):
        return project.table(name).name
    return full_name(name)


def is_optional(project: Project, path: Path) -> bool:
    """Return whether `path` is a .toml file that allows its table to be absent."""
    return path.is_file() and TomlFile(path, project.origin(path)).convert(_FileSpec).optional


def read_declared_checks(project: Project, table: Table) -> DeclaredChecks:
    declared = DeclaredChecks()
    for path in (path for path, name in find_check_files(project).items() if name == table.name):
        if path.is_dir():
            declared.checks += (_sql_check(project.sql_file(each)) for each in project.sql_paths(path))
            continue
        file = TomlFile(path, project.origin(path))
        spec = file.convert(_FileSpec)
        declared.like = spec.like
        if spec.like and spec.like.lower() not in project.task_folders:
            raise file.error("like", unknown_name("task", spec.like, project.task_folders))
        declared.checks += _SectionReader(project, table, file, "block").checks(spec.block)
        declared.checks += _SectionReader(project, table, file, "warn").checks(spec.warn)
    return declared


def unique_check(name: str, severity: Severity, table: Table, key: list[str], origin: str) -> Check:
    """Make a check for rows of `new_rows` whose key is in the table more than once. NULL is a value here."""
    new = exp.table_("new_rows")
    searched = new if set(table.partition_by) <= set(key) else table.name
    repeated = build.select(build.columns(key), searched, group_by=build.columns(key))
    same = (exp.NullSafeEQ(this=build.column(n, "t"), expression=build.column(n, "k")) for n in key)
    query = build.select(build.columns(table.names, "t"), new).join(
        build.relation(repeated.having(build.count() > 1), "k"), on=exp.and_(*same)
    )
    names = ", ".join(key)
    message = f"Rows that share their {names} with another: {{count}}."
    return Check(
        name, severity, message, SqlFile(origin, "", {}, query), tuple(key), None, f"No {names} is repeated."
    )


def _sql_check(file: SqlFile) -> Check:
    file.require_deterministic()
    for table in file.query.find_all(exp.Table):
        if not table.db and table.name.lower() in ("input_rows", "old_rows"):
            raise InputError(f"only a task's checks can read {table.name}; use new_rows.", file=file.origin)
    return Check.read(file)


class _SectionReader:
    """Turns the lines of a [block] or [warn] section into checks."""

    def __init__(self, project: Project, table: Table, file: TomlFile, severity: Severity) -> None:
        self._project, self._table, self._file, self._severity = project, table, file, severity

    def checks(self, section: _SectionSpec) -> Iterator[Check]:
        for name in _as_list(section.not_null):
            yield self._for_column(name, self._not_null)
        for key in map(_as_list, _as_list(section.unique)):
            names = [self._for_column(name, lambda column: column.name) for name in key]
            if not names:
                raise self._file.error("unique", "a unique key needs at least one column.")
            yield unique_check(
                f"unique:{'+'.join(names)}", self._severity, self._table, names, self._file.origin
            )
        for name, values in section.accepted.items():
            yield self._for_column(name, self._accepted, values)
        for name, ends in section.range.items():
            yield self._for_column(name, self._range, ends)
        for name, other in section.references.items():
            yield self._for_column(name, self._reference, other)

    def _for_column(self, name: str, make: Callable[..., Any], *arguments: object) -> Any:
        """Call `make` with the column `name`, and give its errors the line that mentions the column."""
        try:
            if not (column := self._table.find(name)):
                raise unknown_name(f"column of {self._table.short_name} named", name, self._table.names)
            return make(column, *arguments)
        except InputError as error:
            raise self._file.error(name, error) from error

    def _row_check(
        self, kind: str, column: Column, failure: str, passed_message: str, condition: exp.Expr
    ) -> Check:
        name, message = f"{kind}:{column.name}", f"Rows whose {column.name} {failure}"
        return Check.from_condition(
            name, self._severity, message, f"{column.name} {passed_message}.", condition, self._file.origin
        )

    def _not_null(self, column: Column) -> Check:
        return self._row_check(
            "not_null", column, "is NULL", "is never NULL", build.column(column.name).is_(exp.null())
        )

    def _accepted(self, column: Column, values: list[object]) -> Check:
        if not values:
            raise InputError(f"list at least one accepted value of {column.name}.")
        outside = _comparable(column).isin(*(_literal(column, value) for value in values)).not_()
        return self._row_check(
            "accepted", column, "is not an accepted value", "has only accepted values", outside
        )

    def _range(self, column: Column, ends: _RangeSpec) -> Check:
        limits = {word: end for word, end in (("below", ends.min), ("above", ends.max)) if end is not None}
        if not limits:
            raise InputError(f"the range of {column.name} needs min, max or both.")
        if pa.types.is_string(column.type) and any(isinstance(end, int | float) for end in limits.values()):
            raise InputError(
                f"{column.name} is text, in which '10' comes before '9'. Quote the ends, or use SQL."
            )
        conditions = [
            (exp.LT if word == "below" else exp.GT)(
                this=_comparable(column), expression=_literal(column, end)
            )
            for word, end in limits.items()
        ]
        failure = "is " + " or ".join(f"{word} {end}" for word, end in limits.items())
        return self._row_check("range", column, failure, "stays in its range", exp.or_(*conditions))

    def _reference(self, column: Column, other: str) -> Check:
        name, _, key = other.strip().rpartition(".")
        if not name:
            raise InputError(f'write what {column.name} refers to as "TABLE.COLUMN".')
        name = resolve_table_name(self._project, name)
        referenced_column = self._project.tables[name].column(key) if name in self._project.tables else None
        value, referenced = build.column(column.name, "t"), build.column(key)
        # Engines compare text with a number in different ways.
        as_text = pa.types.is_string(column.type) or (
            referenced_column and pa.types.is_string(referenced_column.type)
        )
        left, right = (build.text(value), build.text(referenced)) if as_text else (value, referenced)
        matched_key = build.column("sqlkit_key", "k")
        keys = build.select([build.named(right, matched_key.name)], name).distinct()
        orphans = exp.and_(value.is_(exp.null()).not_(), matched_key.is_(exp.null()))
        query = build.select(build.columns(self._table.names, "t"), exp.table_("new_rows"), orphans)
        query = query.join(build.relation(keys, "k"), on=left.eq(matched_key), join_type="left")
        return Check(
            f"references:{column.name}",
            self._severity,
            f"Rows whose {column.name} is not in {other}: {{count}}.",
            SqlFile(self._file.origin, "", {}, query),
            (column.name,),
            passed_message=f"Every {column.name} is in {other}.",
        )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _comparable(column: Column) -> exp.Expr:
    """Return the column for a comparison. A timestamp is compared by its day."""
    value = build.column(column.name)
    return exp.cast(value, exp.DType.DATE) if pa.types.is_timestamp(column.type) else value


def _literal(column: Column, value: object) -> exp.Expr:
    """Turn a TOML value into a literal that every engine compares with the column in the same way."""
    kind, is_numeric = column.type, isinstance(value, int | float) and not isinstance(value, bool)
    if pa.types.is_string(kind) and (isinstance(value, str) or type(value) in (int, date)):
        return build.literal(str(value))
    if pa.types.is_temporal(kind) and (isinstance(value, str) or type(value) is date):
        return build.literal(_ISO_DAY.start(str(value)))
    if pa.types.is_boolean(kind) and isinstance(value, bool):
        return build.literal(value)
    if pa.types.is_floating(kind) and is_numeric:
        return build.typed(build.literal(value), column).unalias()
    if (pa.types.is_integer(kind) or pa.types.is_decimal(kind)) and is_numeric:
        return build.literal(Decimal(str(value)))
    hint = " Give a day, such as 2021-08-14." if pa.types.is_temporal(kind) else ""
    raise InputError(f"{column.name} is {type_name(kind)}, and cannot be compared with {value!r}.{hint}")
