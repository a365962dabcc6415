"""Mark a finding as expected, and list and remove a table's marks."""

from functools import partial

import streamlit as st

from sqlkit.checks.check import CheckResult
from sqlkit.qa.annotations import read_annotations
from sqlkit.qa.expected import add_marks, can_recur, mark_to_dict
from sqlkit.qa.findings import Inspection, same_cause
from sqlkit.qa.signoff import MAX_TEXT_LENGTH
from sqlkit.runs.signoff import format_range
from sqlkit.table_range import TableRange
from sqlkit.ui import formatting, page_context, write_buttons
from sqlkit.ui.qa.data import finding_id

_SLOT = "expected"
_MAX_MARKS = 50


def offer_mark(table_range: TableRange, inspection: Inspection, finding: CheckResult) -> None:
    if finding.severity != "warn" or page_context.role_refusal():
        return
    name, days = f"{table_range.table.name}_{finding_id(finding)}", finding.partitions
    scope = format_range(days[0], days[-1]) if days else "this finding"
    with st.expander("This is expected", icon=":material/event_available:"), st.form(name, border=False):
        reason = st.text_input("Why it is expected", max_chars=MAX_TEXT_LENGTH, placeholder="Black Friday")
        yearly = can_recur(inspection.period, finding) and st.checkbox("On these dates every year")
        run_action = write_buttons.action_runner(_SLOT)
        label = formatting.escape(f"Mark {scope} as expected")
        if write_buttons.clicked(label, "expect", (name, days), st.form_submit_button):
            run_action(
                partial(add_marks, table_range, inspection.period, same_cause(finding), reason, yearly)
            )
            st.rerun()
    write_buttons.show_error(_SLOT)


def show_marks(table_range: TableRange) -> None:
    write_buttons.show_error("marks")
    table, workspace = table_range.table.name, page_context.workspace()
    if not (marks := read_annotations(table_range.project, table).expected):
        return
    with st.expander(f"Marked as expected: {len(marks):,}", icon=":material/event_available:"):
        for mark in reversed(marks[-_MAX_MARKS:]):
            record = mark_to_dict(mark)
            when = format_range(str(record["start"]), str(record["end"])) + ", every year" * mark.yearly
            what = " · ".join(filter(None, [mark.check, *mark.columns[:1], when, mark.user]))
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{formatting.escape(mark.reason)}** :gray[{formatting.escape(what)}]")
                if not page_context.role_refusal():
                    remove = partial(workspace.unexpect, table, mark.id)
                    write_buttons.button(
                        "Remove", f"unexpect_{table}_{mark.id}", remove, "marks", type="tertiary"
                    )
        if len(marks) > _MAX_MARKS:
            st.caption(f"The newest {_MAX_MARKS}. `sqlkit expected` lists them all.")
