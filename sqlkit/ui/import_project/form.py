"""The widgets of the Import jobs page: the upload, its report, and the button that writes."""

import io
import re
from dataclasses import dataclass

import streamlit as st

from sqlkit.errors import Error
from sqlkit.ui import colours, formatting, grids, layout, page_context, write_buttons
from sqlkit.ui.import_project import data

_LABELS = {name: name.capitalize() for name in ("status", "kind", "name", "file", "message", "writes")}
_OPTIONS_AS_FIELDS = {
    r"--var (?='?[\w:.]+=)": "the variable ",
    "give --partition-format": "choose the Date format",
    "name its cluster with -c": "choose its cluster as the connection",
}
_MAX_LISTED_REFUSALS = 5


@dataclass
class _Outcome:
    """The report for one upload and its options. It lives in the session state."""

    inputs: object
    report: data.Report
    is_written: bool = False


def show() -> None:
    if refusal := page_context.role_refusal():
        layout.empty_state("Importing needs an operator", refusal)
        return
    left, middle, right = st.columns([4, 3, 2])
    file = left.file_uploader("ZIP file of the project", type="zip")
    text = middle.text_area(
        "Variables", placeholder="db=sales", height=68, help="One NAME=VALUE on each line."
    )
    pattern = right.selectbox(
        "Date format",
        ["yyyy-MM-dd", "yyyyMMdd", "yyyyMMddHH", "yyyy-MM", "yyyyMM"],
        index=None,
        placeholder="From the scripts",
        help="The business date's format, for the jobs that do not show it.",
    )
    if not file:
        next_step = (
            "Drop a ZIP file with .sql, .hql and .sh files. You see the report before anything is written."
        )
        layout.empty_state("No project yet", next_step, "sqlkit import FOLDER")
        return
    workspace, inputs = (
        page_context.workspace(),
        (file.file_id, text, pattern, page_context.project().connection_name),
    )

    def import_project(dry_run: bool) -> _Outcome:
        archive = io.BytesIO(file.getvalue())
        archive.name = file.name
        report = workspace.import_project(archive, data.read_variables(text), pattern, dry_run)
        return _Outcome(inputs, report, is_written=not dry_run)

    state = st.session_state
    try:
        if "import_project" not in state or state["import_project"].inputs != inputs:
            with st.spinner("Reading the scripts"):
                state["import_project"] = import_project(dry_run=True)
        outcome: _Outcome = state["import_project"]
        if _show_summary(outcome):
            with st.spinner("Importing"):
                state["import_project"] = import_project(dry_run=False)
            st.rerun()
    except Error as error:
        layout.error(formatting.page_message(str(error)))
        return
    _show_report(outcome)


def _show_summary(outcome: _Outcome) -> bool:
    """Show the counts and the next step. Return whether the user has asked to import."""
    tables, tasks = (len(data.imported_names(outcome.report, kind)) for kind in ("table", "task"))
    statuses = [row["status"] for row in outcome.report]
    counts = {
        "Tasks": tasks,
        "Tables": tables,
        "Skipped": statuses.count("skipped"),
        "Refused": statuses.count("refused"),
    }
    layout.cards(
        (layout.Card(label, formatting.number(count)) for label, count in counts.items()), small=True
    )
    what = f"{tasks:,} task{'s' * (tasks != 1)} and {tables:,} table{'s' * (tables != 1)}"
    if not outcome.is_written:
        label = f"Write {what} to the workspace"
        return write_buttons.clicked(
            label, "import_project", outcome.inputs, type="primary", disabled=not tasks + tables
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.success(f"Imported {what}. No rows were written.", icon=":material/check_circle:")
        layout.page_link("overview", "See the lineage", icon=":material/account_tree:")
    return False


def _show_report(outcome: _Outcome) -> None:
    rows = [
        {name: row[name] for name in _LABELS}
        | {"writes": ", ".join(row["writes"]), "message": _reword(row["message"])}
        for row in data.in_display_order(outcome.report)
    ]
    for row in rows:
        if row["status"] == "imported" and not outcome.is_written:
            row["status"] = "ready"
    # A cell cuts a long message short, and these are the ones that must be read.
    for row in [row for row in rows if row["status"] == "refused"][:_MAX_LISTED_REFUSALS]:
        layout.warning(f"{row['file']}: {row['message']}")
    marks = [{"status": colours.BAD} if row["status"] == "refused" else {} for row in rows]
    grids.marked_grid(rows, marks, _LABELS)


def _reword(message: str) -> str:
    for option, field in _OPTIONS_AS_FIELDS.items():
        message = re.sub(option, field, message)
    return message
