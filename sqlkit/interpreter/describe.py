"""DESCRIBE on the embedded engine, laid out as Hive 2 does."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

import pyarrow as pa

from sqlkit.interpreter.catalog import Entry
from sqlkit.sql.tables import JSON_SERDE, LAZY_SERDE, TEXT_PROPERTIES, Column, Table, TextFormat

Row = tuple[str, str | None, str | None]
_GAP: Row = ("", None, None)
_HEADINGS: list[Row] = [("# col_name", "data_type", "comment"), _GAP]
_IO = "org.apache.hadoop.hive.ql.io."
_TEXT_FILES = ("org.apache.hadoop.mapred.TextInputFormat", f"{_IO}HiveIgnoreKeyTextOutputFormat")
_CLASSES = {
    "textfile": (LAZY_SERDE, *_TEXT_FILES),
    "json": (JSON_SERDE, *_TEXT_FILES),
    "orc": (f"{_IO}orc.OrcSerde", f"{_IO}orc.OrcInputFormat", f"{_IO}orc.OrcOutputFormat"),
    "parquet": (
        f"{_IO}parquet.serde.ParquetHiveSerDe",
        f"{_IO}parquet.MapredParquetInputFormat",
        f"{_IO}parquet.MapredParquetOutputFormat",
    ),
    "sequencefile": (
        LAZY_SERDE,
        "org.apache.hadoop.mapred.SequenceFileInputFormat",
        f"{_IO}HiveSequenceFileOutputFormat",
    ),
}


def described(entry: Entry, formatted: bool) -> pa.Table:
    table = entry.table
    rows = [*_HEADINGS, *_columns(table.file_columns)] if formatted else _columns(table.columns)
    if table.partition_by:
        rows += [*_section("Partition Information"), *_HEADINGS]
        rows += _columns(map(table.column, table.partition_by))
    rows += _details(entry) if formatted else ()
    cells = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return pa.table(cells, names=["col_name", "data_type", "comment"])


def properties_of(entry: Entry) -> dict[str, str]:
    implied = {"EXTERNAL": "TRUE" * entry.external, "comment": entry.table.comment}
    return dict(sorted({**{k: v for k, v in implied.items() if v}, **entry.table.properties}.items()))


def _columns(columns: Iterable[Column]) -> list[Row]:
    return [(column.name.lower(), column.formatted_type, column.comment) for column in columns]


def _section(title: str) -> list[Row]:
    return [_GAP, (f"# {title}", None, None)]


def _details(entry: Entry) -> Iterator[Row]:
    table = entry.table
    yield from _section("Detailed Table Information")
    yield "Database:", table.name.split(".")[0], None
    if table.location:
        yield "Location:", table.location, None
    kind = "VIRTUAL_VIEW" if entry.view else "EXTERNAL_TABLE" if entry.external else "MANAGED_TABLE"
    yield "Table Type:", kind, None
    yield "Table Parameters:", None, None
    yield from (("", name, value) for name, value in properties_of(entry).items())
    if entry.view:
        yield from (*_section("View Information"), ("View Expanded Text:", entry.view, None))
    else:
        yield from (*_section("Storage Information"), *_storage(table))


def _storage(table: Table) -> Iterator[Row]:
    serde, reader, writer = _CLASSES.get(table.stored_as, (table.stored_as,) * 3)
    buckets = table.buckets
    orders = (
        f"Order(col:{n.lower()}, order:{int(not down)})" for n, down in (buckets.sorted_by if buckets else ())
    )
    facts = {
        "SerDe Library:": table.serde or serde,
        "InputFormat:": reader,
        "OutputFormat:": writer,
        "Num Buckets:": str(buckets.count if buckets else -1),
        "Bucket Columns:": f"[{', '.join(buckets.columns if buckets else ()).lower()}]",
        "Sort Columns:": f"[{', '.join(orders)}]",
        "Storage Desc Params:": None,
    }
    yield from ((name, value, None) for name, value in facts.items())
    usual = asdict(TextFormat())
    marks = {TEXT_PROPERTIES[k]: v for k, v in asdict(table.text_format).items() if v != usual[k]}
    marks = {"serialization.format": marks.get("field.delim", "1"), **marks, **table.serde_properties}
    for name, value in sorted(marks.items()):
        yield "", name, value.encode("unicode_escape").decode().replace("\\x", "\\u00")
