"""A run's checks and notes."""

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.report import Report
from sqlkit.ui import formatting, grids


def show(report: Report, with_passed: bool) -> None:
    passed = [finding.check for finding in report.findings if not finding.count]
    for finding in report.findings:
        if finding.count:
            blocks = finding.stops_run(report.allows_shrink)
            kind = ":red[**Blocks:**]" if blocks else ":orange[**Warning:**]"
            icon = ":material/block:" if blocks else ":material/warning:"
            with st.expander(
                f"{kind} {formatting.escape(formatting.page_message(finding.message))}",
                expanded=blocks,
                icon=icon,
            ):
                rows = finding.sample_rows()
                st.caption(
                    formatting.escape(f"Check {finding.check}: {rows.num_rows:,} of {finding.count:,} rows.")
                )
                grids.rows_grid(rows, max_rows=6)
    tally = [f"{pluralize(len(passed), 'check')} passed."] if passed and not with_passed else []
    if lines := [*tally, *report.notes]:
        st.caption(formatting.escape(formatting.page_message("\n".join(lines))))
    if with_passed:
        for name in passed:
            st.markdown(
                f":green[:material/check_circle: **Passed**] {formatting.escape(formatting.sentence_case(name))}"
            )
        if not report.findings:
            st.caption("No check ran.")
