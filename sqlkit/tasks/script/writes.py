"""Describe a script's statements as writes, for column lineage."""

from collections.abc import Iterator, Mapping
from typing import cast

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.outputs import with_output_names
from sqlkit.sql.tables import Table
from sqlkit.tasks.hooks import Write
from sqlkit.tasks.script.analysis import ScriptAnalysis


def script_writes(analysis: ScriptAnalysis, tables: Mapping[str, Table]) -> Iterator[Write]:
    """Yield a write for each statement that fills a table, and for each that makes or drops a scratch one."""
    columns: dict[str, list[str] | None] = {name: table.names for name, table in tables.items()}
    created = set[str]()
    for _, statement in analysis.statements:
        name, query = statement.target or "", statement.select_query if statement.writes else None
        query = _with_variables(analysis, query) if query else None
        if isinstance(statement, s.CreateTable) and name in analysis.scratch:
            created.add(name)
            if query:
                query = with_output_names(query)
                columns[name] = None if query.is_star else query.named_selects
            else:
                columns[name] = columns.get(statement.like) if statement.like else statement.table.names
            yield Write(name, None, None if query else columns[name])
            if query:
                yield Write(name, query, is_scratch=True)
        elif isinstance(statement, s.CreateTable) and query:
            yield Write(name, query, columns.get(name), by_position=True)
        elif isinstance(statement, s.Insert) and query:
            static = {term.column for term in statement.spec if term.value is not None}
            names = _inserted_columns(statement, columns.get(name), static)
            yield Write(name, query, names, by_position=True, is_scratch=name in created)
        elif isinstance(statement, s.Drop) and name in created:
            created.remove(name)
            columns[name] = tables[name].names if name in tables else None
            yield Write(name, None)
    yield from (Write(name, None) for name in created)


def _inserted_columns(insert: s.Insert, columns: list[str] | None, static: set[str]) -> list[str] | None:
    if not insert.columns:
        return columns and [name for name in columns if name.lower() not in static]
    listed = [name.lower() for name in insert.columns]
    return [*listed, *(term.column for term in insert.spec if term.column not in (*static, *listed))]


def _with_variables(analysis: ScriptAnalysis, query: exp.Query) -> exp.Query:
    """Put each date's name back in the place of the number that stands for it."""

    def restore(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Literal) and (names := analysis.dates_in((node.this,))):
            return build.literal(analysis.render(node.this, {name: f"${{{name}}}" for name in names}))
        return node

    return cast(exp.Query, query.transform(restore))
