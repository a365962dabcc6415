"""One table in full."""

import pyarrow as pa
import streamlit as st

from sqlkit.sql.tables import short_name
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.catalog import partitions, sample
from sqlkit.ui.catalog.data.databases import ColumnPath, column_paths
from sqlkit.ui.catalog.data.table_details import TableDetails, readers_of, sources_of, table_ddl, writers_of

_TONES = {"Managed": colours.MAIN, "Not created": colours.CAUTION}
_FORMATS = {"textfile": "Text", "orc": "ORC", "json": "JSON", "rcfile": "RCFile"}
_FEW_COLUMNS = 20


def show(details: TableDetails) -> None:
    table, workspace = details.table, page_context.workspace()
    name = table.short_name
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.header(name, table.comment, 2, details.kind, _TONES.get(details.kind, colours.NEUTRAL))
        if details.exists:
            layout.page_link("qa", "Table QA", {"table": name}, icon=":material/fact_check:")
            layout.page_link(
                "workbench", "Query", {"table": short_name(details.stored_name)}, icon=":material/code:"
            )
            layout.page_link("diff", "Diff", {"table": name}, icon=":material/difference:")
        for task in writers_of(page_context.project(), table.name)[:1]:
            layout.page_link("backfill", "Backfill", {"task": task.name}, icon=":material/calendar_month:")
    if not details.exists:
        message = f"{workspace.connection} does not have this table; this is how tables/ defines it."
        st.info(f"{formatting.escape(message)} `sqlkit setup` creates it.", icon=":material/info:")
    if details.differences:
        differences = "; ".join(details.differences)
        st.warning(formatting.escape(f"It differs from tables/: {differences}."), icon=":material/warning:")
    layout.cards(_cards(details), small=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(formatting.escape(_whereabouts(details)))
        if details.exists and not partitions.counts_all():
            hint, asked = "This reads the whole table.", {"count": "all"}
            st.button("Count all rows", help=hint, on_click=url_widgets.set_params, kwargs=asked)
    views = {
        "columns": "Columns",
        "sample": "Sample",
        "partitions": "Partitions",
        "lineage": "Lineage",
        "ddl": "DDL",
    }
    absent = {"sample": not details.exists, "partitions": not (details.exists and table.partition_by)}
    view, tab = url_widgets.tabs("view", {key: label for key, label in views.items() if not absent.get(key)})
    shows = {"sample": sample.show, "partitions": partitions.show, "lineage": _show_lineage, "ddl": _show_ddl}
    with tab:
        shows.get(view, _show_columns)(details)


def _cards(details: TableDetails) -> list[layout.Card]:
    table, cards = details.table, []
    if details.exists:
        total = partitions.total(details)
        cards.append(layout.Card("Rows", "Not counted" if total is None else f"{total:,}"))
    sensitive = f"{len(details.sensitive):,} sensitive" if details.sensitive else ""
    cards.append(layout.Card("Columns", f"{len(table.columns):,}", sensitive))
    if details.kind == "View":
        return cards
    by = f"by {', '.join(table.partition_by)}" if table.partition_by else ""
    cards.append(layout.Card("Partitions", f"{len(details.partitions):,}" if by else "None", by))
    stored_as = _FORMATS.get(table.stored_as, table.stored_as.capitalize())
    marks = f"fields end in {table.text_format.fields!r}" if table.stored_as == "textfile" else ""
    cards.append(layout.Card("Format", stored_as, marks))
    if not (buckets := table.buckets):
        return [*cards, layout.Card("Buckets", "None")]
    order = ", ".join(f"{name} descending" if descends else name for name, descends in buckets.sorted_by)
    note = f"by {', '.join(buckets.columns)}" + (f"; sorted by {order}" if order else "")
    return [*cards, layout.Card("Buckets", f"{buckets.count:,}", note)]


def _whereabouts(details: TableDetails) -> str:
    table = details.table
    project, facts = page_context.project(), []
    if details.stored_name != table.name:
        facts.append(f"Stored as {short_name(details.stored_name)}")
    if project.embedded and details.kind != "View" and not (table.external and table.location):
        facts.append("Location: the embedded warehouse")
    elif table.location:
        facts.append(f"Location: {table.location}")
    if writers := writers_of(project, table.name):
        facts.append(f"Written by {', '.join(task.name for task in writers)}")
    return " · ".join(facts)


def _show_columns(details: TableDetails) -> None:
    table, parts = details.table, list(column_paths(details.table))
    if len(parts) > _FEW_COLUMNS or "find" in url_widgets.params():
        label = "Find a column"
        text = url_widgets.text(label, "find", placeholder=label, label_visibility="collapsed", width=320)
        if wanted := text.casefold().split():
            parts = [part for part in parts if any(map(part.has, wanted))]
    if not parts:
        layout.empty_state("No such column", "Clear the box to see them all.")
        return
    roles = {
        "Partition": table.partition_by,
        "Key": details.key,
        "Bucket": table.buckets.columns if table.buckets else (),
        "Sensitive": details.sensitive,
    }

    def line(part: ColumnPath) -> dict[str, str]:
        name = part.column.name.lower()
        held = [role for role, names in roles.items() if not part.depth and name in map(str.lower, names)]
        path = f"↳ {part.path}" if part.depth else part.path
        return {"Column": path, "Type": part.spelling, "Comment": part.comment, "Role": ", ".join(held)}

    grids.grid(pa.Table.from_pylist(list(map(line, parts))), max_rows=24)


def _show_lineage(details: TableDetails) -> None:
    project, name = page_context.project(), details.table.name
    left, middle, right = (
        place.container(border=True, gap="xsmall", height="stretch") for place in st.columns(3)
    )
    with left:
        layout.section("Made from")
        for source in (sources := sources_of(project, name)):
            label = f"**{formatting.escape(short_name(source))}**"
            layout.page_link("catalog", label, {"table": short_name(source)}, icon=":material/table:")
        if not sources:
            st.caption("No table that this workspace knows of.")
    with middle:
        layout.section("Written by")
        for task in (writers := writers_of(project, name)):
            layout.page_link(
                "backfill",
                f"**{formatting.escape(task.name)}**",
                {"task": task.name},
                icon=":material/calendar_month:",
            )
            st.caption(formatting.escape(f"{task.kind.capitalize()}. {task.spec.description}"))
        if not writers:
            st.caption("No task. Its rows come from loads, scripts or other jobs.")
    with right:
        layout.section("Read by")
        for use in (uses := list(readers_of(project, name))):
            label = f"**{formatting.escape(use.name)}** :gray[{use.kind.lower()}]"
            if use.table:
                layout.page_link(
                    "catalog",
                    label,
                    {"table": short_name(use.table), "view": "lineage"},
                    icon=":material/table:",
                )
            else:
                layout.page_link("workbench", label, {"query": use.name}, icon=":material/code:")
        if not uses:
            st.caption("No task, view or saved query of this workspace.")


def _show_ddl(details: TableDetails) -> None:
    key = ("ddl", details.table.name)
    st.code(
        page_context.cached_metadata(key, lambda p, engine: table_ddl(p, engine, details)),
        "sql",
        wrap_lines=True,
    )
