"""What is unusual about the rows that a preview would publish, for the run panel."""

import streamlit as st

from sqlkit.qa.annotations import annotations_version
from sqlkit.runs.records import Run
from sqlkit.ui import formatting, layout, page_context, url_widgets

_MAX_FINDINGS = 3


def show(run: Run) -> None:
    """A cluster, or a large table, is scanned only on request."""
    if not run.can_confirm or run.part_of:
        return
    workspace, tables = page_context.snapshot(), []
    asked, is_cheap = url_widgets.params().get("qa") == str(run.id), page_context.capabilities().cheap_queries
    if asked or is_cheap:
        key = ("qa", run.id, asked, workspace.write_count(), *annotations_version(page_context.project()))
        tables = page_context.cached_work_tables(
            key, lambda engine: workspace.preview_findings(run.id, not asked, engine)
        )
    found = [(table.table, finding) for table in tables for finding in table.findings]
    for name, finding in found[:_MAX_FINDINGS]:
        layout.warning(f"Unusual in {name}: {finding.message}")
    if rest := found[_MAX_FINDINGS:]:
        with st.expander(f"More that is unusual: {len(rest):,}"):
            st.markdown(formatting.escape("\n".join(f"{name}: {finding.message}" for name, finding in rest)))
    if not asked and (not is_cheap or any(table.too_large for table in tables)):
        st.button(
            "Look for unusual values",
            help="This scans these partitions and the weeks around them.",
            icon=":material/troubleshoot:",
            on_click=url_widgets.set_params,
            kwargs={"qa": run.id},
        )
    elif tables and not found:
        gaps = [f"{table.table}: {sentence}" for table in tables for sentence in table.not_examined]
        verdict = "Nothing is unusual in what was examined." if gaps else "Nothing is unusual in these rows."
        st.caption(formatting.escape(" ".join([verdict, *gaps[:_MAX_FINDINGS]])))
