"""USE, SHOW and DESCRIBE. A cluster describes its own tables. The embedded engine imitates Hive 2."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from fnmatch import fnmatchcase

import pyarrow as pa

from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context
from sqlkit.sql import build
from sqlkit.sql.ddl import create_text
from sqlkit.sql.scripts.statements import ShowFunctions, ShowNames, ShowTable, Use
from sqlkit.sql.tables import JSON_SERDE, LAZY_SERDE, TEXT_PROPERTIES, Column, Table, TextFormat

Row = tuple[str, str | None, str | None]
_BLANK_ROW: Row = ("", None, None)
_HEADINGS: list[Row] = [("# col_name", "data_type", "comment"), _BLANK_ROW]
_HIVE_IO = "org.apache.hadoop.hive.ql.io."
_TEXT_FILES = ("org.apache.hadoop.mapred.TextInputFormat", f"{_HIVE_IO}HiveIgnoreKeyTextOutputFormat")
_FORMAT_CLASSES = {
    "textfile": (LAZY_SERDE, *_TEXT_FILES),
    "json": (JSON_SERDE, *_TEXT_FILES),
    "orc": (f"{_HIVE_IO}orc.OrcSerde", f"{_HIVE_IO}orc.OrcInputFormat", f"{_HIVE_IO}orc.OrcOutputFormat"),
    "parquet": (
        f"{_HIVE_IO}parquet.serde.ParquetHiveSerDe",
        f"{_HIVE_IO}parquet.MapredParquetInputFormat",
        f"{_HIVE_IO}parquet.MapredParquetOutputFormat",
    ),
    "sequencefile": (
        LAZY_SERDE,
        "org.apache.hadoop.mapred.SequenceFileInputFormat",
        f"{_HIVE_IO}HiveSequenceFileOutputFormat",
    ),
}


def use(context: Context, statement: Use) -> None:
    catalog.require_database(context.engine, statement.database)
    context.result.message = f"Using {statement.database}."


def show_names(context: Context, statement: ShowNames) -> None:
    engine = context.engine
    with engine.session():
        if statement.what == "databases":
            heading, names = "database_name", engine.databases()
        else:
            catalog.require_database(engine, statement.database)
            heading, names = "tab_name", engine.tables_in(statement.database)
        if statement.what == "tables":
            temporary = (n for n in context.temporary.tables if n.startswith(f"{statement.database}."))
            names = sorted({*names, *temporary})
        names = [name for name in names if _matches(name.rpartition(".")[2], statement.pattern)]
        if statement.what == "views":
            with context.hide_sql():
                names = [name for name in names if name in context.project.views or engine.view_text(name)]
    context.result.rows = string_table({heading: [name.rpartition(".")[2] for name in names]})


def show_functions(context: Context, statement: ShowFunctions) -> None:
    """List the functions that a query can call: Hive's own, or elsewhere those that are translated."""
    from sqlkit.sql.hiveql import function_names

    names = set(context.engine.functions())
    if not context.capabilities.native_hiveql:
        names.update(function_names())
        if context.capabilities.remote:
            context.note("On this engine a call is refused if it would not give Hive's answer.")
    matching = (name for name in names if _matches(name.lower(), statement.pattern))
    context.result.rows = string_table({"tab_name": sorted(matching)})


def show_table(context: Context, statement: ShowTable) -> None:
    engine = context.engine
    with engine.session():
        with context.hide_sql():
            entry = catalog.require_table(context.project, engine, statement.table)
        context.result.rows = _table_rows(context, statement, entry)


def string_table(columns: dict[str, list[str]]) -> pa.Table:
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


