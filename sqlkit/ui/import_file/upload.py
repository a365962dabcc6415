"""The file that this tab has uploaded, and the run that loads it."""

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
from sqlkit.ui import formatting, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.editor import Draft
from sqlkit.ui.runs import panel

T = TypeVar("T")
# The readers' messages name options of the command line. These are the same options as fields of this page.
_OPTIONS_AS_FIELDS = {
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
    """An uploaded file, with the results of reading it and the user's DDL. It lives in the session state."""

    def __init__(self, file: UploadedFile) -> None:
        self.key, self._file = file.file_id, file
        self.last_load: tuple[str, ReadOptions, bool] | None = None
        """The table, the options and `append` of the last `start_load`."""
        self.lost_edits = 0
        """How often a new proposal has replaced DDL that the user had edited."""
        self._proposed_ddl, self._draft = "", Draft()
        self._results: dict[str, tuple[object, Any]] = {}

    def ddl_draft(self, proposed_ddl: str) -> Draft:
        """Return the editor's draft. It keeps the user's edits until the proposal changes."""
        if proposed_ddl != self._proposed_ddl:
            self.lost_edits += self._draft.text != Draft(self._proposed_ddl).text
            self._proposed_ddl, self._draft = proposed_ddl, Draft(proposed_ddl)
        return self._draft

    def read(self, reader: Callable[[Path], T]) -> T:
        """Call `reader` on a temporary copy of the file."""
        name = PureWindowsPath(self._file.name).name.strip(". \0")[-80:] or "file"
        with TemporaryDirectory() as folder:
            path = Path(folder) / name
            path.write_bytes(self._file.getbuffer())
            return reader(path)

    def memoize(self, step: str, inputs: object, work: Callable[[], T]) -> T:
        """Return `work()`. Its result or `InputError` is reused until the `inputs` of this `step` change."""
        if step not in self._results or self._results[step][0] != inputs:
            try:
                with st.spinner("Reading the file"):
                    self._results[step] = inputs, work()
            except InputError as error:
                self._results[step] = inputs, error
        if isinstance(result := self._results[step][1], InputError):
            raise result
        return cast(T, result)

    def start_load(
        self, workspace: Workspace, table: str, options: ReadOptions, append: bool, **flags: bool
    ) -> Run:
        self.last_load = table, options, append
        files = [(self._file.name, self._file)]
        return workspace.upload(table, files, options, append=append, wait=False, **flags)


def show_uploader() -> Upload | None:
    file = st.file_uploader(
        "File", label_visibility="collapsed", on_change=url_widgets.set_params, kwargs={"run": None}
    )
    upload: Upload | None = st.session_state.get("import")
    if not (file and upload and upload.key == file.file_id):
        upload = st.session_state["import"] = Upload(file) if file else None
    return upload


def show_run(upload: Upload | None) -> bool:
    """Show the load that the URL names, and return whether there is one."""
    if not (run := panel.run_in_url("run")):
        return False
    write_buttons.show_error("run")
    panel.show_run(run, None, "run")
    if run.is_in_effect and run.action == "load":
        label = formatting.escape(f"Query {run.short_target} in the Workbench")
        layout.page_link("workbench", label, {"table": run.target}, icon=":material/code:")
    elif (
        upload
        and (last_load := upload.last_load)
        and not run.active
        and page_context.snapshot().report(run.id).needs_allow_shrink
    ):
        panel.start_button(
            "Preview again, and allow shrinking",
            lambda workspace: upload.start_load(workspace, *last_load, dry_run=True, allow_shrink=True),
            None,
        )
    return True


def reader_message(message: object) -> str:
    """Reword a reader's message, so that it names this page's fields instead of command-line options."""
    text = str(message)
    for option, field in _OPTIONS_AS_FIELDS.items():
        text = re.sub(option, field, text)
    return text
