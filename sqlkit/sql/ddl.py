"""Convert between a `Table` and Hive's CREATE TABLE, in both directions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.tables import (
    JSON_SERDE,
    LAZY_SERDE,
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
from sqlkit.sql.types import format_type

_TEXT_OUTPUT = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"
_TEXT_INPUT = re.compile(r".*\.(\w*Lzo)?TextInputFormat")
# SHOW CREATE TABLE prints these. On a new table, Hive would answer count(*) from them.
_STATISTICS = ("COLUMN_STATS_ACCURATE", "numFiles", "numPartitions", "numRows", "rawDataSize", "totalSize")
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\", "'": "\\'"}
_CLAUSE_KEYS = {"items": "collection_items", "escape": "escaped"}
"""sqlglot's names for the fields of `TextFormat`, where they differ."""
# Clients and servers substitute `${x}` inside strings, and some split a script at any semicolon.
NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\x7f\\';]|(?<=\$)\{")


def column_definition(column: Column) -> exp.ColumnDef:
    comment = exp.ColumnConstraint(kind=exp.CommentColumnConstraint(this=build.literal(column.comment)))
    kind = column.hive_type
    for part in kind.find_all(exp.DataType):
        if part.this == exp.DType.UNION:
            part.set("this", "UNIONTYPE")
    return exp.ColumnDef(
        this=exp.to_identifier(column.name), kind=kind, constraints=[comment] * bool(column.comment)
    )


def hive_create(table: Table) -> exp.Create:
    """Build CREATE TABLE IF NOT EXISTS. It always names the format, because Spark's default is not Hive's."""
    partitions = [column_definition(table.column(name)) for name in table.partition_by]
    clauses: list[exp.Expr] = [exp.ExternalProperty()] if table.external else []
    if table.comment:
        clauses.append(exp.SchemaCommentProperty(this=build.literal(table.comment)))
    if partitions:
        clauses.append(exp.PartitionedByProperty(this=exp.Schema(expressions=partitions)))
    if table.buckets:
        clauses.append(_clustered_by(table.buckets))
    clauses += [*filter(None, [_row_format(table)]), _file_format(table)]
    if table.location:
        clauses.append(exp.LocationProperty(this=build.literal(table.location)))
    properties = {name: value for name, value in table.properties.items() if name not in _STATISTICS}
    return exp.Create(
        this=exp.Schema(
            this=build.table(table.name), expressions=list(map(column_definition, table.file_columns))
        ),
        kind="TABLE",
        exists=True,
        properties=exp.Properties(expressions=[*clauses, *_property_nodes(properties)]),
    )


def create_text(table: Table) -> str:
    """Return CREATE TABLE as readable text without a semicolon. `parse_tables` reads it back."""

    def sql(node: exp.Expr) -> str:
        return node.transform(_escape_literal).sql("hive", identify=True)

    def bracket(lines: Iterable[str]) -> str:
        return "(\n  " + ",\n  ".join(lines) + "\n)"

    def line(column: Column) -> str:
        comment = f" COMMENT {sql(build.literal(column.comment))}" * bool(column.comment)
        return f"{sql(build.column(column.name))} {format_type(column.hive_type, quoted=True)}{comment}"

    start = f"CREATE {'EXTERNAL ' * table.external}TABLE {sql(build.table(table.name))}"
    lines = [f"{start} {bracket(map(line, table.file_columns))}"]
    for clause in hive_create(table).args["properties"].expressions:
        if isinstance(clause, exp.PartitionedByProperty):
            lines.append(f"PARTITIONED BY {bracket(line(table.column(n)) for n in table.partition_by)}")
        elif type(clause) not in (exp.ExternalProperty, exp.Property):
            lines.append(sql(clause))
    if table.properties:
        lines.append(f"TBLPROPERTIES {bracket(map(sql, _property_nodes(table.properties)))}")
    return "\n".join(lines)


def _escape_literal(node: exp.Expr) -> exp.Expr:
    if type(node) is exp.Property:
        return exp.Var(this=f"{_escape_literal(node.this).name}={_escape_literal(node.args['value']).name}")
    if not (isinstance(node, exp.Literal) and node.is_string):
        return node
    text = NEEDS_ESCAPE.sub(lambda match: _ESCAPES.get(match[0], f"\\{ord(match[0]):03o}"), node.this)
    return exp.Var(this=f"'{text}'")


def _property_nodes(pairs: Mapping[str, str]) -> list[exp.Expr]:
    return [exp.Property(this=build.literal(k), value=build.literal(v)) for k, v in pairs.items()]


def _clustered_by(buckets: Buckets) -> exp.Expr:
    order = [
        exp.Ordered(this=build.column(name), desc=descends or None, nulls_first=not descends)
        for name, descends in buckets.sorted_by
    ]
    return exp.ClusteredByProperty(
        expressions=build.columns(buckets.columns), sorted_by=order, buckets=build.literal(buckets.count)
    )


def _row_format(table: Table) -> exp.Expr | None:
    defaults = asdict(TextFormat())
    is_text = table.stored_as not in ("json", "orc", "parquet", "avro") and not table.serde
    delimiters = {k: v for k, v in asdict(table.text_format).items() if is_text and v != defaults[k]}
    serde = table.serde or (JSON_SERDE if table.stored_as == "json" else "")
    if is_text and table.serde_properties and table.stored_as != "rcfile":
        serde = LAZY_SERDE
    if serde:
        pairs = _property_nodes(
            {**{TEXT_PROPERTIES[k]: v for k, v in delimiters.items()}, **table.serde_properties}
        )
        settings = exp.SerdeProperties(expressions=pairs, with_=True) if pairs else None
        return exp.RowFormatSerdeProperty(this=build.literal(serde), serde_properties=settings)
    if "escape" in delimiters:
        delimiters["fields"] = table.text_format.fields
    arguments = {_CLAUSE_KEYS.get(part, part): build.literal(text) for part, text in delimiters.items()}
    return exp.RowFormatDelimitedProperty(**arguments) if arguments else None


def _file_format(table: Table) -> exp.Expr:
    stored_as = table.stored_as
    name: exp.Expr = exp.Var(this="TEXTFILE" if stored_as == "json" else stored_as.upper())
    if table.file_classes or not stored_as.isalpha():
        reader, writer = map(build.literal, table.file_classes or (stored_as, _TEXT_OUTPUT))
        name = exp.InputOutputFormat(input_format=reader, output_format=writer)
    return exp.FileFormatProperty(this=name, hive_format=True)


_FORMAT_CLASSES = {
    "json": "json",
    "orc": "orc",
    "parquet": "parquet",
    "avro": "avro",
    "rcfile": "rcfile",
    "columnarserde": "rcfile",
    "sequencefile": "sequencefile",
}


def parse_tables(text: str, origin: str) -> list[Table]:
    """Return the tables that a file of DDL defines. `origin` names the file in errors."""
    # The import is late because the parser of scripts builds on this module.
    from sqlkit.sql.scripts.table_file import TableFile

    return [found for found in TableFile(text, origin).definitions() if isinstance(found, Table)]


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
    reader, writer = clause.text("input_format"), clause.text("output_format") or _TEXT_OUTPUT
    is_plain = reader.endswith(".TextInputFormat") and writer.endswith("IgnoreKeyTextOutputFormat")
    return None if is_plain else (reader, writer)


def _read_delimiters(clause: exp.RowFormatDelimitedProperty | None) -> dict[str, str]:
    fields = {key: field for field, key in _CLAUSE_KEYS.items()}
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
