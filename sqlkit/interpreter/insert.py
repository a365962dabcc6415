"""INSERT INTO and INSERT OVERWRITE."""

from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import partition_spec, settings, writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import Insert
from sqlkit.interpreter.select import fetch, named_outputs, shape, untyped
from sqlkit.masking.columns import SensitiveMarks, sensitive_in
from sqlkit.project.redaction import redacting_only
from sqlkit.project.sensitive_columns import record_copied_columns
from sqlkit.readers.cells import quote_value
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.user_sql import mark_user_sql
from sqlkit.sql.slices import Partition, partition_value
from sqlkit.sql.tables import NANOSECONDS, Column, Table
from sqlkit.sql.text_rule import TextRule
from sqlkit.sql.types import length_of
from sqlkit.staging.stage import Staging, StagingResult

MOST_PARTITIONS = 1_000
MOST_COMPUTED_ROWS = 100
Values = Mapping[str, str | None]


def insert(context: Context, statement: Insert) -> None:
    table = writes.rows_target(context, statement.table)
    values = partition_spec.given_values(table, statement.spec)
    _require_dynamic_allowed(context, statement, values)
    filled = _filled(table, statement.columns, values)
    if isinstance(rows := statement.rows, exp.Values):
        source = _listed(context, rows, filled)
    else:
        source = named_outputs(rows)
    # A fault in the SELECT is no failed write, so it is looked for before a run starts.
    schema = source.schema if isinstance(source, pa.Table) else shape(context, context.engine, source)
    if len(schema) != len(filled):
        raise InputError(
            f"{table.short_name} takes {len(filled)} columns here ({', '.join(c.name for c in filled)}), "
            f"but is given {len(schema)}."
        )
    bare = set() if isinstance(source, pa.Table) else untyped(source, schema)
    _outputs(table, values, filled, schema, bare)

    def stage(staging: Staging) -> StagingResult:
        staging.begin()
        engine, names = staging.engine, schema
        given: build.Source = staging.upload("values", source) if isinstance(source, pa.Table) else source
        if isinstance(given, exp.Query) and len({name.lower() for name in schema.names}) < len(schema):
            # Two tables of a * share a column's name, and storing the rows tells them apart.
            given = fetch(context, engine, given, partial(staging.stage, "given"))
            names = engine.describe(given).schema
        query = build.select(_outputs(table, values, filled, names, bare), given)
        mark_user_sql(query, context.source.file, deep=False)
        new = fetch(context, engine, query, partial(staging.stage, "new"))
        if engine.embedded:
            require_storable(engine, table, new)
        partitions = _partitions(context, staging, table, new, values)
        partition_spec.require_usual_spelling(table, partitions)
        if isinstance(source, exp.Query):
            _keep_masked(context, table, source, schema.names, filled)
        return writes.replacing(context, staging, table, new, partitions, append=not statement.overwrite)

    writes.write(context, table, stage)


def _keep_masked(
    context: Context, table: Table, query: exp.Query, outputs: Sequence[str], filled: Sequence[Column]
) -> None:
    project = context.opened
    found = SensitiveMarks(project).origins(table_names(query), [query], outputs)
    copied = {c.name.lower(): found[name] for name, c in zip(outputs, filled, strict=True) if name in found}
    if copied and (bare := copied.keys() - set(map(str.lower, sensitive_in(project, table)))):
        names = ", ".join(sorted(bare))
        context.note(f"Sensitive values go into {names}, which {table.short_name} masks from now on.")
    record_copied_columns(project, table.name, copied)


def _require_dynamic_allowed(context: Context, statement: Insert, values: Values) -> None:
    dynamic = [name for name, value in values.items() if value is None]
    if not dynamic:
        return
    if dynamic != list(values)[-len(dynamic) :]:
        raise InputError(f"the dynamic partition column '{dynamic[0]}' cannot come before a static one.")
    if [term.column for term in statement.spec if term.value is None] != [name.lower() for name in dynamic]:
        raise InputError(
            f"Hive fills partition columns in the table's order; list them as {', '.join(values)}."
        )
    if context.settings.get(settings.DYNAMIC, "").lower() == "false":
        raise RefusedError(
            f"the script has set {settings.DYNAMIC}=false; give each partition column a value."
        )
    mode = context.settings.get(settings.MODE, "").lower()
    if len(dynamic) == len(values) and mode == "strict":
        raise RefusedError(
            f"in strict mode one partition column must be static. SET {settings.MODE}=nonstrict."
        )
    if len(dynamic) == len(values) and not mode:
        context.note(f"Outside sqlkit, Hive needs SET {settings.MODE}=nonstrict for this.")


