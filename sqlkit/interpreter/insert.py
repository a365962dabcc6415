"""INSERT INTO and INSERT OVERWRITE."""

from functools import partial

from sqlglot import exp

from sqlkit.interpreter import writes
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.select import fetch, query_schema
from sqlkit.masking.columns import SensitiveMarks, sensitive_in
from sqlkit.project.sensitive_columns import record_copied_columns
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.scripts.statements import Insert
from sqlkit.staging.inserts import InsertPlan
from sqlkit.staging.stage import Staging, StagingResult


def insert(context: Context, statement: Insert) -> None:
    table = writes.require_insertable_table(context, statement.table)
    plan = InsertPlan(statement, table, context.settings, context.source.file)
    context.note(*plan.notes)
    # Check the SELECT and the casts before a run starts, so that a mistake is not recorded as a failed write.
    schema = plan.check(partial(query_schema, context, context.engine))

    def stage(staging: Staging) -> StagingResult:
        def stage_query(label: str, query: exp.Query) -> str:
            return fetch(context, staging.engine, query, partial(staging.stage, label))

        staging.begin()
        new, partitions = plan.stage(staging, schema, stage_query)
        if isinstance(plan.source, exp.Query):
            _record_sensitive_columns(context, plan, plan.source, schema.names)
        return writes.stage_replacement(
            context, staging, table, new, partitions, append=not statement.overwrite
        )

    writes.write(context, table, stage)


def _record_sensitive_columns(
    context: Context, plan: InsertPlan, query: exp.Query, outputs: list[str]
) -> None:
    """Record the columns that receive sensitive values, so that they are masked too."""
    project, table = context.project, plan.table
    origins = SensitiveMarks(project).source_columns(table_names(query), query, outputs)
    copied = {
        c.name.lower(): origins[name]
        for name, c in zip(outputs, plan.input_columns, strict=True)
        if name in origins
    }
    if copied and (unmasked := copied.keys() - set(map(str.lower, sensitive_in(project, table)))):
        names = ", ".join(sorted(unmasked))
        context.note(f"Sensitive values go into {names}, which {table.short_name} masks from now on.")
    record_copied_columns(project, table.name, copied)
