"""Find the columns that an edit may change: those of the task, and all that they feed."""

from collections import Counter

from sqlglot import exp

from sqlkit.sql.analysis.column_flow import ColumnRef
from sqlkit.sql.tables import short_name
from sqlkit.tasks import Task
from sqlkit.tasks.column_lineage import ColumnLineage


def affected_columns(old: Task | None, new: Task) -> list[dict[str, str | None]]:
    """Return each column's `table`, `column`, `task` and `use`. That is `edited` for the task's own."""
    lineage = ColumnLineage(new.project)
    own = _edited_columns(old, new)
    rows: dict[tuple[str, str], tuple[str | None, str]] = dict.fromkeys(own, (new.name, "edited"))
    reached = [found for table, column in own for found in lineage.downstream(table, column)]
    for found in sorted(reached, key=lambda found: (found.use != "value", found.distance)):
        rows.setdefault((found.table, found.column), (found.task, found.use))
    return [
        {"table": short_name(table), "column": column, "task": task, "use": use}
        for (table, column), (task, use) in rows.items()
    ]


def _edited_columns(old: Task | None, new: Task) -> list[tuple[str, str]]:
    lineage = ColumnLineage(new.project, [new])
    columns = [
        (table.name, name)
        for table in new.targets
        for name in table.names or lineage.columns(table.name) or ()
    ]
    if old is None:
        return columns
    before, after = _outline(old), _outline(new)
    # A change to a filter, a join or a setting may reach any column.
    if before[0] != after[0]:
        return columns
    named = {name for name, _ in (before[1] - after[1]) + (after[1] - before[1])}
    formulas = [_formulas(task) for task in (old, new)]

    def is_edited(column: ColumnRef) -> bool:
        return column.column in named or formulas[0].get(column) != formulas[1].get(column)

    edited = [(table, name) for table, name in columns if is_edited(ColumnRef(table, name.lower()))]
    # A constant in a subquery has no source, so its lineage does not show where it goes.
    return (
        edited if edited and not _has_constant(new, named - {name.lower() for _, name in edited}) else columns
    )


def _outline(task: Task) -> tuple[list[str], Counter[tuple[str, str]]]:
    """Return a task's queries without their outputs, and each output with its name."""
    frames, outputs = [], Counter[tuple[str, str]]()
    for write in task.column_writes:
        query = write.query.copy() if write.query else exp.Select()
        for select in list(query.find_all(exp.Select)):
            outputs.update(
                (output.alias_or_name.lower(), output.sql("hive")) for output in select.expressions
            )
        # With DISTINCT or a UNION, the outputs also decide which rows there are.
        if not any(select.args.get("distinct") for select in query.find_all(exp.Select, exp.Union)):
            for select in list(query.find_all(exp.Select)):
                select.set("expressions", [])
        frames.append(f"{write.table} {list(write.conditions)} {query.sql('hive', comments=False)}")
    defaults = [(p.name, p.default) for file in task.sql_files for p in file.parameters.values()]
    return [*frames, repr(defaults)], outputs


def _formulas(task: Task) -> dict[ColumnRef, set[tuple[ColumnRef, bool, str]]]:
    formulas: dict[ColumnRef, set[tuple[ColumnRef, bool, str]]] = {}
    for edge in ColumnLineage(task.project, [task]).trace(task).edges:
        steps = " ".join(step.sql("hive") for step in edge.link.steps)
        formulas.setdefault(edge.target, set()).add((edge.source, edge.link.is_value, steps))
    return formulas


def _has_constant(task: Task, names: set[str]) -> bool:
    aliases = (
        alias for write in task.column_writes if write.query for alias in write.query.find_all(exp.Alias)
    )
    return any(alias.alias.lower() in names and not alias.this.find(exp.Column) for alias in aliases)
