"""The tab in which a range is signed off and reopened, and the line that says so on the other tabs."""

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

_MOST_SHOWN = 20
_TONES = {"signed": colours.GOOD, "partly reopened": colours.CAUTION, "reopened": colours.NEUTRAL}


def banner(table_range: TableRange) -> None:
    standing = [each for each in list_signoffs(page_context.snapshot(), table_range) if each.is_active]
    if changed := sorted({partition for found in _drift(table_range).values() for partition in found}):
        where = f" of {join_with_and(changed)}" if changed[0] else ""
        st.error(
            formatting.escape(f"The rows{where} have changed since they were signed off."),
            icon=":material/gpp_bad:",
        )
    elif standing:
        newest, more = (
            standing[0],
            f" Other sign-offs in this range: {len(standing) - 1:,}." * (len(standing) > 1),
        )
        text = f"{newest.state.capitalize()}: {newest.title}, by {_latest_act(newest)}.{more}"
        st.caption(f":green[:material/verified_user:] {formatting.escape(text)}")


def show(table_range: TableRange) -> None:
    st.html(shared_css_path())
    signoffs, drift = list_signoffs(page_context.snapshot(), table_range), _drift(table_range)
    form, history = st.columns(2, gap="large")
    with form:
        if (whole := _covering(table_range, signoffs)) and not drift.get(whole.id):
            layout.empty_state(
                "This range is signed off", "It refuses runs, loads and undo until it is reopened."
            )
        else:
            _form(table_range)
    with history:
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            layout.section(
                "Sign-offs", f"The newest {_MOST_SHOWN} of {len(signoffs):,}" * (len(signoffs) > _MOST_SHOWN)
            )
            _download(table_range)
        for signoff in signoffs[:_MOST_SHOWN]:
            _record(signoff, drift.get(signoff.id, []))
        if not signoffs:
            layout.empty_state(
                "Nothing in this range is signed off",
                "A sign-off keeps who, when, the checks and a fingerprint.",
            )
        if any(each.is_active for each in signoffs) and not page_context.role_refusal():
            _reopening(table_range)


def _covering(table_range: TableRange, signoffs: list[SignOff]) -> SignOff | None:
    """A range with an open end may have grown since it was signed."""
    first, last = (table_range.first, table_range.last) if table_range.partition_column else ("", "")
    if first is None or last is None:
        return None
    return next((s for s in signoffs if s.spans(s, first, last) and not s.reopenings), None)


def _form(table_range: TableRange) -> None:
    layout.section("Sign off", _range(table_range))
    found = review(table_range)
    statuses = [each.blocks for each in found.results if each.count]
    counts = {
        "Checks passed": len(found.results) - len(statuses),
        "Checks that warn": statuses.count(False),
        "Checks that block": sum(statuses),
    }
    layout.cards((layout.Card(label, f"{count:,}") for label, count in counts.items()), small=True)
    with st.form(f"sign_{table_range.table.name}_{table_range.first}_{table_range.last}", border=False):
        waivers = {}
        for problem in {each.check: each for each in found.blocking}.values():
            st.error(formatting.escape(problem.message), icon=":material/error:")
            label = formatting.escape(f"Why {problem.check} is waived")
            waivers[problem.check] = st.text_input(label, max_chars=MAX_TEXT_LENGTH)
        note = st.text_input("Note", placeholder="Optional", max_chars=MAX_TEXT_LENGTH)
        st.caption("Signed partitions refuse runs, backfills, loads and undo until they are reopened.")
        label = formatting.escape(f"Sign off {table_range.table.short_name}, {_range(table_range)}")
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
            name, opened = table_range.table.name, page_context.workspace()
            _act(
                "Checking again, and signing",
                lambda: opened.sign(
                    name, start=table_range.first, end=table_range.last, waive=waivers, note=note
                ),
            )


def _reopening(table_range: TableRange) -> None:
    with st.form(f"reopen_{table_range.table.name}", border=False, clear_on_submit=True):
        reason = st.text_input("Why it is reopened", max_chars=MAX_TEXT_LENGTH)
        label = formatting.escape(f"Reopen {_range(table_range)}")
        depends_on = table_range.table.name, label
        if write_buttons.clicked(
            label, "reopen", depends_on, st.form_submit_button, icon=":material/lock_open:"
        ):
            name, opened = table_range.table.name, page_context.workspace()
            _act(
                "Reopening",
                lambda: opened.reopen(name, start=table_range.first, end=table_range.last, reason=reason),
            )


def _act(doing: str, action: Callable[[], object]) -> None:
    page_context.release_warehouse()
    try:
        with st.spinner(doing):
            action()
    except Error as error:
        st.error(formatting.escape(str(error)), icon=":material/error:")
    else:
        st.rerun()


def _record(signoff: SignOff, changed: list[str]) -> None:
    with st.container(border=True, gap="xsmall"):
        state, tone = ("changed since", colours.BAD) if changed else (signoff.state, _TONES[signoff.state])
        layout.header(
            signoff.scope or "All rows",
            _latest_act(signoff),
            3,
            state.capitalize(),
            tone,
        )
        lines = [
            f"Signed by {signoff.user}, {formatting.timestamp(signoff.time)}" if signoff.reopenings else "",
            f"{pluralize(signoff.rows, 'row')}, fingerprint {signoff.fingerprint}",
            f"Changed: {join_with_and(changed)}" if any(changed) else "",
            signoff.note,
            *(f"Waived {check}: {reason}" for check, reason in signoff.waivers.items()),
            *(
                f"Reopened {each.scope} by {each.user}, {formatting.timestamp(each.time)}: {each.reason}"
                for each in signoff.reopenings
            ),
        ]
        st.markdown(formatting.escape("\n".join(filter(None, lines))))
        if signoff.results:
            with st.expander("The checks when it was signed"):
                st.html(results_html(signoff.results))


def _latest_act(signoff: SignOff) -> str:
    """Who gave it its present state, and when."""
    act = signoff.reopenings[-1] if signoff.reopenings else signoff
    return f"{act.user}, {formatting.timestamp(act.time)}"


def _download(table_range: TableRange) -> None:
    opened = page_context.workspace()

    def report() -> bytes:
        fresh, signatures = opened.signoff_manager(
            table_range.table.name, None, table_range.first, table_range.last
        )
        return report_html(fresh, signatures, review(fresh, signatures)).encode()

    name = (
        f"qa-{formatting.file_name(table_range.table.short_name, table_range.first, table_range.last)}.html"
    )
    layout.download_button("HTML report", report, name)


def _range(table_range: TableRange) -> str:
    if not (table_range.first or table_range.last):
        return "all rows"
    return format_range(table_range.first or "the start", table_range.last or "the end")


def _drift(table_range: TableRange) -> dict[int, list[str]]:
    workspace = page_context.snapshot()
    signoffs = list_signoffs(workspace, table_range)
    if not (active := tuple((each.id, len(each.reopenings)) for each in signoffs if each.is_active)):
        return {}
    key = ("drift", table_range.first, table_range.last, active, workspace.write_count())
    return page_context.cached(key, lambda engine: find_drift(workspace, table_range, engine))
