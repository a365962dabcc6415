"""The Sign off tab, where a range is signed off and reopened, and the banner above the tabs."""

from collections.abc import Callable

import streamlit as st

from sqlkit.errors import Error
from sqlkit.output.text import join_with_and, pluralize
from sqlkit.qa.findings import review
from sqlkit.qa.report import report_html, results_html, shared_css_path
from sqlkit.qa.signoff import MAX_TEXT_LENGTH
from sqlkit.runs.signoff import SignOff, format_range
from sqlkit.table_range import TableRange
from sqlkit.ui import colours, formatting, layout, page_context, write_buttons
from sqlkit.ui.qa.data import find_drift, list_signoffs
from sqlkit.ui.qa.findings import show_not_examined

_MAX_SIGNOFFS = 20
_STATE_COLOURS = {"signed": colours.GOOD, "partly reopened": colours.CAUTION, "reopened": colours.NEUTRAL}


def show_banner(table_range: TableRange) -> None:
    active = [signoff for signoff in list_signoffs(page_context.snapshot(), table_range) if signoff.is_active]
    if changed := sorted(
        {partition for partitions in _drift(table_range).values() for partition in partitions}
    ):
        where = f" of {join_with_and(changed)}" if changed[0] else ""
        text = f"The rows{where} have changed since they were signed off."
        st.error(formatting.escape(text), icon=":material/gpp_bad:")
    elif active:
        newest, *others = active
        more = f" Other sign-offs in this range: {len(others):,}." if others else ""
        text = f"{newest.state.capitalize()}: {newest.title}, by {_format_last_action(newest)}.{more}"
        st.caption(f":green[:material/verified_user:] {formatting.escape(text)}")


def show(table_range: TableRange) -> None:
    st.html(shared_css_path())
    signoffs, drift = list_signoffs(page_context.snapshot(), table_range), _drift(table_range)
    form, history = st.columns(2, gap="large")
    with form:
        if (whole := _signoff_of_whole_range(table_range, signoffs)) and not drift.get(whole.id):
            layout.empty_state(
                "This range is signed off", "It refuses runs, loads and undo until it is reopened."
            )
        else:
            _show_sign_form(table_range)
    with history:
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            layout.section(
                "Sign-offs",
                f"The newest {_MAX_SIGNOFFS} of {len(signoffs):,}" * (len(signoffs) > _MAX_SIGNOFFS),
            )
            _report_button(table_range)
        for signoff in signoffs[:_MAX_SIGNOFFS]:
            _show_signoff(signoff, drift.get(signoff.id, []))
        if not signoffs:
            layout.empty_state(
                "Nothing in this range is signed off",
                "A sign-off records the user, the time, the checks and a fingerprint of the rows.",
            )
        if any(signoff.is_active for signoff in signoffs) and not page_context.role_refusal():
            _show_reopen_form(table_range)


def _signoff_of_whole_range(table_range: TableRange, signoffs: list[SignOff]) -> SignOff | None:
    """Return a sign-off that covers the range. A range with an open end has none, as it may have grown."""
    first, last = (table_range.first, table_range.last) if table_range.partition_column else ("", "")
    if first is None or last is None:
        return None
    return next((s for s in signoffs if s.spans(s, first, last) and not s.reopenings), None)


def _show_sign_form(table_range: TableRange) -> None:
    layout.section("Sign off", _format_scope(table_range))
    table_review = review(table_range)
    statuses = [result.status for result in table_review.results]
    counts = {
        "Checks passed": statuses.count("passed"),
        "Checks that warn": statuses.count("warning"),
        "Checks that block": statuses.count("blocking"),
    }
    layout.cards((layout.Card(label, f"{count:,}") for label, count in counts.items()), small=True)
    show_not_examined(table_review.not_examined)
    with st.form(f"sign_{table_range.table.name}_{table_range.first}_{table_range.last}", border=False):
        waivers = {}
        for finding in {result.check: result for result in table_review.blocking}.values():
            layout.error(finding.message)
            label = formatting.escape(f"Why {finding.check} is waived")
            waivers[finding.check] = st.text_input(label, max_chars=MAX_TEXT_LENGTH)
        note = st.text_input("Note", placeholder="Optional", max_chars=MAX_TEXT_LENGTH)
        st.caption("Signed partitions refuse runs, backfills, loads and undo until they are reopened.")
        if not table_range.last and table_review.open_partitions:
            st.caption("The open partition is checked, but not signed unless the range ends with it.")
        label = formatting.escape(f"Sign off {table_range.table.short_name}, {_format_scope(table_range)}")
        if write_buttons.clicked(
            label,
            "sign",
            label,
            st.form_submit_button,
            type="primary",
            icon=":material/verified_user:",
            disabled=bool(refusal := page_context.role_refusal()),
            help=refusal,
        ):
            name, workspace = table_range.table.name, page_context.workspace()
            _run_action(
                "Checking again, and signing",
                lambda: workspace.sign(
                    name, start=table_range.first, end=table_range.last, waive=waivers, note=note
                ),
            )


