"""The forms that make a zipper or a rollup over any table, with choices proposed from its profile."""

from collections.abc import Sequence

import streamlit as st

from sqlkit.authoring.from_table import NewFiles, Source, rollup_files, save_files, zipper_files
from sqlkit.errors import InputError, RefusedError
from sqlkit.qa.profile import Profile, profile
from sqlkit.qa.roles import column_roles
from sqlkit.qa.suggestions import date_columns, suggest_rollup, suggest_zipper
from sqlkit.sql import build
from sqlkit.sql.tables import short_name
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.ui import formatting, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.qa.selection import find_range
from sqlkit.ui.runs import panel

KINDS = {
    "zipper": "Keeps every version of each key, with the dates on which it was valid.",
    "rollup": "Sums each day's rows, in all and by each level.",
}
_CHOICES = "name target dated key tracked modified created levels sums counts noun"
_NONE = "-"
_PROFILED_PARTITIONS = 14


def show_links(table: str = "") -> None:
    if not page_context.role_refusal():
        for kind, icon in (("zipper", "timeline"), ("rollup", "monitoring")):
            layout.page_link("tasks", f"New {kind}", {"new": kind, "table": table}, icon=f":material/{icon}:")


def show(kind: str) -> None:
    layout.page_link("tasks", "All tasks", icon=":material/arrow_back:")
    layout.header(f"New {kind}", KINDS[kind])
    project = page_context.project()
    project.require_operator()
    if not (
        names := [short_name(name) for name in sorted({*project.tables, *page_context.undefined_tables()})]
    ):
        layout.empty_state("No tables yet", f"A {kind} is made from a table.")
        layout.import_link()
        return
    chosen = url_widgets.select("From the table", "table", {n: n for n in names}, resets=_CHOICES, width=360)
    table_range = _sample(find_range(chosen), oldest=kind == "zipper")
    table_profile = profile(table_range, with_histograms=False)
    if not date_columns(table_range, table_profile):
        cause = "No column of it holds dates." if table_profile.rows else "It has no rows to show one."
        layout.empty_state(f"A {kind} needs a date for each row of {chosen}", cause)
        layout.import_link(chosen)
        return
    try:
        new = (_zipper if kind == "zipper" else _rollup)(table_range, table_profile)
    except (InputError, RefusedError) as error:
        layout.error(error.message)
        return
    _show_files(new)


def _sample(table_range: TableRange, oldest: bool) -> TableRange:
    """Return the partitions to profile: the latest few or, as it holds every key, a zipper's oldest."""
    if not table_range.partition_column:
        return table_range
    if (labels := page_context.partitions(table_range.table)) is None:
        query = build.select([table_range.partition_label], table_range.table.name).distinct()
        labels = table_range.fetch(query)[0].drop_null().to_pylist()
    if not (period := table_range.period) or not (dated := list(filter(period.is_dated, labels))):
        return table_range
    chosen = sorted(dated)[:1] if oldest else sorted(dated)[-_PROFILED_PARTITIONS:]
    return table_range.between(chosen[0], chosen[-1])


def _zipper(table_range: TableRange, table_profile: Profile) -> NewFiles:
    table, roles = table_range.table, column_roles(table_range, table_profile)
    proposed, dates = (
        suggest_zipper(table_range, table_profile, roles),
        date_columns(table_range, table_profile),
    )
    columns = [name for name in table.names if name not in table.partition_by[:1]]
    times = {name: name for name in dates if name in columns}
    with st.container(horizontal=True):
        key = url_widgets.multiselect("Key", "key", columns, proposed.key, width=260)
        others = [name for name in columns if name not in key]
        default = [name for name in proposed.tracked if name in others]
        tracked = url_widgets.multiselect("A new version when these change", "tracked", others, default)
    with st.container(horizontal=True):
        options = {_NONE: "None: each day holds every key", **times}
        modified = url_widgets.select(
            "Changed at", "modified", options, proposed.modified, "dated", width=260
        )
        created = _NONE
        if modified != _NONE:
            created = url_widgets.select(
                "Created at", "created", {_NONE: "Not known", **times}, proposed.created, width=200
            )
        by_partition = (
            table.partition_by[0] if table.partition_by and table.partition_by[0] in dates else None
        )
        source = _choose_source(table_range, table_profile, by_partition or modified)
        noun = url_widgets.text("A key is a", "noun", placeholder=proposed.noun, width=160) or proposed.noun
    if not source.is_partitioned:
        st.caption(
            "The history is made from the rows that the table holds, so add to it, and keep the old rows."
        )
    name, target = _choose_names(f"{table.name.partition('.')[2]}_history")
    times_chosen = {k: None if v == _NONE else v for k, v in (("modified", modified), ("created", created))}
    return zipper_files(
        page_context.project(),
        name,
        source,
        key=key,
        tracked=tracked,
        noun=noun,
        table=target,
        **times_chosen,
    )


def _rollup(table_range: TableRange, table_profile: Profile) -> NewFiles:
    table, roles = table_range.table, column_roles(table_range, table_profile)
    proposed = suggest_rollup(table_range, table_profile, roles)
    numbers = [column.name for column in table.columns if is_number(column.type)]
    with st.container(horizontal=True):
        source = _choose_source(table_range, table_profile, None)
        levels = url_widgets.multiselect("Levels", "levels", list(roles), proposed.levels)
    with st.container(horizontal=True):
        sums = url_widgets.multiselect("Sum of", "sums", numbers, proposed.sums)
        counts = url_widgets.multiselect("Distinct count of", "counts", list(roles), proposed.counts)
    name, target = _choose_names(f"{table.name.partition('.')[2]}_totals")
    return rollup_files(
        page_context.project(), name, source, levels=levels, sums=sums, counts=counts, table=target
    )


def _choose_source(table_range: TableRange, table_profile: Profile, default: str | None) -> Source:
    dates = date_columns(table_range, table_profile)
    name = url_widgets.select("Dated by", "dated", {name: name for name in dates}, default, width=200)
    return Source(table_range.table, name, dates[name])


def _choose_names(default: str) -> Sequence[str]:
    with st.container(horizontal=True):
        name = url_widgets.text("Task", "name", placeholder=default, width=260).strip() or default
        return name, url_widgets.text("Its table", "target", placeholder=name, width=260).strip()


def _show_files(new: NewFiles) -> None:
    refusal, workspace = panel.write_refusal(*new.tables), page_context.workspace()
    style = {"type": "primary", "disabled": bool(refusal), "help": refusal}
    if write_buttons.clicked("Save, and open its calendar", "save_task", repr(new), st.button, **style):
        page_context.release_warehouse()
        save_files(workspace.project(), new)
        params = {"task": new.tasks[0], "downstream": "yes" * (len(new.tasks) > 1)}
        params["connection"] = url_widgets.params().get("connection", "")
        st.switch_page(
            "pages/backfill.py", query_params={name: value for name, value in params.items() if value}
        )
    if new.tasks[1:]:
        st.caption(formatting.escape(f"The task {new.tasks[0]} first sorts the rows into days."))
    layout.section("Its files", "You can edit them later.")
    tasks, tables = st.columns(2)
    for origin, text in new.files.items():
        with tables if origin.startswith("tables/") else tasks:
            st.caption(formatting.escape(origin))
            st.code(text, origin.rpartition(".")[2], wrap_lines=True)