def _table_rows(context: Context, statement: ShowTable, entry: catalog.TableOrView) -> pa.Table:
    engine, what, name = context.engine, statement.what, statement.table
    if what == "columns":
        return string_table({"field": [name.lower() for name in entry.table.names]})
    if what == "properties":
        properties = _properties(entry)
        return string_table({"prpt_name": list(properties), "prpt_value": list(properties.values())})
    if is_temporary := context.is_temporary(name):
        entry = replace(entry, table=replace(entry.table, name=context.temporary.name_of(name)))
    elif engine.capabilities.own_metastore:
        if what == "create":
            return engine.show("view" if entry.view else "definition", name)
        return engine.show("describe" if what == "formatted" else "columns", name)
    if what != "create":
        return _describe(entry, formatted=what == "formatted")
    if entry.view is None:
        text = create_text(replace(entry.table, external=entry.external))
        text = text.replace("CREATE", "CREATE TEMPORARY", 1) if is_temporary else text
    elif name in context.project.views:
        text = f"CREATE VIEW {build.table(name).sql('hive')} AS {entry.view}"
    else:
        text = entry.view
    return string_table({"createtab_stmt": text.split("\n")})


def _matches(name: str, pattern: str) -> bool:
    """Match a pattern of Hive's SHOW: * is any text, a dot is one character, and | separates alternatives."""
    alternatives = re.sub(r"[?\[]", r"[\g<0>]", pattern.lower()).replace(".", "?").split("|")
    return any(fnmatchcase(name, alternative.strip()) for alternative in alternatives)


def _describe(entry: catalog.TableOrView, formatted: bool) -> pa.Table:
    """Return the rows of DESCRIBE, in the layout of Hive 2."""
    table = entry.table
    rows = [*_HEADINGS, *_column_rows(table.file_columns)] if formatted else _column_rows(table.columns)
    if table.partition_by:
        rows += [*_section_rows("Partition Information"), *_HEADINGS]
        rows += _column_rows(map(table.column, table.partition_by))
    rows += _detail_rows(entry) if formatted else ()
    cells = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return pa.table(cells, names=["col_name", "data_type", "comment"])


def _properties(entry: catalog.TableOrView) -> dict[str, str]:
    implied = {"EXTERNAL": "TRUE" * entry.external, "comment": entry.table.comment}
    return dict(sorted({**{k: v for k, v in implied.items() if v}, **entry.table.properties}.items()))


def _column_rows(columns: Iterable[Column]) -> list[Row]:
    return [(column.name.lower(), column.formatted_type, column.comment) for column in columns]


def _section_rows(title: str) -> list[Row]:
    return [_BLANK_ROW, (f"# {title}", None, None)]


def _detail_rows(entry: catalog.TableOrView) -> Iterator[Row]:
    table = entry.table
    yield from _section_rows("Detailed Table Information")
    yield "Database:", table.name.split(".")[0], None
    if table.location:
        yield "Location:", table.location, None
    kind = "VIRTUAL_VIEW" if entry.view else "EXTERNAL_TABLE" if entry.external else "MANAGED_TABLE"
    yield "Table Type:", kind, None
    yield "Table Parameters:", None, None
    yield from (("", name, value) for name, value in _properties(entry).items())
    if entry.view:
        yield from (*_section_rows("View Information"), ("View Expanded Text:", entry.view, None))
    else:
        yield from (*_section_rows("Storage Information"), *_storage_rows(table))


def _storage_rows(table: Table) -> Iterator[Row]:
    serde, reader, writer = _FORMAT_CLASSES.get(table.stored_as, (table.stored_as,) * 3)
    buckets = table.buckets
    orders = (
        f"Order(col:{n.lower()}, order:{int(not descending)})"
        for n, descending in (buckets.sorted_by if buckets else ())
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
    defaults = asdict(TextFormat())
    parameters = {TEXT_PROPERTIES[k]: v for k, v in asdict(table.text_format).items() if v != defaults[k]}
    parameters = {
        "serialization.format": parameters.get("field.delim", "1"),
        **parameters,
        **table.serde_properties,
    }
    for name, value in sorted(parameters.items()):
        yield "", name, value.encode("unicode_escape").decode().replace("\\x", "\\u00")