def _filled(table: Table, listed: Sequence[str], values: Values) -> list[Column]:
    """The columns that the rows give, in their order."""
    open_columns = [column for column in table.columns if values.get(column.name) is None]
    filled = list(map(table.column, listed)) or open_columns
    for column in filled if listed else ():
        if column not in open_columns or filled.count(column) > 1:
            raise InputError(f"the column '{column.name}' is given twice.")
    return filled


def _outputs(
    table: Table, values: Values, filled: list[Column], schema: pa.Schema, bare: set[str]
) -> list[exp.Expr]:
    fields = {column.name: field for column, field in zip(filled, schema, strict=True)}
    outputs = []
    for column in table.columns:
        if (constant := values.get(column.name)) is not None:
            value = partition_value(table, column.name, constant)
        else:
            field = fields.get(column.name)
            kind = None if field is None or field.name in bare else field.type
            value = fitted(build.column(field.name) if field is not None else exp.null(), kind, column)
            value = as_partition(value, column) if column.name in values else value
        outputs.append(build.named(value, column.name))
    return outputs


def _listed(context: Context, rows: exp.Values, filled: list[Column]) -> pa.Table | exp.Query:
    """Hive 2 makes text of each constant of VALUES, and converts that."""
    cells = [row.expressions for row in rows.expressions]
    for number, row in enumerate(cells, 1):
        if len(row) != len(filled):
            names = ", ".join(column.name for column in filled)
            raise InputError(
                f"row {number:,} of VALUES has {len(row)} values, but needs {len(filled)}: {names}."
            )
    if all(_is_constant(cell) for row in cells for cell in row):
        columns = ([_as_text(cell) for cell in column] for column in zip(*cells, strict=True))
        given = pa.table({f"c{n}": pa.array(texts, pa.string()) for n, texts in enumerate(columns)})
        if not any(pa.types.is_nested(column.type) for column in filled):
            return given
    if len(cells) > MOST_COMPUTED_ROWS:
        raise InputError(f"VALUES with expressions or nested types may have {MOST_COMPUTED_ROWS} rows.")
    context.note("Hive 2 takes only constants in VALUES, and no nested types; there, use INSERT ... SELECT.")
    selects = []
    for row in cells:
        outputs = (_computed(cell, column) for cell, column in zip(row, filled, strict=True))
        selects.append(exp.Select(expressions=[build.named(o, f"c{n}") for n, o in enumerate(outputs)]))
    mark_user_sql(query := build.union_all(selects), context.source.file)
    return query


def _is_constant(cell: exp.Expr) -> bool:
    cell = cell.unnest()
    if isinstance(cell, exp.Neg):
        return isinstance(cell.this, exp.Literal) and cell.this.is_number
    return isinstance(cell, exp.Literal | exp.Null | exp.Boolean)


def _as_text(cell: exp.Expr) -> str | None:
    cell = cell.unnest()
    if isinstance(cell, exp.Boolean):
        return "TRUE" if cell.this else ""
    return (
        None
        if isinstance(cell, exp.Null)
        else f"-{cell.this.name}"
        if isinstance(cell, exp.Neg)
        else cell.name
    )


def _computed(cell: exp.Expr, column: Column) -> exp.Expr:
    if pa.types.is_nested(column.type) and not isinstance(cell, exp.Null):
        return cell.copy()
    value = build.literal(_as_text(cell)) if _is_constant(cell) else cell.copy()
    return build.typed(value, column).unalias()


