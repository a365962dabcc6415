"""The file of this tab, and what has been worked out from it."""

import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from sqlkit.api import Workspace
from sqlkit.errors import InputError
from sqlkit.readers import ReadOptions
from sqlkit.runs.records import Run
from sqlkit.ui import formatting
from sqlkit.ui.editor import Draft

T = TypeVar("T")
# The loader names the command line's flags.
_FIELDS = {
    r"Name its encoding with --encoding": "Choose its Encoding above",
    r"Give the decimal mark with --decimal \. or --decimal ,": "Choose the Decimal mark above.",
    r"with --decimal (.)": r"with the decimal mark \1",
    r"Give the order with --day-first or --month-first\.": "Choose the order under Dates above.",
    r"give --header-line (\d+)": r"set Header to Line \1",
    r"give --skip-footer 0": "set Footer to None",
    r"give --skip-footer (\d+)": r"set Footer to Last \1",
    r"--skip-footer (\d+)": r"a footer of \1",
    r"give --null ''": "choose (empty) under Means NULL",
    r"name it with --null": "add it under Means NULL",
    r"give --no-quotes": "choose “Are text” under Quotes",
    r"give --quotes": "choose “Enclose cells”",
    r"name the table's zone with --time-zone": "choose the table's Time zone above",
    r"--time-zone:": "Time zone:",
    r"give --no-header": "set Header to None",
    r"Add it, or give --partition \w+=VALUE": "Match a column with it, or give its value",
    r"--partition (?=\w)": "the partition ",
}


class Upload:
    def __init__(self, file: UploadedFile) -> None:
        self.key, self._file = file.file_id, file
        self._known: dict[str, tuple[object, Any]] = {}
        self.last_load: tuple[str, ReadOptions, bool] | None = None
        self._proposed, self._ddl = "", Draft()
        self.lost_edits = 0
        """How often a new proposal has replaced DDL that the user had edited."""

    def ddl(self, proposed: str) -> Draft:
        if proposed != self._proposed:
            self.lost_edits += self._ddl.text != Draft(self._proposed).text
            self._proposed, self._ddl = proposed, Draft(proposed)
        return self._ddl

    def read(self, reader: Callable[[Path], T]) -> T:
        name = PureWindowsPath(self._file.name).name.strip(". \0")[-80:] or "file"
        with TemporaryDirectory() as folder:
            path = Path(folder) / name
            path.write_bytes(self._file.getbuffer())
            return reader(path)

    def remembered(self, what: str, given: object, work: Callable[[], T]) -> T:
        """The last answer for `what`, a refusal too, for as long as `given` stays the same."""
        if what not in self._known or self._known[what][0] != given:
            try:
                with st.spinner("Reading the file"):
                    self._known[what] = given, work()
            except InputError as error:
                self._known[what] = given, error
        if isinstance(answer := self._known[what][1], InputError):
            raise answer
        return cast(T, answer)

    def start(
        self, workspace: Workspace, table: str, options: ReadOptions, append: bool, **flags: bool
    ) -> Run:
        self.last_load = table, options, append
        return workspace.upload(
            table, [(self._file.name, self._file)], options, append=append, wait=False, **flags
        )


def worded(message: object) -> str:
    """A message of the loader as Markdown that names this page's fields."""
    text = str(message)
    for flag, field in _FIELDS.items():
        text = re.sub(flag, field, text)
    return formatting.escape(text)
