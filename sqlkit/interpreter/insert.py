"""INSERT INTO and INSERT OVERWRITE."""

from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.select import fetch, query_schema
from sqlkit.masking.columns import SensitiveMarks, sensitive_in
from sqlkit.project.redaction import redacting_only
from sqlkit.project.sensitive_columns import record_copied_columns
from sqlkit.readers.cells import quote_value
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.user_sql import mark_user_sql
from sqlkit.sql.scripts import partition_spec
from sqlkit.sql.scripts.hive_settings import DYNAMIC_PARTITION, DYNAMIC_PARTITION_MODE, MAX_DYNAMIC_PARTITIONS
from sqlkit.sql.scripts.outputs import untyped_columns, with_output_names
from sqlkit.sql.scripts.partition_spec import DEFAULT_PARTITION
from sqlkit.sql.scripts.statements import Insert
from sqlkit.sql.slices import Partition, partition_value
from sqlkit.sql.tables import NANOSECONDS, Column, Table
from sqlkit.sql.text_rule import TextRule
from sqlkit.sql.types import length_of
from sqlkit.staging.stage import Staging, StagingResult

_DEFAULT_MAX_PARTITIONS = 1_000
_MAX_COMPUTED_ROWS = 100
PartitionValues = Mapping[str, str | None]
"""The value of each partition column, with None for a dynamic one."""


def insert(context: Context, statement: Insert) -> None:
    table = writes.require_insertable_table(context, statement.table)
    values = partition_spec.read_values(table, statement.spec)
    _require_dynamic_allowed(context, statement, values)
    input_columns = _input_columns(table, statement.columns, values)
    if isinstance(rows := statement.rows, exp.Values):
        source = _read_values_clause(context, rows, input_columns)
    else:
        source = with_output_names(rows)
    # Check the SELECT and the casts before a run starts, so that a mistake is not recorded as a failed write.
    schema = source.schema if isinstance(source, pa.Table) else query_schema(context, context.engine, source)
    if len(schema) != len(input_columns):
        names = ", ".join(column.name for column in input_columns)
        raise InputError(
            f"{table.short_name} takes {len(input_columns)} columns here ({names}), "
            f"but is given {len(schema)}."
        )
    untyped = set() if isinstance(source, pa.Table) else untyped_columns(source, schema)
    _target_outputs(table, values, input_columns, schema, untyped)

    def stage(staging: Staging) -> StagingResult:
        staging.begin()
        engine, input_schema = staging.engine, schema
        inputs: build.Source = staging.upload("values", source) if isinstance(source, pa.Table) else source
        if isinstance(inputs, exp.Query) and len({name.lower() for name in schema.names}) < len(schema):
            # A * over a join can repeat a name. Staging the rows gives each column a name of its own.
            inputs = fetch(context, engine, inputs, partial(staging.stage, "given"))
            input_schema = engine.describe(inputs).schema
        query = build.select(_target_outputs(table, values, input_columns, input_schema, untyped), inputs)
        mark_user_sql(query, context.source.file, deep=False)
        new = fetch(context, engine, query, partial(staging.stage, "new"))
        if engine.capabilities.exact_storage:
            _require_storable(engine, table, new)
        partitions = _written_partitions(context, staging, table, new, values)
        partition_spec.require_usual_format(table, partitions)
        if isinstance(source, exp.Query):
            _record_sensitive_columns(context, table, source, schema.names, input_columns)
        return writes.stage_replacement(
            context, staging, table, new, partitions, append=not statement.overwrite
        )

    writes.write(context, table, stage)


def _record_sensitive_columns(
    context: Context, table: Table, query: exp.Query, outputs: Sequence[str], input_columns: Sequence[Column]
) -> None:
    """Record the columns that receive sensitive values, so that they are masked too."""
    project = context.project
    origins = SensitiveMarks(project).source_columns(table_names(query), [query], outputs)
    copied = {
        c.name.lower(): origins[name]
        for name, c in zip(outputs, input_columns, strict=True)
        if name in origins
    }
    if copied and (unmasked := copied.keys() - set(map(str.lower, sensitive_in(project, table)))):
        names = ", ".join(sorted(unmasked))
        context.note(f"Sensitive values go into {names}, which {table.short_name} masks from now on.")
    record_copied_columns(project, table.name, copied)


