"""The form that loads an uploaded file into an existing table."""

from dataclasses import replace

import streamlit as st

from sqlkit.engines.landing_table import has_landing_folder
from sqlkit.errors import InputError
from sqlkit.readers import ReadOptions
from sqlkit.readers.proposals.parsed_file import ParsedFile, best_table, match_columns
from sqlkit.sql.tables import Table, full_name, short_name
from sqlkit.ui import formatting, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.import_file.upload import Upload, reader_message
from sqlkit.ui.runs import panel

_LEFT_OUT = "(left out)"


def suggest_table(parsed: ParsedFile) -> Table | None:
    """Return the table that the URL names, or else the one whose columns match the file."""
    tables = list(page_context.project().tables.values())
    in_url = url_widgets.params().get("table", "").lower()
    return next((t for t in tables if in_url in (t.name, t.short_name)), None) or best_table(parsed, tables)


def show(upload: Upload, parsed: ParsedFile, suggested: Table | None) -> None:
    defined = {table.short_name: table for table in page_context.project().tables.values()}
    names = list(defined)
    if page_context.capabilities().own_metastore:
        names += map(short_name, filter(page_context.connection().may_write, page_context.undefined_tables()))
    names.sort()
    fields = st.container(horizontal=True, vertical_alignment="bottom")
    name = fields.selectbox(
        "Table",
        names,
        names.index(suggested.short_name) if suggested else None,
        key=f"import_table_{upload.key}",
        width=320,
        persist_state="page",
    )
    if not name:
        layout.empty_state("No table chosen", "Choose one above, or let sqlkit propose a new one.")
        return
    table = defined.get(name) or page_context.require_table_metadata(full_name(name)).table
    refusal = panel.write_refusal(table)
    options, append = ReadOptions(), False
    if table.external and (
        has_landing_folder(table) or not page_context.project().stored(table).overwritable
    ):
        note = f"{name} is external: the file is checked, and goes into its folder as it is."
        st.caption(formatting.escape(note))
    else:
        key = f"{upload.key}_{name}"
        overwrite = "Replace the file's partitions" if table.partition_by else "Replace all rows"
        modes = [overwrite, "Keep them, and add"]
        mode = fields.selectbox(
            "Rows that are there", modes, key=f"import_mode_{key}", width=260, persist_state="page"
        )
        append = mode != overwrite
        columns = _choose_columns(parsed, table, key)
        partition_values = {
            column: fields.text_input(
                formatting.escape(f"Partition {column}"),
                key=f"import_{column}_{key}",
                placeholder=table.period.of_first_column.pattern
                if table.period and column == table.partition_by[0]
                else "",
                width=160,
                persist_state="page",
            )
            for column in table.partition_by
            if column not in columns
        }
        partition = {column: value for column, value in partition_values.items() if value.strip()}
        options = replace(parsed.options, columns=columns, partition=partition)
        if not check_fit(upload, parsed, table, options):
            refusal = refusal or "The file does not fit the table yet."
    write_buttons.show_error("run")
    panel.start_button(
        formatting.escape(f"Preview the load into {name}"),
        lambda workspace: upload.start_load(workspace, table.name, options, append, dry_run=True),
        refusal,
    )


def check_fit(upload: Upload, parsed: ParsedFile, table: Table, options: ReadOptions) -> bool:
    """Convert every row to the table's types, show the warnings or the error, and return whether all fit."""
    try:
        notes = upload.memoize("fit", (table, options), lambda: parsed.fit(table, options).notes)
    except InputError as error:
        layout.error(reader_message(error))
        return False
    for note in notes:
        if note not in parsed.cells.notes:
            layout.warning(reader_message(note))
    return True


def _choose_columns(parsed: ParsedFile, table: Table, key: str) -> tuple[str, ...]:
    """Return, for each column of the file, the table's column that it goes to, or "" to leave it out."""
    matches, options = match_columns(parsed, table), [_LEFT_OUT, *table.names]
    title = f"Columns: {sum(map(bool, matches))} of {len(matches)} matched automatically"
    with st.expander(title, expanded=not all(matches)), st.container(horizontal=True):
        chosen = [
            st.selectbox(
                formatting.escape(heading or f"Column {number}"),
                options,
                options.index(match or _LEFT_OUT),
                key=f"import_match_{number}_{heading}_{key}",
                width=190,
                persist_state="page",
            )
            for number, (heading, match) in enumerate(zip(parsed.headings, matches, strict=True), 1)
        ]
    return tuple("" if name == _LEFT_OUT else name for name in chosen)
