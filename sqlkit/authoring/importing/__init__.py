"""Import an existing Hive project: its DDL becomes tables/, and each of its jobs a task of kind `script`.

`sources` lists the files, `shell/` finds the SQL in shell scripts, and `jobs` splits it into jobs. `plan`
decides what each becomes, and `install` validates and writes the files. Nothing is ever executed.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

from sqlkit.authoring.importing.install import install
from sqlkit.authoring.importing.plan import make_plan
from sqlkit.authoring.importing.record import ImportRecord, read_record
from sqlkit.authoring.importing.report import ImportRow
from sqlkit.authoring.importing.sources import read_folder, read_script_file, read_zip
from sqlkit.authoring.scaffold import NewTask, require_free_name
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.locks import IMPORT_LOCK, file_lock
from sqlkit.sql.periods import Period

__all__ = ["ImportRow", "import_project", "import_script"]


def import_project(
    project: Project,
    source: Path | IO[bytes],
    variables: Mapping[str, str] | None = None,
    date_format: str | None = None,
    dry_run: bool = False,
) -> list[ImportRow]:
    """Import a folder or a ZIP file, and return a row for each thing found."""
    project.require_operator()
    period = Period(date_format) if date_format else None
    if not isinstance(source, Path):
        sources = read_zip(source, Path(str(getattr(source, "name", "The ZIP file"))).name)
    else:
        sources = read_zip(source, source.name) if source.is_file() else read_folder(source)
    with file_lock(project.state_folder, IMPORT_LOCK):
        record = read_record(project)
        plan = make_plan(project, sources, variables or {}, period, record)
        install(project, plan, record, dry_run=dry_run)
    return sorted(plan.rows, key=lambda row: row.file)


def import_script(
    project: Project,
    name: str,
    path: Path,
    variables: Mapping[str, str] | None = None,
    partition_format: str | None = None,
) -> NewTask:
    """Make the task `name` from a file with one job. If any of it is refused, nothing is written."""
    project.require_operator()
    period = Period(partition_format) if partition_format else None
    with file_lock(project.state_folder, IMPORT_LOCK):
        name = require_free_name(project, name)
        plan = make_plan(project, read_script_file(path), variables or {}, period, ImportRecord(), name)
        files = install(project, plan, None, dry_run=False, all_or_nothing=True)
    if error := next((row.error for row in plan.rows if row.error), None):
        file = str(path.parent / error.file)
        raise InputError(error.message, file=file, line=error.line) from error
    notes = [note for row in plan.rows if row.kind != "other" for note in row.notes]
    return NewTask(name, files, notes)
