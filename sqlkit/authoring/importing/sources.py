"""The files of the project that is imported: a folder, or a ZIP file, which is never unpacked to disk."""

import os
import posixpath
import re
import stat
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO

from sqlkit.authoring.importing.symbols import SYMBOL
from sqlkit.errors import InputError
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS, require_allowed_length

SHELL_SUFFIXES, SQL_SUFFIXES = (".sh",), (".sql", ".hql")
MAX_FILES, MAX_SCRIPTS = 100_000, 5_000
MAX_ZIP_BYTES = 200 * 2**20
"""The most that the scripts in a ZIP file may hold, once unpacked."""
_MAX_FILE_BYTES = 4 * MAX_SQL_CHARACTERS

Opener = Callable[[], IO[bytes]]


class Sources:
    """A project's files by their relative paths. A file is read only when its text is needed."""

    def __init__(self, title: str, openers: Mapping[str, Opener], scripts: list[str] | None = None) -> None:
        self.title, self._openers = title, openers
        self.scripts = scripts or sorted(filter(_is_script, openers))
        if not self.scripts:
            raise InputError("it has no .sql, .hql or .sh file.", file=title)
        if len(self.scripts) > MAX_SCRIPTS:
            raise InputError(f"it has more than {MAX_SCRIPTS:,} scripts. Import it in parts.", file=title)
        self.used_by: dict[str, str] = {}
        """For each file that a shell script reads, that script."""
        self._texts: dict[str, str] = {}
        self._by_name = defaultdict[str, list[str]](list)
        for path in openers:
            self._by_name[posixpath.basename(path)].append(path)

    def text(self, file: str) -> str:
        if file not in self._texts:
            self._texts[file] = self._read(file)
        return self._texts[file]

    def is_shell(self, file: str) -> bool:
        return file.lower().endswith(SHELL_SUFFIXES) or self.text(file).startswith("#!")

    def find(self, path: str, script: str) -> str | None:
        """Return the file that `script` means by `path`, which is usually its place on a server."""
        folder = posixpath.dirname(script)
        if (relative := posixpath.normpath(posixpath.join("/", folder, path))[1:]) in self._openers:
            return relative

        def closeness(file: str) -> tuple[int, int]:
            parts = file.split("/")
            return _shared_start(parts[::-1], path.split("/")[::-1]), _shared_start(parts, script.split("/"))

        files = sorted(self._by_name.get(posixpath.basename(path), ()), key=closeness, reverse=True)
        return files[0] if files and closeness(files[0]) not in map(closeness, files[1:2]) else None

    def _read(self, file: str) -> str:
        try:
            with self._openers[file]() as stream:
                content = stream.read(_MAX_FILE_BYTES + 1)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(error, "strerror", None) or "it is damaged or encrypted"
            raise InputError(f"it cannot be read: {cause}.", file=file) from error
        if len(content) > _MAX_FILE_BYTES:
            raise InputError(f"it is longer than {MAX_SQL_CHARACTERS:,} characters.", file=file)
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError("it is not UTF-8 text; save it as UTF-8.", file=file) from error
        if "\0" in text or SYMBOL.search(text):
            raise InputError("it has a NUL or a private-use character, which no script needs.", file=file)
        require_allowed_length(text, file)
        return re.sub(r"\r\n?", "\n", text)


def read_folder(folder: Path) -> Sources:
    """List a folder. Hidden files are left out, and so are the tables and tasks of a workspace inside it."""
    if not folder.is_dir():
        raise InputError("there is no such folder or ZIP file.", file=str(folder))
    openers: dict[str, Opener] = {}
    for parent, folders, files in os.walk(folder):
        own = ("tables", "tasks", "checks", "queries", "landing") if "sqlkit.toml" in files else ()
        folders[:] = [name for name in folders if not name.startswith(".") and name not in own]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            name = os.fsencode(path.relative_to(folder).as_posix())
            openers[name.decode(errors="replace")] = partial(_open_inside, folder, path)
        if len(openers) > MAX_FILES:
            raise InputError(
                f"it has more than {MAX_FILES:,} files. Name a smaller folder.", file=str(folder)
            )
    return Sources(folder.resolve().name, openers)


def read_script_file(path: Path) -> Sources:
    """Return one script, whatever its suffix. It may run or source the files beside it."""
    beside = path.parent.iterdir() if path.is_file() else ()
    openers: dict[str, Opener] = {file.name: partial(_open_inside, path.parent, file) for file in beside}
    return Sources(path.name, {**openers, path.name: lambda: path.open("rb")}, [path.name])


def read_zip(file: Path | IO[bytes], title: str) -> Sources:
    try:
        archive = zipfile.ZipFile(file)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise InputError("it is not a ZIP file, or it is damaged.", file=title) from error
    if len(archive.filelist) > MAX_FILES:
        raise InputError(f"it has more than {MAX_FILES:,} files.", file=title)
    entries: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.filelist:
        name = entry.filename.replace("\\", "/")
        if re.match(r"/|[A-Za-z]:", name) or ".." in name.split("/"):
            raise InputError(f"the path {name[:200]} leaves the folder.", file=title)
        name = posixpath.normpath(name)
        if entry.is_dir() or re.search(r"(^|/)(\.|__MACOSX/)", name):
            continue
        if entries.setdefault(name, entry) is not entry:
            raise InputError(f"it has {name[:200]} twice.", file=title)
    if sum(entry.file_size for name, entry in entries.items() if _is_script(name)) > MAX_ZIP_BYTES:
        raise InputError(f"its scripts unpack to more than {MAX_ZIP_BYTES >> 20} MB.", file=title)
    # Zipping a folder usually puts its name in front of every path.
    tops = {name.partition("/")[0] + "/" for name in entries}
    top = tops.pop() if len(tops) == 1 and all("/" in name for name in entries) else ""
    openers = {
        name.removeprefix(top): partial(_open_entry, archive, entry) for name, entry in entries.items()
    }
    return Sources(top.rstrip("/") or title.removesuffix(".zip"), openers)


def _shared_start(first: list[str], second: list[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, first, second))))


def _is_script(name: str) -> bool:
    return name.lower().endswith((*SHELL_SUFFIXES, *SQL_SUFFIXES))


def _open_inside(folder: Path, path: Path) -> IO[bytes]:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise OSError(0, "it is a link that leaves the folder")
    if not path.is_file():
        raise OSError(0, "it is not an ordinary file")
    return path.open("rb")


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise OSError(0, "it is a link")
    # Python limits the output of only these methods. With others, a small entry could fill the memory.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise OSError(0, "it is not compressed with Deflate")
    return archive.open(entry)
