"""What earlier imports wrote. With it, the next one tells an edited file from an outdated one."""

import hashlib
from pathlib import Path

import msgspec

from sqlkit.project import Project
from sqlkit.project.stores import read_json_file

FORMAT = 1


class ImportedTask(msgspec.Struct):
    project: str
    """The name of the folder or the ZIP file."""
    file: str
    target: str


class ImportRecord(msgspec.Struct):
    format: int = FORMAT
    files: dict[str, str] = {}
    """The hash of each file as it was written, by its path in the workspace."""
    tasks: dict[str, ImportedTask] = {}


def record_path(project: Project) -> Path:
    return project.state_folder / "imports.json"


def read_record(project: Project) -> ImportRecord:
    record = read_json_file(record_path(project), ImportRecord, FORMAT, "the record of imports")
    return record or ImportRecord()


def content_hash(content: bytes) -> str:
    """Line endings are ignored, since git may convert them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
