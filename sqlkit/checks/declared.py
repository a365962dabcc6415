"""The checks that users declare for a table: lines in `checks/TABLE.toml`, or SQL in `checks/TABLE/`."""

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
# Any other file there that reads like a check was meant as one.


class _Range(Struct, forbid_unknown_fields=True):
    min: Any = None
    max: Any = None


class _Lines(Struct, forbid_unknown_fields=True):
    not_null: list[str] | str = []
    unique: list[list[str] | str] | str = []
    accepted: dict[str, list[Any]] = {}
    range: dict[str, _Range] = {}
    references: dict[str, str] = {}


class _File(Struct, forbid_unknown_fields=True):
    like: str | None = None
    optional: bool = False
    """The table may be absent: a script makes it, or only another connection has it."""
    block: _Lines = msgspec.field(default_factory=_Lines)
    warn: _Lines = msgspec.field(default_factory=_Lines)


@dataclass
class Declared:
    checks: list[Check] = field(default_factory=list)
    like: str | None = None
    """A task whose rules the table must keep, though the task does not write it."""


def has_declared(project: Project) -> bool:
    return (project.root / FOLDER).is_dir()


def find_check_files(project: Project) -> dict[Path, str]:
    """Each file and folder under checks/, and the table that it, or its task, is named after."""
    found = {}
    for path in sorted(project.root.glob(f"{FOLDER}/[!._]*")):
        if path.is_dir() or path.suffix.lower() == ".toml":
            name = (path.name if path.is_dir() else path.stem).lower()
            is_table = any(table.endswith(f".{name}") for table in project.tables)
            if not is_table and (task := project.task_folders().get(name)):
                name = str(project.task_file(task).data.get("target", name))
            found[path] = _table_named(project, name)
    return found


def _table_named(project: Project, name: str) -> str:
    with suppress(InputError):
        return project.table(name).name
    return full_name(name)


def _read(project: Project, path: Path) -> _File:
    return TomlFile(path, project.origin(path)).convert(_File)


def read_declared_checks(project: Project, table: Table) -> Declared:
    declared = Declared()
    for path in (path for path, name in find_check_files(project).items() if name == table.name):
        if path.is_dir():
            declared.checks += (_sql_check(project.sql_file(each)) for each in project.sql_paths(path))
            continue
        file = TomlFile(path, project.origin(path))
        spec = file.convert(_File)
        declared.like = spec.like
        if spec.like and spec.like.lower() not in project.task_folders():
            raise file.error("like", unknown_name("task", spec.like, project.task_folders()))
        declared.checks += _Reader(project, table, file, "block").checks(spec.block)
        declared.checks += _Reader(project, table, file, "warn").checks(spec.warn)
    return declared


def unique_check(name: str, severity: Severity, table: Table, key: list[str], origin: str) -> Check:
    """Rows of `new_rows` whose key the table has more than once. NULL counts as a value."""
    new = exp.table_("new_rows")
    everywhere = new if set(table.partition_by) <= set(key) else table.name
    repeated = build.select(build.columns(key), everywhere, group_by=build.columns(key))
    same = (exp.NullSafeEQ(this=build.column(n, "t"), expression=build.column(n, "k")) for n in key)
    query = build.select(build.columns(table.names, "t"), new).join(
        build.relation(repeated.having(build.count() > 1), "k"), on=exp.and_(*same)
    )
    listed = ", ".join(key)
    message = f"Rows that share their {listed} with another: {{count}}."
    return Check(
        name, severity, message, SqlFile(origin, "", {}, query), tuple(key), None, f"No {listed} is repeated."
    )


def _sql_check(file: SqlFile) -> Check:
    file.require_deterministic()
    for table in file.query.find_all(exp.Table):
        if not table.db and table.name.lower() in ("input_rows", "old_rows"):
            raise InputError(f"only a task's checks can read {table.name}; use new_rows.", file=file.origin)
    return Check.read(file)


