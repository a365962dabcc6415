"""Declare a check: from a form, from a column's profile, or from a finding."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa
import streamlit as st

from sqlkit.authoring.settings import declare_check, remove_check
from sqlkit.checks.check import CheckResult
from sqlkit.checks.declared import read_declared_checks
from sqlkit.qa.profile import ColumnProfile
from sqlkit.qa.suggestions import SuggestedCheck, check_for, suggest_checks
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.ui import formatting, layout, page_context, write_buttons

_SLOT = "check"
_KINDS = {
    "not_null": "Is never NULL",
    "unique": "Is unique",
    "accepted": "Is one of",
    "range": "Is in a range",
    "references": "Is in another table",
}
_SEVERITIES = {"block": "Blocks the write", "warn": "Warns"}


def show(table: Table) -> None:
    if page_context.role_refusal():
        return
    layout.section("Add a check", f"It guards every write to {table.short_name}.")
    write_buttons.show_error(_SLOT)
    project, run_action = page_context.workspace().project(), write_buttons.action_runner(_SLOT)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Column", table.names, key=f"checked_{table.name}", width=200)
        kind = st.selectbox("Rule", list(_KINDS), format_func=_KINDS.__getitem__, key="check_kind", width=190)
        columns, value = _choose_details(table, table.column(name), kind)
        severity = st.selectbox(
            "If not", list(_SEVERITIES), 0, _SEVERITIES.__getitem__, "check_if", width=170
        )
        choice = (table, kind, columns, value, severity)
        if write_buttons.clicked(
            "Add the check", "add_check", repr(choice), type="primary", icon=":material/add:"
        ):
            run_action(partial(declare_check, project, *choice))
            st.rerun()
        if names := _declared(table):
            with st.popover(
                "Remove one", icon=":material/delete:", type="tertiary", key=f"checks_{len(names)}"
            ):
                for each in names:
                    remove = partial(remove_check, project, table, each)
                    write_buttons.button(
                        formatting.escape(each), f"remove_{table.name}_{each}", remove, _SLOT
                    )


def _choose_details(table: Table, column: Column, kind: str) -> tuple[list[str], object]:
    key = f"{kind}_{table.name}_{column.name}"
    if kind == "unique":
        others = [name for name in table.names if name != column.name]
        default = [name for name in table.partition_by if name in others]
        return [
            *st.multiselect("Within", others, default, key=key, placeholder="The whole table", width=240),
            column.name,
        ], None
    if kind == "accepted":
        values = st.multiselect(
            "Values", [], key=key, accept_new_options=True, placeholder="Type each", width=300
        )
        return [column.name], [_typed(column, text) for text in values]
    if kind == "range":
        ends = {
            end: st.text_input(end.capitalize(), key=f"{end}_{key}", width=120).strip()
            for end in ("min", "max")
        }
        return [column.name], {end: _typed(column, text) for end, text in ends.items() if text}
    if kind == "references":
        return [column.name], st.text_input("Other column", key=key, placeholder="TABLE.COLUMN", width=260)
    return [column.name], None


def _typed(column: Column, text: str) -> object:
    """Return typed text as TOML holds it for this column. The core refuses one that does not fit."""
    if pa.types.is_boolean(column.type):
        return {"true": True, "false": False}.get(text.lower(), text)
    for read in (int, float) if is_number(column.type) else ():
        with suppress(ValueError):
            return read(text)
    return text


def offer_for_columns(table_range: TableRange, columns: Sequence[ColumnProfile]) -> None:
    if page_context.role_refusal():
        return
    box = st.popover("Add a check", icon=":material/add_task:", on_change="rerun", key="profile_checks")
    if not box.open:
        return
    with box:
        by_name = {column.name: column for column in columns}
        name = st.selectbox(
            "Column to check", list(by_name), key=f"profiled_{table_range.table.name}", width=300
        )
        checks = suggest_checks(table_range, by_name[name])
        for check in checks:
            _offer(table_range.table, check, "block")
        st.caption(
            "These hold now. A write that breaks one is blocked."
            if checks
            else "No simple rule holds for it."
        )
        write_buttons.show_error(_SLOT)


def offer_for_finding(table_range: TableRange, finding: CheckResult) -> None:
    if not page_context.role_refusal() and (check := check_for(table_range, finding)):
        with st.container(horizontal=True, vertical_alignment="center"):
            _offer(table_range.table, check, "block")
            st.caption("A write that breaks it is blocked.")
        write_buttons.show_error(_SLOT)


def _offer(table: Table, check: SuggestedCheck, severity: str) -> None:
    name, project = f"{check.kind}:{'+'.join(check.columns)}", page_context.workspace().project()
    is_declared = name in _declared(table)
    write_buttons.button(
        formatting.escape(f"{'Checked' if is_declared else 'Check'}: {check.label}"),
        f"declare_{table.name}_{name}",
        partial(declare_check, project, table, check.kind, check.columns, check.value, severity),
        _SLOT,
        icon=":material/check:" if is_declared else ":material/add_task:",
        disabled=is_declared,
    )


def _declared(table: Table) -> list[str]:
    checks = read_declared_checks(page_context.project(), table).checks
    return [check.name for check in checks if check.file.origin.endswith(".toml")]
