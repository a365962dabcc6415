"""The backup file: a ZIP of the workspace's files, with a stamp file that gives the format's version."""

import os
import shutil
import zlib
from datetime import UTC, datetime
from pathlib import Path, PurePath
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec

from sqlkit.errors import InputError, RefusedError
from sqlkit.project.backup_manifest import SETTINGS_FILE, belongs_to_workspace, workspace_entries
from sqlkit.project.stores import require_known_format

BACKUP_FORMAT = 1
STAMP = "sqlkit-backup.json"
_MAX_STAMP_BYTES = 100_000
_UNREADABLE = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, UnicodeError)


class _Stamp(msgspec.Struct):
    format: int


def pack(folder: Path, file: Path) -> None:
    with file.open("wb") as output:
        with ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(STAMP, msgspec.json.encode({"format": BACKUP_FORMAT, "made": datetime.now(UTC)}))
            for name in workspace_entries(folder):
                try:
                    archive.write(folder / name, name)
                except UnicodeError as error:
                    raise InputError(f"The name of {str(name)!a} is not UTF-8 text. Rename it.") from error
        output.flush()
        os.fsync(output.fileno())


def unpack(file: Path, folder: Path) -> None:
    """Extract a backup. Only files and folders that can belong to a workspace are created, and no links."""
    try:
        with ZipFile(file) as archive:
            _require_stamp(archive, file)
            members = [member for member in archive.infolist() if member.filename != STAMP]
            _check_members(members, file, folder)
            for member in members:
                path = folder / member.filename
                (path if member.is_dir() else path.parent).mkdir(parents=True, exist_ok=True)
                if not member.is_dir():
                    with archive.open(member) as packed, path.open("wb") as output:
                        shutil.copyfileobj(packed, output)
                        output.flush()
                        os.fsync(output.fileno())
    except _UNREADABLE as error:
        raise InputError(
            f"{file} is damaged, or is not a sqlkit backup: {error}. Nothing was changed."
        ) from error


def _require_stamp(archive: ZipFile, file: Path) -> None:
    try:
        with archive.open(STAMP) as packed:
            stamp = msgspec.json.decode(packed.read(_MAX_STAMP_BYTES), type=_Stamp)
    except (KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{file} is not a sqlkit backup: it has no {STAMP} with a format in it.") from error
    require_known_format(str(file), stamp.format, BACKUP_FORMAT)


def _check_members(members: list[ZipInfo], file: Path, folder: Path) -> None:
    """Refuse an archive that is not a workspace, or that does not fit on the disk."""
    names = [PurePath(member.filename) for member in members]
    for name in (name for name in names if not belongs_to_workspace(name)):
        raise InputError(f"{file} holds {name}, which is not part of a workspace. Nothing was changed.")
    if SETTINGS_FILE not in names:
        raise InputError(f"{file} holds no {SETTINGS_FILE}. Nothing was changed.")
    needed, free = sum(member.file_size for member in members), shutil.disk_usage(folder).free
    if needed > free:
        raise RefusedError(
            f"{file} unpacks to {needed / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB free. "
            "Nothing was changed."
        )