def _show_reopen_form(table_range: TableRange) -> None:
    with st.form(f"reopen_{table_range.table.name}", border=False, clear_on_submit=True):
        reason = st.text_input("Why it is reopened", max_chars=MAX_TEXT_LENGTH)
        label = formatting.escape(f"Reopen {_format_scope(table_range)}")
        depends_on = table_range.table.name, label
        if write_buttons.clicked(
            label, "reopen", depends_on, st.form_submit_button, icon=":material/lock_open:"
        ):
            name, workspace = table_range.table.name, page_context.workspace()
            _run_action(
                "Reopening",
                lambda: workspace.reopen(name, start=table_range.first, end=table_range.last, reason=reason),
            )


def _run_action(spinner_text: str, action: Callable[[], object]) -> None:
    page_context.release_warehouse()
    try:
        with st.spinner(spinner_text):
            action()
    except Error as error:
        layout.error(str(error))
    else:
        st.rerun()


def _show_signoff(signoff: SignOff, changed: list[str]) -> None:
    with st.container(border=True, gap="xsmall"):
        state, colour = (
            ("changed since", colours.BAD) if changed else (signoff.state, _STATE_COLOURS[signoff.state])
        )
        layout.header(
            signoff.scope or "All rows", _format_last_action(signoff), 3, state.capitalize(), colour
        )
        lines = [
            f"Signed by {signoff.user}, {formatting.timestamp(signoff.time)}" if signoff.reopenings else "",
            f"{pluralize(signoff.rows, 'row')}, fingerprint {signoff.fingerprint}",
            f"Changed: {join_with_and(changed)}" if any(changed) else "",
            signoff.note,
            *(f"Waived {check}: {reason}" for check, reason in signoff.waivers.items()),
            *(
                f"Reopened {event.scope} by {event.user}, {formatting.timestamp(event.time)}: {event.reason}"
                for event in signoff.reopenings
            ),
        ]
        st.markdown(formatting.escape("\n".join(filter(None, lines))))
        if signoff.results:
            with st.expander("The checks when it was signed"):
                st.html(results_html(signoff.results))


def _format_last_action(signoff: SignOff) -> str:
    """Return who last signed or reopened a sign-off, and when."""
    action = signoff.reopenings[-1] if signoff.reopenings else signoff
    return f"{action.user}, {formatting.timestamp(action.time)}"


def _report_button(table_range: TableRange) -> None:
    workspace = page_context.workspace()

    def report() -> bytes:
        fresh, manager = workspace.signoff_manager(
            table_range.table.name, None, table_range.first, table_range.last
        )
        return report_html(fresh, manager, review(fresh, manager)).encode()

    name = (
        f"qa-{formatting.file_name(table_range.table.short_name, table_range.first, table_range.last)}.html"
    )
    layout.download_button("HTML report", report, name)


def _format_scope(table_range: TableRange) -> str:
    if not (table_range.first or table_range.last):
        return "all rows"
    return format_range(table_range.first or "the start", table_range.last or "the end")


def _drift(table_range: TableRange) -> dict[int, list[str]]:
    """Return, for each active sign-off's id, the partitions that have changed since it was signed."""
    workspace = page_context.snapshot()
    signoffs = list_signoffs(workspace, table_range)
    if not (active := tuple((s.id, len(s.reopenings)) for s in signoffs if s.is_active)):
        return {}
    key = ("drift", table_range.first, table_range.last, active, workspace.write_count())
    return page_context.cached(key, lambda engine: find_drift(workspace, table_range, engine))
