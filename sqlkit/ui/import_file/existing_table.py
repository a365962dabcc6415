"""Load the file into a table that is there."""

from dataclasses import replace

import streamlit as st

from sqlkit.engines import MissingError
from sqlkit.errors import InputError
from sqlkit.readers import ReadOptions
from sqlkit.readers.proposals.parsed_file import ParsedFile, best_table, match_columns
from sqlkit.sql.tables import Table, full_name, short_name
from sqlkit.ui import formatting, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.import_file.upload import Upload, worded
from sqlkit.ui.runs import panel

_LEFT_OUT = "(left out)"


def likeliest_table(parsed: ParsedFile) -> Table | None:
    """The one that the link names, or else the one that has the file's columns."""
    tables = list(page_context.project().tables.values())
    linked = url_widgets.params().get("table", "").lower()
    named = (table for table in tables if linked in (table.name, table.short_name))
    return next(named, None) or best_table(parsed, tables)


def show(upload: Upload, parsed: ParsedFile, likeliest: Table | None) -> None:
    tables = {table.short_name: table for table in page_context.project().tables.values()}
    settings = page_context.connection()
    stored = (
        []
        if settings.embedded
        else [short_name(n) for n in page_context.undefined_tables() if settings.may_write(n)]
    )
    names, fields = sorted([*tables, *stored]), st.container(horizontal=True, vertical_alignment="bottom")
    name = fields.selectbox(
        "Table",
        names,
        names.index(likeliest.short_name) if likeliest else None,
        key=f"import_table_{upload.key}",
        width=320,
        persist_state="page",
    )
    if not name:
        layout.empty_state("No table chosen", "Choose one above, or have a new one proposed.")
        return
    table = tables.get(name) or _stored_table(full_name(name))
    refusal = panel.write_refusal(table)
    options, append = ReadOptions(), False
    if table.external:
        st.caption(
            formatting.escape(f"{name} is external: the file is checked, and goes into its folder as it is.")
        )
    else:
        replacing = "Replace the file's partitions" if table.partition_by else "Replace all rows"
        key = f"{upload.key}_{name}"
        modes = [replacing, "Keep them, and add"]
        mode = fields.selectbox(
            "Rows that are there", modes, key=f"import_mode_{key}", width=260, persist_state="page"
        )
        append = mode != replacing
        columns = _matches(parsed, table, key)
        given = {
            column: fields.text_input(
                formatting.escape(f"Partition {column}"),
                key=f"import_{column}_{key}",
                placeholder=table.period.pattern if table.period and column == table.partition_by[0] else "",
                width=160,
                persist_state="page",
            )
            for column in table.partition_by
            if column not in columns
        }
        partition = {column: value for column, value in given.items() if value.strip()}
        options = replace(parsed.options, columns=columns, partition=partition)
        if not fits(upload, parsed, table, options):
            refusal = refusal or "The file does not fit the table yet."
    write_buttons.show_error("run")
    label = formatting.escape(f"Preview the load into {name}")
    panel.start_button(
        label, lambda workspace: upload.start(workspace, table.name, options, append, dry_run=True), refusal
    )


def _stored_table(name: str) -> Table:
    if not (found := page_context.table_metadata(name)):
        raise MissingError.of_table(page_context.workspace().connection, name)
    return found.table


def fits(upload: Upload, parsed: ParsedFile, table: Table, options: ReadOptions) -> bool:
    """Try every row, and show what a load would remark on or refuse."""
    try:
        notes = upload.remembered("fit", (table, options), lambda: parsed.fit(table, options).notes)
    except InputError as error:
        st.error(worded(error), icon=":material/error:")
        return False
    for note in notes:
        if note not in parsed.cells.notes:
            st.warning(worded(note), icon=":material/warning:")
    return True


def _matches(parsed: ParsedFile, table: Table, key: str) -> tuple[str, ...]:
    usual, offered = match_columns(parsed, table), [_LEFT_OUT, *table.names]
    title = f"Columns: {sum(map(bool, usual))} of {len(usual)} matched by themselves"
    with st.expander(title, expanded=not all(usual)), st.container(horizontal=True):
        chosen = [
            st.selectbox(
                formatting.escape(heading or f"Column {number}"),
                offered,
                offered.index(name or _LEFT_OUT),
                key=f"import_match_{number}_{heading}_{key}",
                width=190,
                persist_state="page",
            )
            for number, (heading, name) in enumerate(zip(parsed.headings, usual, strict=True), 1)
        ]
    return tuple("" if name == _LEFT_OUT else name for name in chosen)
