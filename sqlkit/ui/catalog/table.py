"""The Catalog's view of one table: its summary, and the tabs for its columns, lineage and DDL."""

import pyarrow as pa
import streamlit as st

from sqlkit.sql.tables import short_name
from sqlkit.ui import colours, column_lineage, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.catalog import partitions, sample
from sqlkit.ui.catalog.data.databases import ColumnPath, column_paths
from sqlkit.ui.catalog.data.table_details import (
    TableDetails,
    readers_of,
    sources_of,
    table_ddl,
    table_details,
    writers_of,
)
from sqlkit.ui.tasks import new_task

_KIND_COLOURS = {"Managed": colours.MAIN, "Not created": colours.CAUTION}
_FORMAT_LABELS = {"textfile": "Text", "orc": "ORC", "json": "JSON", "rcfile": "RCFile"}
_MAX_COLUMNS_WITHOUT_SEARCH = 20


def load_details(name: str) -> TableDetails:
    return page_context.cached_metadata(
        ("details", name), lambda project, engine: table_details(project, engine, name)
    )


def show(name: str) -> None:
    details = load_details(name)
    _show_heading(details)
    layout.cards(_summary_cards(details), small=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(formatting.escape(_storage_note(details)))
        if details.exists and not partitions.counts_all_rows():
            hint = "This reads the whole table."
            st.button("Count all rows", help=hint, on_click=url_widgets.set_params, kwargs={"count": "all"})
    tabs = {"columns": ("Columns", _show_columns)}
    if details.exists:
        tabs["sample"] = ("Sample", sample.show)
    if details.exists and details.table.partition_by:
        tabs["partitions"] = ("Partitions", partitions.show)
    tabs |= {"lineage": ("Lineage", _show_lineage), "ddl": ("DDL", _show_ddl)}
    view, tab = url_widgets.tabs("view", {key: label for key, (label, _) in tabs.items()})
    with tab:
        tabs[view][1](details)


def _show_heading(details: TableDetails) -> None:
    table, project = details.table, page_context.project()
    name = table.short_name
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.header(name, table.comment, 2, details.kind, _KIND_COLOURS.get(details.kind, colours.NEUTRAL))
        if details.exists:
            stored_name = short_name(details.stored_name)
            layout.page_link("qa", "Table QA", {"table": name}, icon=":material/fact_check:")
            layout.page_link("workbench", "Query", {"table": stored_name}, icon=":material/code:")
            layout.page_link("diff", "Diff", {"table": name}, icon=":material/difference:")
            with st.popover(
                "New task", icon=":material/add:", type="tertiary", disabled=bool(page_context.role_refusal())
            ):
                new_task.show_links(name)
        for task in writers_of(project, table.name)[:1]:
            layout.page_link("backfill", "Backfill", {"task": task.name}, icon=":material/calendar_month:")
    if not details.exists:
        message = f"{project.connection_name} does not have this table; this is how tables/ defines it."
        st.info(f"{formatting.escape(message)} `sqlkit setup` creates it.", icon=":material/info:")
    if details.differences:
        layout.warning(f"It differs from tables/: {'; '.join(details.differences)}.")


def _summary_cards(details: TableDetails) -> list[layout.Card]:
    table, cards = details.table, []
    if details.exists:
        total = partitions.total_rows(details)
        cards.append(layout.Card("Rows", "Not counted" if total is None else f"{total:,}"))
    sensitive = f"{len(details.sensitive):,} sensitive" if details.sensitive else ""
    cards.append(layout.Card("Columns", f"{len(table.columns):,}", sensitive))
    if details.kind == "View":
        return cards
    by = f"by {', '.join(table.partition_by)}" if table.partition_by else ""
    cards.append(layout.Card("Partitions", f"{len(details.partitions):,}" if by else "None", by))
    stored_as = _FORMAT_LABELS.get(table.stored_as, table.stored_as.capitalize())
    delimiter = f"fields end in {table.text_format.fields!r}" if table.stored_as == "textfile" else ""
    cards.append(layout.Card("Format", stored_as, delimiter))
    if not (buckets := table.buckets):
        return [*cards, layout.Card("Buckets", "None")]
    order = ", ".join(f"{name} descending" if descending else name for name, descending in buckets.sorted_by)
    note = f"by {', '.join(buckets.columns)}" + (f"; sorted by {order}" if order else "")
    return [*cards, layout.Card("Buckets", f"{buckets.count:,}", note)]


def _storage_note(details: TableDetails) -> str:
    table, project, parts = details.table, page_context.project(), []
    if details.stored_name != table.name:
        parts.append(f"Stored as {short_name(details.stored_name)}")
    if not project.capabilities.remote and details.kind != "View" and not (table.external and table.location):
        parts.append("Location: the embedded warehouse")
    elif table.location:
        parts.append(f"Location: {table.location}")
    if writers := writers_of(project, table.name):
        parts.append(f"Written by {', '.join(task.name for task in writers)}")
    return " · ".join(parts)


def _show_columns(details: TableDetails) -> None:
    table, paths = details.table, list(column_paths(details.table))
    if len(paths) > _MAX_COLUMNS_WITHOUT_SEARCH or "find" in url_widgets.params():
        label = "Find a column"
        text = url_widgets.text(label, "find", placeholder=label, label_visibility="collapsed", width=320)
        if words := text.casefold().split():
            paths = [path for path in paths if any(map(path.matches, words))]
    if not paths:
        layout.empty_state("No such column", "Clear the box to see them all.")
        return
    columns_by_role = {
        "Partition": table.partition_by,
        "Key": details.key,
        "Bucket": table.buckets.columns if table.buckets else (),
        "Sensitive": details.sensitive,
    }

    def format_row(path: ColumnPath) -> dict[str, str]:
        name = path.column.name.lower()
        roles = [role for role, names in columns_by_role.items() if name in map(str.lower, names)]
        return {
            "Column": f"↳ {path.path}" if path.depth else path.path,
            "Type": path.formatted_type,
            "Comment": path.comment,
            "Role": "" if path.depth else ", ".join(roles),
        }

    grids.grid(pa.Table.from_pylist(list(map(format_row, paths))), max_rows=24)


def _show_lineage(details: TableDetails) -> None:
    project, name = page_context.project(), details.table.name
    left, middle, right = (c.container(border=True, gap="xsmall", height="stretch") for c in st.columns(3))
    with left:
        layout.section("Made from")
        for source in (sources := list(map(short_name, sources_of(project, name)))):
            label = f"**{formatting.escape(source)}**"
            layout.page_link("catalog", label, {"table": source}, icon=":material/table:")
        if not sources:
            st.caption("No table that this workspace knows of.")
    with middle:
        layout.section("Written by")
        for task in (writers := writers_of(project, name)):
            layout.task_link(task.name)
            st.caption(formatting.escape(f"{task.kind.capitalize()}. {task.spec.description}"))
        if not writers:
            st.caption("No task. Its rows come from loads, scripts or other jobs.")
    with right:
        layout.section("Read by")
        for reader in (readers := list(readers_of(project, name))):
            label = f"**{formatting.escape(reader.name)}** :gray[{reader.kind.lower()}]"
            if reader.table:
                params: dict[str, object] = {"table": short_name(reader.table), "view": "lineage"}
                layout.page_link("catalog", label, params, icon=":material/table:")
            else:
                layout.page_link("workbench", label, {"query": reader.name}, icon=":material/code:")
        if not readers:
            st.caption("No task, view or saved query of this workspace.")
    column_lineage.show(name)


def _show_ddl(details: TableDetails) -> None:
    ddl = page_context.cached_metadata(
        ("ddl", details.table.name), lambda project, engine: table_ddl(project, engine, details)
    )
    st.code(ddl, "sql", wrap_lines=True)
