"""The form that proposes a table for an uploaded file, lets the user edit it, then creates and loads it."""

from dataclasses import replace

import streamlit as st

from sqlkit.api import Workspace
from sqlkit.errors import Error, InputError
from sqlkit.output.text import pluralize
from sqlkit.readers.proposals.parsed_file import ParsedFile, match_edited_columns
from sqlkit.readers.proposals.table_proposal import (
    TableLayout,
    TableProposal,
    read_ddl,
    require_few_partitions,
)
from sqlkit.runs.records import Run
from sqlkit.sql.ddl import create_text
from sqlkit.sql.tables import Buckets, Table
from sqlkit.ui import editor, formatting, layout, page_context, write_buttons
from sqlkit.ui.import_file.existing_table import check_fit
from sqlkit.ui.import_file.upload import Upload, reader_message
from sqlkit.ui.runs import panel

_FORMATS = {"orc": "ORC", "parquet": "Parquet", "textfile": "Text"}
_DEFAULT_BUCKETS = 4
_MAX_BUCKETS = 1024
_MAX_REASONS = 20


def show(upload: Upload, parsed: ParsedFile) -> None:
    proposal = upload.memoize("proposal", parsed.options, lambda: TableProposal(parsed))
    try:
        proposed_ddl = create_text(_choose_layout(proposal, upload.key))
        draft = upload.ddl_draft(proposed_ddl)
        editor.show("DDL", draft, min(20 * proposed_ddl.count("\n") + 60, 380))
        _explain_string_columns(parsed, proposal)
        table = read_ddl(draft.text)
        if table.name in (*page_context.project().tables, *page_context.undefined_tables()):
            raise InputError(f"{table.short_name} exists already. Choose another name, or load into it.")
        columns = match_edited_columns(proposal.names, parsed.headings, table)
        options = replace(parsed.options, columns=columns)
        if not check_fit(upload, parsed, table, options):
            return
        if table.partition_by:
            upload.memoize(
                "partitions",
                (table, options),
                lambda: require_few_partitions(parsed.fit(table, options).rows, table),
            )
    except InputError as error:
        layout.error(reader_message(error))
        return
    pairs = zip(proposal.names, columns, strict=True)
    if renamed := [f"{old} → {new}" for old, new in pairs if new not in (old, "")]:
        st.caption(formatting.escape(f"Renamed: {', '.join(renamed)}."))

    def create_and_load(workspace: Workspace) -> Run:
        _create_table(workspace, table)
        return upload.start_load(workspace, table.name, options, append=False)

    write_buttons.show_error("run")
    panel.start_button(
        formatting.escape(f"Create {table.short_name} and load {pluralize(parsed.cells.count, 'row')}"),
        create_and_load,
        panel.write_refusal(table),
        ":material/add:",
        # With another file, other options, or DDL that has lost their edits, the user has not seen the table.
        depends_on=(upload.key, parsed.options, upload.lost_edits),
    )


def _create_table(workspace: Workspace, table: Table) -> None:
    # The table never gets IF NOT EXISTS, whatever the user typed. The load would replace an old table's rows.
    script = f"CREATE DATABASE IF NOT EXISTS `{table.name.split('.')[0]}`;\n{create_text(table)}"
    try:
        with st.spinner("Creating the table"):
            workspace.sql(script, write=True)
    except Error as error:
        raise Error(f"{table.short_name} was not created: {error.message}") from error


def _choose_layout(proposal: TableProposal, upload_key: str) -> Table:
    """Show the fields for the name, partitions, buckets and format, and return the table that they define."""
    key = f"{upload_key}_{hash(tuple(proposal.columns.values()))}"
    default, distinct_counts = proposal.layout, proposal.partitionable
    with st.container(horizontal=True):
        name = st.text_input(
            "Name", proposal.table_name, key=f"name_{upload_key}", width=240, persist_state="page"
        )
        partition_by = st.multiselect(
            "Partition by",
            list(distinct_counts),
            default.partition_by,
            format_func=lambda column: f"{column} ({distinct_counts[column]:,})",
            key=f"partition_{key}",
            help="A later load replaces only the partitions that it has rows for.",
            placeholder="No partitions",
            width=260,
            persist_state="page",
        )
        bucketable = [column for column in proposal.bucketable if column not in partition_by]
        bucket_by = st.multiselect(
            "Bucket by",
            bucketable,
            [column for column in default.buckets.columns if column in bucketable] if default.buckets else [],
            key=f"bucket_{key}",
            help="Buckets speed up joins and samples of large tables.",
            placeholder="No buckets",
            width=220,
            persist_state="page",
        )
        count = default.buckets.count if default.buckets else _DEFAULT_BUCKETS
        count = st.number_input(
            "Buckets", 1, _MAX_BUCKETS, count, key=f"count_{key}", disabled=not bucket_by, width=110
        )
        stored_as = st.selectbox(
            "Stored as", list(_FORMATS), 0, _FORMATS.__getitem__, f"format_{key}", width=120
        )
    buckets = Buckets(tuple(bucket_by), count) if bucket_by else None
    return proposal.table(name, TableLayout(tuple(partition_by), buckets, stored_as))


def _explain_string_columns(parsed: ParsedFile, proposal: TableProposal) -> None:
    reasons = [
        f"**{formatting.escape(name)}** is a string. {formatting.escape(reader_message(guess.reason))}"
        for name, guess in zip(proposal.names, parsed.guesses, strict=True)
        if guess.reason and not guess.doubtful
    ]
    hint = "You can edit the DDL. Changing a field above replaces your edits."
    st.caption("  \n".join([hint, *reasons[:_MAX_REASONS]]))
