"""What a tab has on the Workbench, and how the URL names it."""

from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field

import streamlit as st
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter import read_script
from sqlkit.runs.records import now
from sqlkit.sql import build
from sqlkit.ui import page_context, url_widgets
from sqlkit.ui.editor import Draft
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.data.quotes import straightened
from sqlkit.ui.workbench.data.saved import SavedQuery, saved_query

VALUE_PREFIX = "p."
_SOURCES = ("script", "query", "table")
_KEPT_JOBS = 20


@dataclass
class WorkbenchState:
    draft: Draft = field(default_factory=Draft)
    saved: SavedQuery | None = None
    """The query that the draft was opened from."""
    values: dict[str, str] = field(default_factory=dict)
    entry: HistoryEntry | None = None
    job: ScriptJob | None = None
    asked: str = ""
    """`run`, `explain` or `open`, for the drawing that is about to begin. `open` runs it if it only reads."""
    asked_at: int | None = None
    """The turn that the browser showed when Run was pressed."""
    turn: int = 0
    """How many scripts this tab has started."""
    last_started: object = None
    kept: str = ""
    """The draft's text when it was last opened, run or saved."""
    address: dict[str, str] = field(default_factory=dict)
    complaint: str = ""
    busy: bool = False
    """The job was at work when this drawing began. The whole page goes by this, even if it ends."""

    @property
    def edited(self) -> bool:
        return not self.saved or self.saved.text.strip() != self.draft.text.strip()

    def request(self, action: str, revision: str | None = None, turn: int | None = None) -> None:
        """`revision` and `turn` are those of the drawing in which the user asked."""
        if revision in (None, self.draft.revision):
            self.asked, self.asked_at = action, turn
        else:
            self.complaint = "Nothing was run: the script changed before that click arrived. Press Run again."

    def take_ask(self, request: object) -> str:
        """Pressing Run again before the answer has come is impatience, and must not insert rows twice."""
        asked, turn, self.asked, self.asked_at = self.asked, self.asked_at, "", None
        return "" if turn not in (None, self.turn) and request == self.last_started else asked

    def new(self, text: str = "", saved: SavedQuery | None = None) -> None:
        if self.draft.text.strip() not in ("", self.kept.strip()):
            history().save(HistoryEntry(self.draft.text, now(), self.values, state="not run"))
        if self.job and not self.job.writes:
            self.job.cancel()
        self.draft, self.saved, self.values, self.entry, self.job = Draft(text), saved, {}, None, None
        self.kept = self.draft.text
        self.name_in_url()

    def open_query(self, name: str, values: dict[str, str] | None = None) -> None:
        try:
            saved = saved_query(page_context.project(), name)
        except InputError as error:
            self.complaint = str(error)
            return
        self.new(saved.text, saved)
        if values is None:
            values = next((entry.values for entry in history().newest(200) if entry.query == saved.name), {})
        elif not saved.fault and (
            stray := sorted(values.keys() - set(read_script(saved.text).parameter_names))
        ):
            # Running it on its defaults would answer another question than the link's.
            self.complaint = f"The link gives {', '.join(stray)}, which {saved.name} does not take."
        self.complaint = self.complaint or ("" if saved.text else saved.fault)
        self.values, self.asked = dict(values), "" if self.complaint else "open"
        self.name_in_url()

    def open_entry(self, entry_id: int) -> None:
        if not (entry := history().get(entry_id)):
            self.complaint = "That script is not in the history."
            return
        saved = None
        with suppress(InputError):
            saved = saved_query(page_context.project(), entry.query)
        self.new(entry.text, saved)
        self.values, self.entry, self.job = dict(entry.values), entry, jobs().get(entry_id)
        self.name_in_url()

    def open_table(self, name: str) -> None:
        self.new(exp.select("*").from_(build.table(name)).limit(100).sql("hive", pretty=True))
        self.asked = "open"

    def straighten_quotes(self) -> None:
        self.draft, self.job, self.entry = Draft(straightened(self.draft.text)), None, None

    def take(self, job: ScriptJob) -> None:
        url_widgets.set_params(statement=None)
        self.job, self.entry, self.kept = job, job.entry, self.draft.text
        known = jobs()
        known[job.entry.id] = job
        for old in [each for each in list(known.values())[:-_KEPT_JOBS] if each.ended]:
            known.pop(old.entry.id, None)
        self.name_in_url()

    def name_in_url(self) -> None:
        """A saved query goes by its name and values. Anything else, and whatever writes, by its history."""
        writes = (self.job and self.job.writes) or (self.entry and self.entry.runs)
        if self.saved and not self.edited and not writes:
            given = {f"{VALUE_PREFIX}{name}": value for name, value in self.values.items() if value}
            address = {"query": self.saved.name, **given}
        else:
            address = {"script": str(self.entry.id)} if self.entry else {}
        url_widgets.set_params(**{**dict.fromkeys([*_in_url(), "run"]), **address})
        self.address = address


def open_desk() -> WorkbenchState:
    desk: WorkbenchState = st.session_state.setdefault("desk", WorkbenchState())
    url = _in_url()
    if url and url != desk.address:
        undo = url_widgets.params().get("run")
        if "script" in url:
            desk.open_entry(url_widgets.run_id("script") or 0)
        elif "query" in url:
            given = {n.removeprefix(VALUE_PREFIX).lower(): v for n, v in url.items() if n not in _SOURCES}
            desk.open_query(url["query"], given)
        elif "table" in url:
            desk.open_table(url["table"])
        url_widgets.set_params(run=undo)
    elif not url:
        # Going to another page empties the URL.
        url_widgets.set_params(**desk.address)
    desk.busy = bool(desk.job and not desk.job.ended)
    return desk


def history() -> ScriptHistory:
    return ScriptHistory(page_context.project())


@st.cache_resource(show_spinner=False)
def jobs() -> OrderedDict[int, ScriptJob]:
    """By their entries in the history, so that a reload finds its results, or what is still running."""
    return OrderedDict()


def _in_url() -> dict[str, str]:
    return {n: v for n, v in url_widgets.params().items() if n in _SOURCES or n.startswith(VALUE_PREFIX)}
