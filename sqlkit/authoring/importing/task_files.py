"""The text of an imported task's files, and the way back from a line of them to the project."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from sqlglot import ErrorLevel
from sqlglot.errors import UnsupportedError

from sqlkit.authoring.importing.business_date import (
    DateVariables,
    JobDates,
    has_bare_date,
)
from sqlkit.authoring.importing.jobs import Job, written_by
from sqlkit.authoring.importing.record import ImportedTask
from sqlkit.authoring.importing.report import ImportRow
from sqlkit.authoring.importing.selection import Candidate
from sqlkit.authoring.importing.statements import Part
from sqlkit.authoring.importing.symbols import SYMBOL
from sqlkit.errors import InputError
from sqlkit.sql.parsing.user_sql import parse_user_query
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.tables import short_name

SCRIPT_FILE, FIRST_LOAD_FILE = "script.sql", "first_load.sql"
Locate = Callable[[str, int | None], InputError]
"""Turns a message and a line of a written file into an error at its place in the project."""


@dataclass
class Item:
    """A table or a task: files that are written together or not at all."""

    row: ImportRow
    files: dict[str, str]
    """Their texts by their paths in the workspace."""
    locators: dict[str, Locate] = field(default_factory=dict)
    task: ImportedTask | None = None
    first_load_row: ImportRow | None = None


def script_item(
    candidate: Candidate, dates: Mapping[Job, JobDates], pattern: str, external: Sequence[str]
) -> Item:
    """`pattern` is the business date's format, and `external` has the external tables to allow."""
    job, first_load, row = candidate.job, candidate.first_load, candidate.row
    scripts = {SCRIPT_FILE: job} | ({FIRST_LOAD_FILE: first_load} if first_load else {})
    item, variables = Item(row, {}), DateVariables(pattern, scripts.values())
    for file, script in scripts.items():
        path = f"tasks/{row.name}/{file}"
        item.files[path] = variables.fill(script, dates[script])
        item.locators[path] = partial(_locate, script.parts)
    if first_row := candidate.first_load_row:
        item.first_load_row, first_row.name = first_row, row.name
        first_row.notes.insert(0, f"It is the first load of {row.name}.")
    settings = {"kind": "script", "description": _description(job), "target": short_name(candidate.target)}
    clocks = [steps for script in scripts.values() if (steps := dates[script].clock) is not None]
    if variables.names or first_load or clocks or _adds_rows(job):
        settings |= {"format": pattern, "date": variables.business_date or ""}
    if clocks:
        settings["clock"] = ", ".join(clocks[0]) or "+0 day"
        row.notes.append(f"It reads the clock, which now shows the business date {settings['clock']}.")
    lines = _assignments(settings) + ["", "[dates]"] * bool(variables.derived)
    for name, (shift, format) in variables.derived.items():
        parts = _assignments({"shift": shift, "format": format or ""})
        lines.append(f"{name} = {{ {', '.join(parts)} }}" if format else f"{name} = {_quoted(shift)}")
    for name in external:
        lines += ["", f"[tables.{_quoted(short_name(name))}]", "overwrite_external = true"]
    item.files[f"tasks/{row.name}/task.toml"] = "\n".join(lines) + "\n"
    if (part := has_bare_date(job, dates[job])) and not pattern.isalpha():
        row.refuse(part.error_at(f"outside quotes, Hive reads a date formatted as {pattern} as arithmetic."))
    return item


def view_item(view: s.CreateView, part: Part, row: ImportRow) -> Item:
    """The SELECT is generated again, since a task's tables need their databases."""
    try:
        select = view.query.sql("hive", pretty=True, unsupported_level=ErrorLevel.RAISE)
        is_same = parse_user_query(select, row.file).sql("hive") == view.query.sql("hive")
    except (UnsupportedError, InputError):
        select, is_same = "", False
    if view.columns or not is_same or SYMBOL.search(part.code):
        row.refuse(part.error_at("this view cannot be converted. Write it as a task of kind view."))
    lines = _assignments({"kind": "view", "description": view.comment, "target": short_name(view.table)})
    files = {
        f"tasks/{row.name}/select.sql": f"{select}\n",
        f"tasks/{row.name}/task.toml": "\n".join(lines) + "\n",
    }
    return Item(row, files, dict.fromkeys(files, lambda message, line: part.error_at(message)))


def _adds_rows(job: Job) -> bool:
    """Return whether a job builds on its own output. Its runs then need dates, even if its SQL has none."""
    cleared, writes = set[str](), set(job.writes)
    for part in job.parts:
        for one in part.statements:
            if (job.only([part]).reads & writes) - cleared:
                return True
            if isinstance(one, s.Insert) and not one.overwrite and one.table in writes - cleared:
                return True
        cleared.update(written_by(part))
    return False


def _description(job: Job) -> str:
    """Return the first comment above the job's first statement, or else where the job came from."""
    heading = SYMBOL.sub("", job.parts[0].before) if job.parts[0].text else ""
    comments = (line.strip("-=*# \t") for line in heading.splitlines() if line.lstrip().startswith("--"))
    return next(filter(None, comments), f"Imported from {job.title.rpartition('/')[2]}.")[:200]


def _assignments(settings: Mapping[str, str]) -> list[str]:
    return [f"{key} = {_quoted(value)}" for key, value in settings.items() if value]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", " ")


def _locate(parts: Sequence[Part], message: str, line: int | None) -> InputError:
    end = 1
    for part in parts:
        start = end + part.before.count("\n")
        end = start + part.text.count("\n")
        if part.text and (line or 1) <= end:
            return part.error_at(message, (line or 1) - start + 1)
        end += part.after.count("\n")
    return parts[-1].error_at(message)
