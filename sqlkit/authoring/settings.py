"""Set a check, a schedule or a connection in its TOML file. The file keeps its comments and its layout."""

import re
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import msgspec
import tomlkit

from sqlkit.authoring.files import current_text, editing, replace_file, with_changes, write_changes
from sqlkit.checks.declared import FOLDER, find_check_files, read_declared_checks
from sqlkit.errors import InputError, RefusedError
from sqlkit.project import Connection, Project
from sqlkit.project.config_files import TomlFile, secret_files
from sqlkit.project.settings import EMBEDDED
from sqlkit.project.task_versions import VersionStore
from sqlkit.sql.tables import Table
from sqlkit.tasks import read_task
from sqlkit.tasks.schedule import Schedule, require_valid_partition_rule

_LISTS = ("not_null", "unique")
_SEVERITIES = ("block", "warn")
_PASSWORDS = "passwords"


def declare_check(
    project: Project,
    table: Table,
    kind: str,
    columns: Sequence[str],
    value: object = None,
    severity: str = "block",
) -> str:
    """Add a line to the table's checks, in place of one of that kind on those columns. Return the file."""
    if not columns:
        raise InputError("Choose a column to check.")
    with editing(project) as saved:
        origin, document = _checks_file(saved, table)
        _drop_check(document, kind, columns)
        section = document.setdefault(severity, tomlkit.table())
        if kind not in _LISTS:
            section.setdefault(kind, tomlkit.table())[columns[0]] = inline_table(value)
        else:
            if isinstance(listed := section.setdefault(kind, []), str):
                section[kind] = [listed]
            section[kind].extend([list(columns)] if kind == "unique" else columns)
        changes = {origin: tomlkit.dumps(document)}
        try:
            read_declared_checks(with_changes(saved, changes), table)
        except InputError as error:
            raise InputError(error.message) from error
        write_changes(saved.root, changes)
    return origin


def remove_check(project: Project, table: Table, name: str) -> None:
    """Remove a declared check by its name, such as not_null:order_id."""
    kind, _, columns = name.partition(":")
    with editing(project) as saved:
        origin, document = _checks_file(saved, table)
        if not _drop_check(document, kind, columns.split("+")):
            raise InputError(f"{origin} has no check {name}.")
        write_changes(saved.root, {origin: tomlkit.dumps(document)})


def _checks_file(project: Project, table: Table) -> tuple[str, tomlkit.TOMLDocument]:
    files = [
        path for path, name in find_check_files(project).items() if name == table.name and path.is_file()
    ]
    if not (files or re.fullmatch(r"\w+\.\w+", table.name)):
        raise InputError(f"{table.short_name} cannot name a file of checks.")
    origin = project.origin(files[0]) if files else f"{FOLDER}/{table.short_name}.toml"
    return origin, _document(project, origin)


def _drop_check(document: Mapping[str, Any], kind: str, columns: Sequence[str]) -> bool:
    wanted, found = [name.lower() for name in columns], False
    for section in (document[name] for name in _SEVERITIES if kind in document.get(name, ())):
        entries = [section[kind]] if isinstance(section[kind], str) else section[kind]
        for entry in list(entries):
            names = [name.lower() for name in ([entry] if isinstance(entry, str) else entry)]
            if names == wanted or (kind == "not_null" and names[0] in wanted):
                found = True
                del entries[entries.index(entry) if kind in _LISTS else entry]
        if not entries and kind in section:
            del section[kind]
    return found


def read_schedule(settings: Mapping[str, object]) -> Schedule:
    return _convert(settings, Schedule)


def set_schedule(project: Project, name: str, settings: Mapping[str, object] | None) -> None:
    """Change settings of a task's schedule on this connection. None removes one, or the schedule."""
    with editing(project) as saved:
        task, store = read_task(saved, name), VersionStore(saved, name.lower())
        store.record(task.folder, task.target.names)
        document = _document(saved, task.file.origin)
        override = document.get("on", {}).get(saved.connection_name, {})
        holder = override if "schedule" in override else document
        if settings is None:
            holder.pop("schedule", None)
        else:
            _update(holder.setdefault("schedule", tomlkit.table()), settings)
        changes = {task.file.origin: tomlkit.dumps(document)}
        changed = read_task(with_changes(saved, changes), name)
        require_valid_partition_rule(changed.spec.schedule, changed.period, changed.file)
        if changed.file.text != task.file.text:
            write_changes(saved.root, changes)
            store.record(task.folder, task.target.names, saved.user, "Changed the schedule.")


def why_no_connection_form(project: Project) -> str:
    """Return why connections cannot be set from the app, or ''. Others could send its passwords anywhere."""
    is_shared = project.visitor is not None or project.settings.sharing.sign_in
    return (
        "This app is shared, so its connections are set in sqlkit.toml, on its server." if is_shared else ""
    )


def set_connection(project: Project, name: str, settings: Mapping[str, object], password: str = "") -> None:
    """Add a connection, or change these settings of one. A password goes to the secrets file."""
    if cause := why_no_connection_form(project):
        raise RefusedError(cause)
    if not re.fullmatch(r"[\w-]{1,60}", name) or name == EMBEDDED:
        raise InputError(
            f"'{name}' cannot name a connection: use letters, digits, _ and -, but not {EMBEDDED}."
        )
    if "password" in settings:
        raise InputError("A password is never written to sqlkit.toml.")
    with editing(project) as saved:
        document = _document(saved, "sqlkit.toml")
        section = document.setdefault("connections", tomlkit.table(True)).setdefault(name, tomlkit.table())
        _update(section, {**settings, **({"password_secret": f"{_PASSWORDS}.{name}"} if password else {})})
        text = tomlkit.dumps(document)
        _convert(tomllib.loads(text)["connections"][name], Connection)
        if password:
            _save_password(saved, name, password)
        write_changes(saved.root, {"sqlkit.toml": text})


def _save_password(project: Project, name: str, password: str) -> None:
    path = secret_files(project.root)[0]
    document = _document(project, project.origin(path))
    document.setdefault(_PASSWORDS, tomlkit.table())[name] = password
    path.parent.mkdir(exist_ok=True)
    path.touch(0o600)
    path.chmod(0o600)
    if not (ignored := path.with_name(".gitignore")).exists():
        ignored.write_text(f"{path.name}\n", encoding="utf-8")
    replace_file(path, tomlkit.dumps(document).encode())


def _document(project: Project, origin: str) -> tomlkit.TOMLDocument:
    exists = current_text(project, origin) is not None
    return tomlkit.parse(TomlFile(project.root / origin, origin).text if exists else "")


def _update(table: MutableMapping[str, Any], settings: Mapping[str, object]) -> None:
    for key, value in settings.items():
        if value is None:
            table.pop(key, None)
        elif table.get(key) != value:
            table[key] = value


def inline_table(value: object) -> object:
    if not isinstance(value, Mapping):
        return value
    (table := tomlkit.inline_table()).update(value)
    return table


def _convert(settings: Mapping[str, object], shape: type[Any]) -> Any:
    try:
        return msgspec.convert({key: value for key, value in settings.items() if value is not None}, shape)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at ")
        raise InputError(f"{path.replace('$.', '')} is not valid." if path else f"{cause}.") from error