def _require_dynamic_allowed(context: Context, statement: Insert, values: PartitionValues) -> None:
    dynamic = [name for name, value in values.items() if value is None]
    if not dynamic:
        return
    if dynamic != list(values)[-len(dynamic) :]:
        raise InputError(f"the dynamic partition column '{dynamic[0]}' cannot come before a static one.")
    if [term.column for term in statement.spec if term.value is None] != [name.lower() for name in dynamic]:
        raise InputError(
            f"Hive fills partition columns in the table's order; list them as {', '.join(values)}."
        )
    if context.settings.get(DYNAMIC_PARTITION, "").lower() == "false":
        raise RefusedError(
            f"the script has set {DYNAMIC_PARTITION}=false; give each partition column a value."
        )
    mode = context.settings.get(DYNAMIC_PARTITION_MODE, "").lower()
    if len(dynamic) == len(values) and mode == "strict":
        raise RefusedError(
            f"in strict mode one partition column must be static. SET {DYNAMIC_PARTITION_MODE}=nonstrict."
        )
    if len(dynamic) == len(values) and not mode:
        context.note(f"Outside sqlkit, Hive needs SET {DYNAMIC_PARTITION_MODE}=nonstrict for this.")


def _input_columns(table: Table, listed: Sequence[str], values: PartitionValues) -> list[Column]:
    """Return the columns that the SELECT or the VALUES must supply, in that order."""
    non_static = [column for column in table.columns if values.get(column.name) is None]
    input_columns = list(map(table.column, listed)) or non_static
    for column in input_columns if listed else ():
        if column not in non_static or input_columns.count(column) > 1:
            raise InputError(f"the column '{column.name}' is given twice.")
    return input_columns


def _target_outputs(
    table: Table, values: PartitionValues, input_columns: list[Column], schema: pa.Schema, untyped: set[str]
) -> list[exp.Expr]:
    """Return one expression for each column of the table: a static partition value, an input, or NULL."""
    fields = {column.name: field for column, field in zip(input_columns, schema, strict=True)}
    outputs = []
    for column in table.columns:
        if (constant := values.get(column.name)) is not None:
            value = partition_value(table, column.name, constant)
        else:
            field = fields.get(column.name)
            value_type = None if field is None or field.name in untyped else field.type
            value = _cast_to_column(
                build.column(field.name) if field is not None else exp.null(), value_type, column
            )
            value = _or_default_partition(value, column) if column.name in values else value
        outputs.append(build.named(value, column.name))
    return outputs


def _read_values_clause(
    context: Context, rows: exp.Values, input_columns: list[Column]
) -> pa.Table | exp.Query:
    """Return the rows of VALUES. As in Hive 2, each constant becomes text, which is then cast."""
    cells = [row.expressions for row in rows.expressions]
    for number, row in enumerate(cells, 1):
        if len(row) != len(input_columns):
            names = ", ".join(column.name for column in input_columns)
            raise InputError(
                f"row {number:,} of VALUES has {len(row)} values, but needs {len(input_columns)}: {names}."
            )
    if all(_is_constant(cell) for row in cells for cell in row):
        columns = ([_as_text(cell) for cell in column] for column in zip(*cells, strict=True))
        constants = pa.table({f"c{n}": pa.array(texts, pa.string()) for n, texts in enumerate(columns)})
        if not any(pa.types.is_nested(column.type) for column in input_columns):
            return constants
    if len(cells) > _MAX_COMPUTED_ROWS:
        raise InputError(f"VALUES with expressions or nested types may have {_MAX_COMPUTED_ROWS} rows.")
    context.note("Hive 2 takes only constants in VALUES, and no nested types; there, use INSERT ... SELECT.")
    selects = []
    for row in cells:
        outputs = (_computed_cell(cell, column) for cell, column in zip(row, input_columns, strict=True))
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
    if isinstance(cell, exp.Null):
        return None
    return f"-{cell.this.name}" if isinstance(cell, exp.Neg) else cell.name