def _partitions(
    context: Context, staging: Staging, table: Table, rows: str, values: Values
) -> list[Partition]:
    """A static partition is written even with no rows; dynamic ones are those that the rows have."""
    if None not in values.values():
        return [tuple(map(str, values.values()))]
    columns = build.columns(table.partition_by)
    found = staging.fetch(build.select(columns, rows, group_by=columns))
    most = context.settings.get(settings.MOST_DYNAMIC, "")
    if found.num_rows > (limit := int(most) if most.isdecimal() else MOST_PARTITIONS):
        raise RefusedError(
            f"this makes {found.num_rows:,} partitions, and {settings.MOST_DYNAMIC} is {limit:,}."
        )
    spelt = []
    for name, column in zip(table.partition_by, found.columns, strict=True):
        if column.null_count:
            raise RefusedError(
                f"some rows have no {name}. Hive would put them in {partition_spec.DEFAULT_PARTITION}, which sqlkit "
                "does only for a string column. Leave them out, or give them a value."
            )
        # The others read that partition's name as NULL, so the write could not be verified.
        if (
            staging.engine.dialect not in ("duckdb", "hive")
            and partition_spec.DEFAULT_PARTITION in column.to_pylist()
        ):
            raise RefusedError(
                f"some rows have no {name}, and sqlkit writes no {partition_spec.DEFAULT_PARTITION} on this engine. "
                "Leave them out, or give them a value."
            )
        spelt.append(
            [partition_spec.spelt(table.column(name), text) for text in column.cast(pa.string()).to_pylist()]
        )
    return sorted(zip(*spelt, strict=True))


def has_nanoseconds(kind: pa.DataType) -> bool:
    return str(pa.timestamp("ns")) in str(kind)


def fitted(value: exp.Expr, kind: pa.DataType | None, column: Column) -> exp.Expr:
    """`kind` is the value's type; None for a bare NULL."""
    if kind is None:
        return build.typed(exp.null(), column).unalias()
    if has_nanoseconds(kind) and "timestamp" in str(column.type) and not has_nanoseconds(column.type):
        raise InputError(
            f"{column.name} holds microseconds, and would lose nanoseconds. Create its table with "
            f"TBLPROPERTIES ('{NANOSECONDS}'='{column.name}')."
        )
    if pa.types.is_nested(kind) or pa.types.is_nested(column.type):
        given = Column("", kind).formatted_type
        if given.lower() != Column("", column.type).formatted_type.lower():
            raise InputError(
                f"{column.name} is {column.formatted_type}, and Hive does not convert {given} to that."
            )
        return value
    if kind != column.type:
        value = build.typed(value, column).unalias()
    if length := length_of(column.hive_type):
        value = exp.Anonymous(this="substr", expressions=[value, build.literal(1), build.literal(length)])
        return build.call("rtrim", value) if column.hive_type.is_type(exp.DType.CHAR) else value
    return value


def as_partition(value: exp.Expr, column: Column) -> exp.Expr:
    """Hive files NULL and the empty string under a name of its own, and gives that name back."""
    if not pa.types.is_string(column.type):
        return value
    return build.when(value.neq(build.literal("")), value, build.literal(partition_spec.DEFAULT_PARTITION))


def require_storable(engine: Engine, table: Table, rows: str) -> None:
    if table.stored_as != "textfile" or table.serde:
        return
    if any(int(table.setting(f"skip.{end}.line.count", "0")) for end in ("header", "footer")):
        raise RefusedError(f"{table.short_name} skips lines of each file, so Hive would lose inserted rows.")
    names = [column.name for column in table.file_columns if "string" in str(column.type)]
    if not names:
        return
    strings = engine.query(build.select(build.columns(names), rows))
    # With ESCAPED BY, Hive escapes the delimiters in the values that it writes.
    unescaped = not table.text_format.escape
    rule = TextRule(table.text_format, delimiters=unescaped, null_marker=unescaped)
    for name in names:
        for text, _ in filter(None, map(rule.find, strings[name].chunks)):
            with redacting_only(name):
                value = quote_value(text)
            raise RefusedError(
                f"{value} in {name} has a line break or a delimiter, or is the NULL marker, "
                f"so Hive's text file would give it back changed. Store {table.short_name} as ORC."
            )
