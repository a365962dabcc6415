"""The Workbench's session state, and the URL parameters that name its script."""

from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import streamlit as st
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter import read_script
from sqlkit.runs.records import now
from sqlkit.sql import build
from sqlkit.ui import page_context, url_widgets
from sqlkit.ui.editor import Draft
from sqlkit.ui.workbench.data.form import straighten_quotes
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.data.saved import SavedQuery, saved_query

ScriptAction = Literal["run", "explain", "open"]
"""What to do with the draft. "open" runs it with writing off, as when a link or a saved query is opened."""

VALUE_PREFIX = "p."
_SCRIPT_PARAMS = ("script", "query", "table")
_MAX_ENDED_JOBS = 20


@dataclass
class WorkbenchState:
    """One tab's script, form values and last job. Its methods are the callbacks of the page's buttons."""

    draft: Draft = field(default_factory=Draft)
    stored_text: str = ""
    """The draft's text when it was last opened, run or saved."""
    saved: SavedQuery | None = None
    """The saved query that the draft was opened from."""
    values: dict[str, str] = field(default_factory=dict)
    entry: HistoryEntry | None = None
    job: ScriptJob | None = None
    busy: bool = False
    """Whether the job was running when this rerun began. The whole page uses this, even if the job ends."""
    start_count: int = 0
    """How many scripts this tab has started."""
    last_inputs: object = None
    """The action, text, values and options of the last script that was started."""
    pending_action: ScriptAction | None = None
    start_count_at_click: int | None = None
    url_params: dict[str, str] = field(default_factory=dict)
    error: str = ""
    """A message to show once, at the next rerun."""

    @property
    def edited(self) -> bool:
        return not self.saved or self.saved.text.strip() != self.draft.text.strip()

    def request(
        self, action: ScriptAction, revision: str | None = None, start_count: int | None = None
    ) -> None:
        """Queue an action for the next rerun. `revision` and `start_count` are those that the browser had."""
        if revision in (None, self.draft.revision):
            self.pending_action, self.start_count_at_click = action, start_count
        else:
            self.error = "Nothing was run: the script changed before that click arrived. Press Run again."

    def pop_action(self, inputs: object) -> ScriptAction | None:
        """Return the queued action, unless it repeats a click on Run that the browser has not seen answered.

        Such a second click must not insert the same rows twice.
        """
        action, count_at_click = self.pending_action, self.start_count_at_click
        self.pending_action = self.start_count_at_click = None
        is_repeat = count_at_click not in (None, self.start_count) and inputs == self.last_inputs
        return None if is_repeat else action

    def new(self, text: str = "", saved: SavedQuery | None = None) -> None:
        """Replace the draft. A draft that was edited and never run goes to the history."""
        if self.draft.text.strip() not in ("", self.stored_text.strip()):
            history().save(HistoryEntry(self.draft.text, now(), self.values, state="not run"))
        if self.job and not self.job.writes:
            self.job.cancel()
        self.draft, self.saved, self.values, self.entry, self.job = Draft(text), saved, {}, None, None
        self.stored_text = self.draft.text
        self.update_url()

    def open_query(self, name: str, values: dict[str, str] | None = None) -> None:
        """Open and run a saved query, with a link's `values` or else with those of its last run."""
        try:
            saved = saved_query(page_context.project(), name)
        except InputError as error:
            self.error = str(error)
            return
        self.new(saved.text, saved)
        if values is None:
            values = next((entry.values for entry in history().newest(200) if entry.query == saved.name), {})
        elif not saved.error and (unknown := values.keys() - set(read_script(saved.text).parameter_names)):
            # Running it without them would answer a different question from the link's.
            self.error = f"The link gives {', '.join(sorted(unknown))}, which {saved.name} does not take."
        self.error = self.error or ("" if saved.text else saved.error)
        self.values, self.pending_action = dict(values), None if self.error else "open"
        self.update_url()

    def open_entry(self, entry_id: int) -> None:
        if not (entry := history().get(entry_id)):
            self.error = "That script is not in the history."
            return
        saved = None
        with suppress(InputError):
            saved = saved_query(page_context.project(), entry.query)
        self.new(entry.text, saved)
        self.values, self.entry, self.job = dict(entry.values), entry, _recent_jobs().get(entry_id)
        self.update_url()

    def open_table(self, name: str) -> None:
        self.new(exp.select("*").from_(build.table(name)).limit(100).sql("hive", pretty=True))
        self.pending_action = "open"

    def straighten_quotes(self) -> None:
        self.draft, self.job, self.entry = Draft(straighten_quotes(self.draft.text)), None, None

    def set_job(self, job: ScriptJob) -> None:
        url_widgets.set_params(statement=None)
        self.job, self.entry, self.stored_text = job, job.entry, self.draft.text
        jobs = _recent_jobs()
        jobs[job.entry.id] = job
        for old in list(jobs.values())[:-_MAX_ENDED_JOBS]:
            if old.ended:
                jobs.pop(old.entry.id, None)
        self.update_url()

    def update_url(self) -> None:
        """Put a saved query's name and values in the URL. For any other script or a write, use its id."""
        writes = (self.job and self.job.writes) or (self.entry and self.entry.runs)
        if self.saved and not self.edited and not writes:
            values = {f"{VALUE_PREFIX}{name}": value for name, value in self.values.items() if value}
            params = {"query": self.saved.name, **values}
        else:
            params = {"script": str(self.entry.id)} if self.entry else {}
        url_widgets.set_params(**{**dict.fromkeys([*_script_params(), "run"]), **params})
        self.url_params = params


def load_state() -> WorkbenchState:
    """Return this tab's state. If the URL names another script, open that one first."""
    state: WorkbenchState = st.session_state.setdefault("workbench", WorkbenchState())
    params = _script_params()
    if params and params != state.url_params:
        run = url_widgets.params().get("run")
        if "script" in params:
            state.open_entry(url_widgets.run_id("script") or 0)
        elif "query" in params:
            values = {
                n.removeprefix(VALUE_PREFIX).lower(): v for n, v in params.items() if n not in _SCRIPT_PARAMS
            }
            state.open_query(params["query"], values)
        elif "table" in params:
            state.open_table(params["table"])
        url_widgets.set_params(run=run)
    elif not params:
        # Going to another page empties the URL.
        url_widgets.set_params(**state.url_params)
    state.busy = bool(state.job and not state.job.ended)
    return state


def history() -> ScriptHistory:
    return ScriptHistory(page_context.project())


@st.cache_resource(show_spinner=False)
def _recent_jobs() -> OrderedDict[int, ScriptJob]:
    """Return all tabs' jobs by their history ids, so that a reloaded tab finds its job again."""
    return OrderedDict()


def _script_params() -> dict[str, str]:
    params = url_widgets.params().items()
    return {name: value for name, value in params if name in _SCRIPT_PARAMS or name.startswith(VALUE_PREFIX)}
