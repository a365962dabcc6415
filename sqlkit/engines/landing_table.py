"""A landing table takes the place of a landing folder on a cluster, which cannot read the workspace.

It has one partition for each file, so a file is replaced and undone like any other partition.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import RefusedError
from sqlkit.project.stores import require_known_format
from sqlkit.readers import LandingFile
from sqlkit.sql import build
from sqlkit.sql.tables import LANDED_FILE_COLUMN, Column, Table, is_cluster_location

LANDING_FORMAT = 1
FILE_PARTITION, _SUMMARY = "sqlkit_part", "sqlkit_summary"
# Keeps a row well within the size of a statement.
_ITEMS_PER_ROW = 500


class _FileSummary(msgspec.Struct):
    format: int
    file: LandingFile
    digest: str
    """It reveals any change of the file, even on an engine whose hash of arrays is weak."""


def has_landing_folder(table: Table) -> bool:
    """Return whether a table's LOCATION is a folder of the workspace, and not a cluster's path or URI."""
    return table.external and bool(table.location) and not is_cluster_location(str(table.location))


def landing_table_for(table: Table) -> Table:
    """Return the definition of the landing table for an external table."""
    added = (
        Column(LANDED_FILE_COLUMN, pa.string(), "The name of the file"),
        Column(_SUMMARY, pa.string(), "What the file holds, as JSON"),
        Column(FILE_PARTITION, pa.string(), "The name of the file, as a folder can be named"),
    )
    return Table(table.name, (*table.columns, *added), (FILE_PARTITION,), table.comment)


def is_landing_table(stored: Table) -> bool:
    """Return whether sqlkit created this stored table as a landing table."""
    return stored.partition_by == (FILE_PARTITION,)


def advice_on_adding_files(stored: Table) -> str:
    advice = f"Put the files in {stored.location}" if stored.location else "Add the files to it there"
    return f"{stored.short_name} is the cluster's own; sqlkit adds no files to it. {advice}, then reload."


def require_landing_table(stored: Table) -> None:
    if not is_landing_table(stored):
        raise RefusedError(advice_on_adding_files(stored))


def partition_for_file(name: str) -> str:
    """Return a file's partition value. Some metastores accept only ASCII, or ignore letter case."""
    if re.fullmatch(r"[a-z0-9._-]{1,100}", name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]
    return f"{re.sub(r'[^a-z0-9.-]+', '_', name.lower())[:80]}-{digest}"


def landing_rows(path: Path, table: Table, rows: pa.Table) -> pa.Table:
    """Return a file's JSON documents as rows of a landing table."""
    from sqlkit.readers.landing import json_files

    field = table.properties.get("sqlkit.file.date")
    date_path = json_files.field_path(table, field) if field else []
    count, spans, _ = json_files.date_spans(rows.to_struct_array().combine_chunks(), date_path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    landing_file = LandingFile.of(path.name, path.stat().st_size, count, spans)
    summary = msgspec.json.encode(_FileSummary(LANDING_FORMAT, landing_file, digest), order="sorted").decode()
    if date_path and pa.types.is_list(rows[date_path[0]].type):
        rows = _split_lists(rows, date_path[0])
    for name, value in (
        (LANDED_FILE_COLUMN, path.name),
        (_SUMMARY, summary),
        (FILE_PARTITION, partition_for_file(path.name)),
    ):
        rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
    return rows


def read_landing_files(table: Table, fetch: Callable[[exp.Query], pa.Table]) -> list[LandingFile]:
    return list(read_landing_digests(table, fetch))


def read_landing_digests(table: Table, fetch: Callable[[exp.Query], pa.Table]) -> dict[LandingFile, str]:
    """Return the files in a landing table, each with the SHA-256 of its content."""
    texts = fetch(build.select([build.column(_SUMMARY)], table.name).distinct())[0].to_pylist()
    for text in texts:
        require_known_format(table.short_name, msgspec.json.decode(text)["format"], LANDING_FORMAT)
    summaries = (msgspec.json.decode(text, type=_FileSummary) for text in texts)
    return {summary.file: summary.digest for summary in summaries}


def _split_lists(rows: pa.Table, name: str) -> pa.Table:
    """Split each long list in the column `name` over several rows."""
    lists = rows[name].combine_chunks()
    sources, ends = [], [0]
    for number, length in enumerate(lists.value_lengths().fill_null(0).to_pylist()):
        for start in range(0, max(length, 1), _ITEMS_PER_ROW):
            sources.append(number)
            ends.append(ends[-1] + min(_ITEMS_PER_ROW, length - start))
    nulls = lists.is_null().take(sources)
    pieces = pa.ListArray.from_arrays(ends, lists.flatten(), type=lists.type, mask=nulls)
    return rows.drop_columns([name]).take(sources).add_column(rows.column_names.index(name), name, pieces)
