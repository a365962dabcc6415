"""USE, SHOW and DESCRIBE. A cluster describes its own tables."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from fnmatch import fnmatchcase

import pyarrow as pa

from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import ShowNames, ShowTable, Use
from sqlkit.sql import build
from sqlkit.sql.ddl import create_text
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


def use(context: Context, statement: Use) -> None:
    catalog.require_database(context.engine, statement.database)
    context.result.message = f"Using {statement.database}."


def names(context: Context, statement: ShowNames) -> None:
    engine = context.engine
    with engine.session():
        if statement.what == "databases":
            heading, found = "database_name", engine.databases()
        else:
            catalog.require_database(engine, statement.database)
            heading, found = "tab_name", engine.tables_in(statement.database)
        found = [name for name in found if _matches(name.rpartition(".")[2], statement.pattern)]
        if statement.what == "views":
            with context.unrecorded():
                found = [name for name in found if name in context.opened.views or engine.view_text(name)]
    context.result.rows = texts({heading: [name.rpartition(".")[2] for name in found]})


def table(context: Context, statement: ShowTable) -> None:
    engine = context.engine
    with engine.session():
        with context.unrecorded():
            entry = catalog.require_table(context.opened, engine, statement.table)
        context.result.rows = _shown(context, statement, entry)


def texts(columns: dict[str, list[str]]) -> pa.Table:
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


def _shown(context: Context, statement: ShowTable, entry: catalog.Entry) -> pa.Table:
    engine, what, name = context.engine, statement.what, statement.table
    if what == "columns":
        return texts({"field": [name.lower() for name in entry.table.names]})
    if what == "properties":
        properties = properties_of(entry)
        return texts({"prpt_name": list(properties), "prpt_value": list(properties.values())})
    if engine.capabilities.own_metastore:
        if what == "create":
            return engine.show("view" if entry.view else "definition", name)
        return engine.show("describe" if what == "formatted" else "columns", name)
    if what != "create":
        return described(entry, formatted=what == "formatted")
    if entry.view is None:
        text = create_text(replace(entry.table, external=entry.external))
    elif name in context.opened.views:
        text = f"CREATE VIEW {build.table(name).sql('hive')} AS {entry.view}"
    else:
        text = entry.view
    return texts({"createtab_stmt": text.split("\n")})


def _matches(name: str, pattern: str) -> bool:
    """Hive's patterns: * for any characters, a dot for one, and | between choices."""
    choices = re.sub(r"[?\[]", r"[\g<0>]", pattern.lower()).replace(".", "?").split("|")
    return any(fnmatchcase(name, choice.strip()) for choice in choices)


def described(entry: catalog.Entry, formatted: bool) -> pa.Table:
    table = entry.table
    rows = [*_HEADINGS, *_columns(table.file_columns)] if formatted else _columns(table.columns)
    if table.partition_by:
        rows += [*_section("Partition Information"), *_HEADINGS]
        rows += _columns(map(table.column, table.partition_by))
    rows += _details(entry) if formatted else ()
    cells = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return pa.table(cells, names=["col_name", "data_type", "comment"])


def properties_of(entry: catalog.Entry) -> dict[str, str]:
    implied = {"EXTERNAL": "TRUE" * entry.external, "comment": entry.table.comment}
    return dict(sorted({**{k: v for k, v in implied.items() if v}, **entry.table.properties}.items()))


def _columns(columns: Iterable[Column]) -> list[Row]:
    return [(column.name.lower(), column.formatted_type, column.comment) for column in columns]


def _section(title: str) -> list[Row]:
    return [_GAP, (f"# {title}", None, None)]


def _details(entry: catalog.Entry) -> Iterator[Row]:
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
