"""Propose a table for the file, let it be edited, then create it and load it."""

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
from sqlkit.ui import editor, formatting, page_context, write_buttons
from sqlkit.ui.import_file.existing_table import fits
from sqlkit.ui.import_file.upload import Upload, worded
from sqlkit.ui.runs import panel

_FORMATS = {"orc": "ORC", "parquet": "Parquet", "textfile": "Text"}
_MOST_BUCKETS = 1024


def show(upload: Upload, parsed: ParsedFile) -> None:
    proposal = upload.remembered("proposal", parsed.options, lambda: TableProposal(parsed))
    try:
        proposed = create_text(_chosen_table(proposal, upload.key))
        draft = upload.ddl(proposed)
        editor.show("DDL", draft, min(20 * proposed.count("\n") + 60, 380))
        _explain(parsed, proposal)
        table = read_ddl(draft.text)
        if table.name in (*page_context.project().tables, *page_context.undefined_tables()):
            raise InputError(f"{table.short_name} exists already. Choose another name, or load into it.")
        columns = match_edited_columns(proposal.names, parsed.headings, table)
        options = replace(parsed.options, columns=columns)
        if not fits(upload, parsed, table, options):
            return
        if table.partition_by:
            upload.remembered(
                "partitions",
                (table, options),
                lambda: require_few_partitions(parsed.fit(table, options).rows, table),
            )
    except InputError as error:
        st.error(worded(error), icon=":material/error:")
        return
    if renamed := [
        f"{old} → {new}" for old, new in zip(proposal.names, columns, strict=True) if new not in (old, "")
    ]:
        st.caption(formatting.escape(f"Renamed: {', '.join(renamed)}."))

    def create_and_load(workspace: Workspace) -> Run:
        # Never IF NOT EXISTS, whatever was typed: the load would replace that table's rows.
        script = f"CREATE DATABASE IF NOT EXISTS `{table.name.split('.')[0]}`;\n{create_text(table)}"
        try:
            with st.spinner("Creating the table"):
                workspace.sql(script, write=True)
        except Error as error:
            raise Error(f"{table.short_name} was not created: {getattr(error, 'cause', error)}") from None
        return upload.start(workspace, table.name, options, append=False)

    write_buttons.show_error("run")
    label = f"Create {table.short_name} and load {pluralize(parsed.cells.count, 'row')}"
    # Another file, another way to read it, or DDL without the user's edits is not what they have seen.
    depends_on = upload.key, parsed.options, upload.lost_edits
    panel.start_button(
        formatting.escape(label), create_and_load, panel.write_refusal(table), ":material/add:", depends_on
    )


def _chosen_table(proposal: TableProposal, file: str) -> Table:
    key = f"{file}_{hash(tuple(proposal.columns.values()))}"
    usual, counts = proposal.layout, proposal.partitionable
    with st.container(horizontal=True):
        name = st.text_input("Name", proposal.table_name, key=f"name_{file}", width=240, persist_state="page")
        partition_by = st.multiselect(
            "Partition by",
            list(counts),
            usual.partition_by,
            format_func=lambda column: f"{column} ({counts[column]:,})",
            key=f"partition_{key}",
            help="A later load replaces only the partitions that it has rows for.",
            placeholder="No partitions",
            width=260,
            persist_state="page",
        )
        keys = [column for column in proposal.bucketable if column not in partition_by]
        bucket_by = st.multiselect(
            "Bucket by",
            keys,
            [column for column in usual.buckets.columns if column in keys] if usual.buckets else [],
            key=f"bucket_{key}",
            help="Buckets speed up joins and samples of large tables.",
            placeholder="No buckets",
            width=220,
            persist_state="page",
        )
        count = usual.buckets.count if usual.buckets else 4
        count = st.number_input(
            "Buckets", 1, _MOST_BUCKETS, count, key=f"count_{key}", disabled=not bucket_by, width=110
        )
        stored_as = st.selectbox(
            "Stored as", list(_FORMATS), 0, _FORMATS.__getitem__, f"format_{key}", width=120
        )
    buckets = Buckets(tuple(bucket_by), count) if bucket_by else None
    return proposal.table(name, TableLayout(tuple(partition_by), buckets, stored_as))


def _explain(parsed: ParsedFile, proposal: TableProposal) -> None:
    reasons = [
        f"**{formatting.escape(name)}** is a string. {worded(guess.reason)}"
        for name, guess in zip(proposal.names, parsed.guesses, strict=True)
        if guess.reason and not guess.doubtful
    ]
    st.caption(
        "  \n".join(["You can edit the DDL. A change of the fields above writes it anew.", *reasons[:20]])
    )