class _Reader:
    def __init__(self, project: Project, table: Table, file: TomlFile, severity: Severity) -> None:
        self._project, self._table, self._file, self._severity = project, table, file, severity

    def checks(self, lines: _Lines) -> Iterator[Check]:
        for name in _listed(lines.not_null):
            yield self._at(name, self._not_null)
        for key in map(_listed, _listed(lines.unique)):
            names = [self._at(name, lambda column: column.name) for name in key]
            if not names:
                raise self._file.error("unique", "a unique key needs at least one column.")
            yield unique_check(
                f"unique:{'+'.join(names)}", self._severity, self._table, names, self._file.origin
            )
        for name, values in lines.accepted.items():
            yield self._at(name, self._accepted, values)
        for name, ends in lines.range.items():
            yield self._at(name, self._range, ends)
        for name, other in lines.references.items():
            yield self._at(name, self._reference, other)

    def _at(self, name: str, make: Callable[..., Any], *more: object) -> Any:
        try:
            if not (column := self._table.find(name)):
                raise unknown_name(f"column of {self._table.short_name} named", name, self._table.names)
            return make(column, *more)
        except InputError as error:
            raise self._file.error(name, error) from None

    def _of_rows(self, kind: str, column: Column, fault: str, holds: str, condition: exp.Expr) -> Check:
        name, whose = f"{kind}:{column.name}", f"Rows whose {column.name} {fault}"
        return Check.from_condition(
            name, self._severity, whose, f"{column.name} {holds}.", condition, self._file.origin
        )

    def _not_null(self, column: Column) -> Check:
        return self._of_rows(
            "not_null", column, "is NULL", "is never NULL", build.column(column.name).is_(exp.null())
        )

    def _accepted(self, column: Column, values: list[object]) -> Check:
        if not values:
            raise InputError(f"list at least one accepted value of {column.name}.")
        outside = _compared(column).isin(*(_value(column, value) for value in values)).not_()
        return self._of_rows(
            "accepted", column, "is not an accepted value", "has only accepted values", outside
        )

    def _range(self, column: Column, ends: _Range) -> Check:
        given = {word: end for word, end in (("below", ends.min), ("above", ends.max)) if end is not None}
        if not given:
            raise InputError(f"the range of {column.name} needs min, max or both.")
        if pa.types.is_string(column.type) and any(isinstance(end, int | float) for end in given.values()):
            raise InputError(
                f"{column.name} is text, in which '10' comes before '9'. Quote the ends, or use SQL."
            )
        tests = [
            (exp.LT if word == "below" else exp.GT)(this=_compared(column), expression=_value(column, end))
            for word, end in given.items()
        ]
        fault = "is " + " or ".join(f"{word} {end}" for word, end in given.items())
        return self._of_rows("range", column, fault, "stays in its range", exp.or_(*tests))

    def _reference(self, column: Column, other: str) -> Check:
        name, _, key = other.strip().rpartition(".")
        if not name:
            raise InputError(f'write what {column.name} refers to as "TABLE.COLUMN".')
        name = _table_named(self._project, name)
        known = self._project.tables[name].column(key) if name in self._project.tables else None
        ours, theirs = build.column(column.name, "t"), build.column(key)
        # Engines compare text with a number in different ways.
        as_text = pa.types.is_string(column.type) or (known and pa.types.is_string(known.type))
        left, right = (build.text(ours), build.text(theirs)) if as_text else (ours, theirs)
        found = build.column("sqlkit_key", "k")
        keys = build.select([build.named(right, found.name)], name).distinct()
        orphans = exp.and_(ours.is_(exp.null()).not_(), found.is_(exp.null()))
        query = build.select(build.columns(self._table.names, "t"), exp.table_("new_rows"), orphans)
        query = query.join(build.relation(keys, "k"), on=left.eq(found), join_type="left")
        return Check(
            f"references:{column.name}",
            self._severity,
            f"Rows whose {column.name} is not in {other}: {{count}}.",
            SqlFile(self._file.origin, "", {}, query),
            (column.name,),
            holds=f"Every {column.name} is in {other}.",
        )


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _compared(column: Column) -> exp.Expr:
    value = build.column(column.name)
    return exp.cast(value, exp.DType.DATE) if pa.types.is_timestamp(column.type) else value


def _value(column: Column, value: object) -> exp.Expr:
    """A value of the file, as a literal that every engine compares with the column alike."""
    kind, is_number = column.type, isinstance(value, int | float) and not isinstance(value, bool)
    if pa.types.is_string(kind) and (isinstance(value, str) or type(value) in (int, date)):
        return build.literal(str(value))
    if pa.types.is_temporal(kind) and (isinstance(value, str) or type(value) is date):
        return build.literal(_ISO_DAY.start(str(value)))
    if pa.types.is_boolean(kind) and isinstance(value, bool):
        return build.literal(value)
    if pa.types.is_floating(kind) and is_number:
        return build.typed(build.literal(value), column).unalias()
    if (pa.types.is_integer(kind) or pa.types.is_decimal(kind)) and is_number:
        return build.literal(Decimal(str(value)))
    hint = " Give a day, such as 2021-08-14." if pa.types.is_temporal(kind) else ""
    raise InputError(f"{column.name} is {type_name(kind)}, and cannot be compared with {value!r}.{hint}")
