"""INSERT INTO and INSERT OVERWRITE."""

from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import partition_spec, settings, writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.insert_casts import as_partition, fitted
from sqlkit.interpreter.outputs import named_outputs, untyped
from sqlkit.interpreter.parse.statements import Insert
from sqlkit.interpreter.select import fetch, shape
from sqlkit.interpreter.storable import require_storable
from sqlkit.masking.columns import SensitiveMarks, sensitive_in
from sqlkit.project.sensitive_columns import record_copied_columns
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.user_sql import mark_user_sql
from sqlkit.sql.slices import Partition, partition_value
from sqlkit.sql.tables import Column, Table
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
