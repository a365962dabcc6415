"""Read the `Table` that sqlglot's tree of a CREATE TABLE defines."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.tables import (
    JSON_SERDE,
    MAX_BUCKETS,
    TEXT_PROPERTIES,
    Buckets,
    Column,
    Table,
    TextFormat,
    column_of,
    full_name,
    text_format_fields,
    with_properties,
)

TEXT_OUTPUT = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"
_TEXT_INPUT = re.compile(r".*\.(\w*Lzo)?TextInputFormat")
CLAUSE_KEYS = {"items": "collection_items", "escape": "escaped"}
"""sqlglot's names for the fields of `TextFormat`, where they differ."""
_FORMAT_CLASSES = {
    "json": "json",
    "orc": "orc",
    "parquet": "parquet",
    "avro": "avro",
    "rcfile": "rcfile",
    "columnarserde": "rcfile",
    "sequencefile": "sequencefile",
}


def table_from_create(create: exp.Create, columns: Iterable[Column] | None = None) -> Table:
    """Return the table that a CREATE TABLE defines. Pass `columns` for one with AS SELECT or LIKE."""
    clauses = create.args.get("properties") or exp.Properties()

    def text_of(kind: type[exp.Expr]) -> str:
        clause = clauses.find(kind)
        return clause.this.name if clause else ""

    partitioned = clauses.find(exp.PartitionedByProperty)
    partition_columns = _read_columns(partitioned.this.expressions) if partitioned else []
    data_columns = list(_read_columns(create.this.expressions) if columns is None else columns)
    names = [column.name.lower() for column in data_columns + partition_columns]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"the column {repeated} is defined twice.")
    if nested := next((c for c in partition_columns if pa.types.is_nested(c.type)), None):
        raise InputError(f"the partition column {nested.name} must have a primitive type.")
    if clauses.find(exp.StorageHandlerProperty):
        raise InputError("STORED BY is not supported: such a table lives in another system.")
    serde = text_of(exp.RowFormatSerdeProperty)
    stored_as = _read_stored_as(serde, clauses.find(exp.FileFormatProperty))
    settings = _read_properties(clauses.find(exp.SerdeProperties))
    implies_serde = stored_as.isalpha() and stored_as not in ("textfile", "json")
    if serde == JSON_SERDE or serde.endswith(".LazySimpleSerDe") or implies_serde:
        serde = ""
    is_lazy = not serde and stored_as != "json"
    parts = text_format_fields(settings) if is_lazy else {}
    consumed = {*TEXT_PROPERTIES.values(), "serialization.format", "line.delim"} if is_lazy else set()
    _require_newline(settings.get("line.delim"))
    table = Table(
        name=full_name(create.this.this if isinstance(create.this, exp.Schema) else create.this),
        columns=(*data_columns, *partition_columns),
        partition_by=tuple(column.name for column in partition_columns),
        comment=text_of(exp.SchemaCommentProperty),
        stored_as=stored_as,
        text_format=TextFormat(**parts, **_read_delimiters(clauses.find(exp.RowFormatDelimitedProperty))),
        external=clauses.find(exp.ExternalProperty) is not None,
        location=text_of(exp.LocationProperty) or None,
        serde=serde,
        serde_properties={name: value for name, value in settings.items() if name not in consumed},
        file_classes=None if implies_serde else _read_file_classes(clauses.find(exp.InputOutputFormat)),
    )
    if clustered := clauses.find(exp.ClusteredByProperty):
        table = replace(table, buckets=_read_buckets(clustered, table))
    table = with_properties(table, _read_properties(clauses))
    if table.period and not table.partition_by:
        raise InputError("it has a partition format, but no PARTITIONED BY.")
    if table.period and table.period.has_hour_column and len(table.partition_by) < 2:
        raise InputError("a format that ends in /HH needs two partition columns: a day and an hour.")
    return table


def _read_columns(definitions: Iterable[exp.Expr]) -> list[Column]:
    columns = []
    for definition in definitions:
        if not isinstance(definition, exp.ColumnDef) or definition.kind is None:
            raise InputError(f"the column {definition.name} has no type.")
        notes = [
            c.kind.name for c in definition.constraints if isinstance(c.kind, exp.CommentColumnConstraint)
        ]
        columns.append(column_of(definition.name, definition.kind, "".join(notes)))
    return columns


def _read_properties(clause: exp.Expr | None) -> dict[str, str]:
    return {
        p.name: p.text("value") for p in (clause.expressions if clause else ()) if type(p) is exp.Property
    }


def _read_stored_as(serde: str, clause: exp.FileFormatProperty | None) -> str:
    file_format = clause.this if clause else exp.var("textfile")
    name = (
        file_format.text("input_format")
        if isinstance(file_format, exp.InputOutputFormat)
        else file_format.name
    )
    classes = f"{serde.rpartition('.')[2]} {name.rpartition('.')[2]}".lower()
    fallback = "textfile" if _TEXT_INPUT.fullmatch(name) else name.lower() if name.isalpha() else name
    stored_as = next((kind for mark, kind in _FORMAT_CLASSES.items() if mark in classes), fallback)
    is_hive_syntax = clause and clause.args.get("hive_format") and "." not in stored_as
    if is_hive_syntax and stored_as not in ("textfile", "iceberg", *_FORMAT_CLASSES.values()):
        raise InputError(f"STORED AS takes TEXTFILE, ORC, PARQUET, AVRO, SEQUENCEFILE or RCFILE, not {name}.")
    return stored_as


def _read_file_classes(clause: exp.InputOutputFormat | None) -> tuple[str, str] | None:
    if not clause:
        return None
    reader, writer = clause.text("input_format"), clause.text("output_format") or TEXT_OUTPUT
    is_plain = reader.endswith(".TextInputFormat") and writer.endswith("IgnoreKeyTextOutputFormat")
    return None if is_plain else (reader, writer)


def _read_delimiters(clause: exp.RowFormatDelimitedProperty | None) -> dict[str, str]:
    fields = {key: field for field, key in CLAUSE_KEYS.items()}
    delimiters = {
        fields.get(k, k): v.name for k, v in (clause.args if clause else {}).items() if v is not None
    }
    _require_newline(delimiters.pop("lines", None))
    # Hive treats an empty delimiter as not set.
    return {part: text for part, text in delimiters.items() if text or part in ("null", "escape")}


def _require_newline(terminator: str | None) -> None:
    if terminator not in (None, "\n", "10"):
        raise InputError("Hive's lines can only be terminated by '\\n'.")


def _read_buckets(clause: exp.ClusteredByProperty, table: Table) -> Buckets:
    def known(name: str) -> str:
        if (column_name := table.column(name).name) in table.partition_by:
            raise InputError(f"the partition column {column_name} cannot be one to cluster or sort by.")
        return column_name

    count = clause.text("buckets")
    if not count.isdecimal() or not 0 < int(count) <= MAX_BUCKETS:
        raise InputError(f"a table has 1 to {MAX_BUCKETS:,} buckets, not {count or 'none'}.")
    order = clause.args.get("sorted_by") or ()
    return Buckets(
        tuple(known(column.name) for column in clause.expressions),
        int(count),
        tuple((known(item.this.name), bool(item.args.get("desc"))) for item in order),
    )