def _computed_cell(cell: exp.Expr, column: Column) -> exp.Expr:
    if pa.types.is_nested(column.type) and not isinstance(cell, exp.Null):
        return cell.copy()
    value = build.literal(_as_text(cell)) if _is_constant(cell) else cell.copy()
    return build.typed(value, column).unalias()


def _written_partitions(
    context: Context, staging: Staging, table: Table, rows: str, values: PartitionValues
) -> list[Partition]:
    """Return a static partition even if it gets no rows, or else the partitions that the rows have."""
    if None not in values.values():
        return [tuple(map(str, values.values()))]
    columns = build.columns(table.partition_by)
    distinct = staging.fetch(build.select(columns, rows, group_by=columns))
    setting = context.settings.get(MAX_DYNAMIC_PARTITIONS, "")
    if distinct.num_rows > (limit := int(setting) if setting.isdecimal() else _DEFAULT_MAX_PARTITIONS):
        raise RefusedError(
            f"this makes {distinct.num_rows:,} partitions, and {MAX_DYNAMIC_PARTITIONS} is {limit:,}."
        )
    normalized = []
    for name, column in zip(table.partition_by, distinct.columns, strict=True):
        if column.null_count:
            raise RefusedError(
                f"some rows have no {name}. Hive would put them in {DEFAULT_PARTITION}, which sqlkit "
                "does only for a string column. Leave them out, or give them a value."
            )
        # An engine that reads that partition's name as NULL could not verify the write.
        if not staging.engine.capabilities.default_partition and DEFAULT_PARTITION in column.to_pylist():
            raise RefusedError(
                f"some rows have no {name}, and sqlkit writes no {DEFAULT_PARTITION} on this engine. "
                "Leave them out, or give them a value."
            )
        normalized.append(
            [
                partition_spec.normalize_value(table.column(name), text)
                for text in column.cast(pa.string()).to_pylist()
            ]
        )
    return sorted(zip(*normalized, strict=True))


def has_nanoseconds(value_type: pa.DataType) -> bool:
    return str(pa.timestamp("ns")) in str(value_type)


def _cast_to_column(value: exp.Expr, value_type: pa.DataType | None, column: Column) -> exp.Expr:
    """Convert a value as Hive does when it stores it. `value_type` is None for a bare NULL."""
    if value_type is None:
        return build.typed(exp.null(), column).unalias()
    if has_nanoseconds(value_type) and "timestamp" in str(column.type) and not has_nanoseconds(column.type):
        raise InputError(
            f"{column.name} holds microseconds, and would lose nanoseconds. Create its table with "
            f"TBLPROPERTIES ('{NANOSECONDS}'='{column.name}')."
        )
    if pa.types.is_nested(value_type) or pa.types.is_nested(column.type):
        type_name = Column("", value_type).formatted_type
        if type_name.lower() != Column("", column.type).formatted_type.lower():
            raise InputError(
                f"{column.name} is {column.formatted_type}, and Hive does not convert {type_name} to that."
            )
        return value
    if value_type != column.type:
        value = build.typed(value, column).unalias()
    if length := length_of(column.hive_type):
        value = exp.Anonymous(this="substr", expressions=[value, build.literal(1), build.literal(length)])
        return build.call("rtrim", value) if column.hive_type.is_type(exp.DType.CHAR) else value
    return value


def _or_default_partition(value: exp.Expr, column: Column) -> exp.Expr:
    """Map NULL and '' to Hive's default partition, whose name Hive also returns as the value."""
    if not pa.types.is_string(column.type):
        return value
    return build.when(value.neq(build.literal("")), value, build.literal(DEFAULT_PARTITION))


def _require_storable(engine: Engine, table: Table, rows: str) -> None:
    """Refuse values that Hive's text file would change, although this engine could store them."""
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
