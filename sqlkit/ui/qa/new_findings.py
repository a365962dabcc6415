"""The Overview's list of warnings about the rows that were written in the last week."""

from collections.abc import Sequence

import streamlit as st

from sqlkit.output.text import join_with_and, pluralize
from sqlkit.qa.annotations import annotations_version
from sqlkit.qa.run_findings import TableFindings, recent_writes, written_findings
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.qa.data import finding_id

_TABLES_UNASKED = 3
_MAX_LISTED = 8


def show() -> None:
    """Unasked, only the last tables written are examined, and none on a cluster."""
    workspace = page_context.snapshot()
    if not (writes := recent_writes(workspace.ledger, workspace.connection)):
        return
    layout.section("New findings", "In the rows written in the last 7 days.")
    listing = st.container(gap="xxsmall")
    asked = url_widgets.toggle(f"Examine all {pluralize(len(writes), 'table')} written", "examine")
    count = len(writes) if asked else _TABLES_UNASKED * page_context.capabilities().cheap_queries
    tables = [_examine(table, runs, quick=not asked) for table, runs in list(writes.items())[:count]]
    found = [(table.table, finding) for table in tables for finding in table.findings]
    found.sort(key=lambda pair: -pair[1].weight)
    with listing:
        for name, finding in found[:_MAX_LISTED]:
            label = f"**{formatting.escape(name)}** :orange-badge[▲ Warning]"
            layout.page_link("qa", label, {"table": name, "finding": finding_id(finding)})
            st.caption(formatting.escape(finding.message))
        if rest := list(dict.fromkeys(name for name, _ in found[_MAX_LISTED:])):
            st.caption(formatting.escape(f"There are more in {join_with_and(rest)}."))
        st.caption(formatting.escape(_coverage(tables, len(writes) - len(tables))))


def _examine(table: str, runs: Sequence[int], quick: bool) -> TableFindings:
    project, ledger = page_context.project(), page_context.snapshot().ledger
    key = ("new findings", table, quick, page_context.metadata_version(), *annotations_version(project))
    return page_context.cached(
        key, lambda engine: written_findings(project, engine, ledger, table, runs, quick)
    )


def _coverage(tables: Sequence[TableFindings], skipped: int) -> str:
    clean = [table.table for table in tables if not table.findings and not table.not_examined]
    partial = [table.table for table in tables if table.not_examined]
    sentences = [
        f"Nothing is unusual in {join_with_and(clean)}." if clean else "",
        f"Not fully examined: {join_with_and(partial)}." if partial else "",
        f"Not examined: {pluralize(skipped, 'other table' if tables else 'table')}." if skipped else "",
    ]
    return " ".join(filter(None, sentences))
