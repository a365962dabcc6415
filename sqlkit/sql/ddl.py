"""A table's definition as DDL."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.tables import JSON_SERDE, LAZY_SERDE, TEXT_PROPERTIES, Buckets, Column, Table, TextFormat
from sqlkit.sql.types import spelling

_TEXT_OUTPUT = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\", "'": "\\'"}
# A client would substitute `${x}`, and some cut a script at any semicolon.
_AWKWARD = re.compile(r"[\x00-\x1f\x7f\\';]|(?<=\$)\{")


def definition(column: Column) -> exp.ColumnDef:
    comment = exp.ColumnConstraint(kind=exp.CommentColumnConstraint(this=build.literal(column.comment)))
    kind = column.hive_type
    for part in kind.find_all(exp.DataType):
        if part.this == exp.DType.UNION:
            part.set("this", "UNIONTYPE")
    return exp.ColumnDef(
        this=exp.to_identifier(column.name), kind=kind, constraints=[comment] * bool(column.comment)
    )


def hive_create(table: Table) -> exp.Create:
    """CREATE TABLE IF NOT EXISTS. It always says the format, since Spark's usual one is not Hive's."""
    partitions = [definition(table.column(name)) for name in table.partition_by]
    clauses: list[exp.Expr] = [exp.ExternalProperty()] if table.external else []
    if table.comment:
        clauses.append(exp.SchemaCommentProperty(this=build.literal(table.comment)))
    if partitions:
        clauses.append(exp.PartitionedByProperty(this=exp.Schema(expressions=partitions)))
    if table.buckets:
        clauses.append(_clustered(table.buckets))
    clauses += [*filter(None, [_row_format(table)]), _file_format(table.stored_as)]
    if table.location:
        clauses.append(exp.LocationProperty(this=build.literal(table.location)))
    return exp.Create(
        this=exp.Schema(this=build.table(table.name), expressions=list(map(definition, table.file_columns))),
        kind="TABLE",
        exists=True,
        properties=exp.Properties(expressions=[*clauses, *_properties(table.properties)]),
    )


def create_text(table: Table) -> str:
    """CREATE TABLE, laid out for people and without a semicolon. `parse_tables` gives the table back."""

    def sql(node: exp.Expr) -> str:
        return node.transform(_spelt_out).sql("hive", identify=True)

    def listed(lines: Iterable[str]) -> str:
        return "(\n  " + ",\n  ".join(lines) + "\n)"

    def line(column: Column) -> str:
        comment = f" COMMENT {sql(build.literal(column.comment))}" * bool(column.comment)
        return f"{sql(build.column(column.name))} {spelling(column.hive_type, quoted=True)}{comment}"

    start = f"CREATE {'EXTERNAL ' * table.external}TABLE {sql(build.table(table.name))}"
    lines = [f"{start} {listed(map(line, table.file_columns))}"]
    for clause in hive_create(table).args["properties"].expressions:
        if isinstance(clause, exp.PartitionedByProperty):
            lines.append(f"PARTITIONED BY {listed(line(table.column(n)) for n in table.partition_by)}")
        elif type(clause) not in (exp.ExternalProperty, exp.Property):
            lines.append(sql(clause))
    if table.properties:
        lines.append(f"TBLPROPERTIES {listed(map(sql, _properties(table.properties)))}")
    return "\n".join(lines)


def _spelt_out(node: exp.Expr) -> exp.Expr:
    if type(node) is exp.Property:
        return exp.Var(this=f"{_spelt_out(node.this).name}={_spelt_out(node.args['value']).name}")
    if not (isinstance(node, exp.Literal) and node.is_string):
        return node
    text = _AWKWARD.sub(lambda found: _ESCAPES.get(found[0], f"\\{ord(found[0]):03o}"), node.this)
    return exp.Var(this=f"'{text}'")


def _properties(pairs: Mapping[str, str]) -> list[exp.Expr]:
    return [exp.Property(this=build.literal(k), value=build.literal(v)) for k, v in pairs.items()]


def _clustered(buckets: Buckets) -> exp.Expr:
    order = [
        exp.Ordered(this=build.column(name), desc=descends or None, nulls_first=not descends)
        for name, descends in buckets.sorted_by
    ]
    return exp.ClusteredByProperty(
        expressions=build.columns(buckets.columns), sorted_by=order, buckets=build.literal(buckets.count)
    )


def _row_format(table: Table) -> exp.Expr | None:
    usual = asdict(TextFormat())
    is_text = table.stored_as not in ("json", "orc", "parquet", "avro") and not table.serde
    marks = {k: v for k, v in asdict(table.text_format).items() if is_text and v != usual[k]}
    serde = table.serde or (JSON_SERDE if table.stored_as == "json" else "")
    if is_text and table.serde_properties and table.stored_as != "rcfile":
        serde = LAZY_SERDE
    if serde:
        pairs = _properties({**{TEXT_PROPERTIES[k]: v for k, v in marks.items()}, **table.serde_properties})
        settings = exp.SerdeProperties(expressions=pairs, with_=True) if pairs else None
        return exp.RowFormatSerdeProperty(this=build.literal(serde), serde_properties=settings)
    if "escape" in marks:
        marks["fields"] = table.text_format.fields
    renamed = {"items": "collection_items", "escape": "escaped"}
    given = {renamed.get(part, part): build.literal(text) for part, text in marks.items()}
    return exp.RowFormatDelimitedProperty(**given) if given else None


def _file_format(stored_as: str) -> exp.Expr:
    name: exp.Expr = exp.Var(this="TEXTFILE" if stored_as == "json" else stored_as.upper())
    if not stored_as.isalpha():
        formats = {"input_format": stored_as, "output_format": _TEXT_OUTPUT}
        name = exp.InputOutputFormat(**{part: build.literal(text) for part, text in formats.items()})
    return exp.FileFormatProperty(this=name, hive_format=True)
