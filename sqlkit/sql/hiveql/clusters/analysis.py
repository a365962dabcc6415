"""The first pass: run the DuckDB translator, and record each node's type and what each name refers to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.clusters.target import TargetEngine
from sqlkit.sql.hiveql.expressions import function_names
from sqlkit.sql.hiveql.offline import OfflineCatalog
from sqlkit.sql.hiveql.queries import Ctes, QueryTranslator
from sqlkit.sql.hiveql.scope import QueryColumn, Scope, TranslatedQuery
from sqlkit.sql.hiveql.values import TIMESTAMP, TYPE, Value, duckdb_name
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.tables import Column, Table


@dataclass(frozen=True)
class UserFunction:
    """A user-defined function: its result type, and whether it is an aggregate."""

    result: pa.DataType
    aggregates: bool


class ClusterCatalog(Protocol):
    """The interface through which the translator uses a cluster engine."""

    def table(self, name: str) -> Table: ...

    def render(self, tree: exp.Expr) -> str:
        """Render a table's name, or one of sqlkit's own queries."""

    def output_columns(self, sql: str) -> Sequence[Column]:
        """Return the columns of one of sqlkit's own queries."""

    def file_name(self, table: str, alias: str) -> str:
        """Return the SQL for Hive's input__file__name."""

    def user_function(self, name: str, arguments: Sequence[str]) -> UserFunction | None:
        """Look up a UDF that Hive would run too. `arguments` are constants or typed NULLs."""


class QueryAnalysis(QueryTranslator):
    """Records what the DuckDB translator finds, for `QueryGenerator` to read.

    Nodes are keyed by their id(). A column is keyed by its SQL for DuckDB, which is never run.
    """

    def __init__(self, catalog: ClusterCatalog, target: TargetEngine) -> None:
        super().__init__(OfflineCatalog(catalog.table))
        self.catalog, self.target = catalog, target
        self.values: dict[int, Value] = {}
        self.columns: dict[int, tuple[str, list[str]]] = {}
        """Per column node: the column that its name starts with, and the struct fields after that."""
        self.user_functions: set[int] = set()
        self.scopes: dict[int, Scope] = {}
        self.outputs: dict[int, Sequence[QueryColumn]] = {}
        self.texts: dict[int, str] = {}
        """The engine's SQL for sqlkit's own queries."""
        self.relations: dict[int, Sequence[QueryColumn]] = {}

    def translate(self, node: exp.Expr, outer: Scope | None = None, *, ctes: Ctes) -> TranslatedQuery:
        if isinstance(node, exp.Select | exp.SetOperation) and not is_user_query(node):
            self.texts[id(node)] = self.catalog.render(node)
            columns = self.catalog.output_columns(self.texts[id(node)])
            rows = TranslatedQuery(
                "", [QueryColumn("", column.name, Value("", column.type)) for column in columns]
            )
        else:
            rows = super().translate(node, outer, ctes=ctes)
        self.outputs[id(node)] = rows.outputs
        return rows

    def _relation(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> str:
        before = len(scope.fields)
        sql = super()._relation(node, scope, ctes)
        self.relations[id(node)] = scope.fields[before:]
        return sql

    def _scope(self, node: exp.Expr, outer: Scope | None, ctes: Ctes) -> Scope:
        plain = super()._scope(node, outer, ctes)
        scope = self.scopes[id(node)] = _RecordingScope(**vars(plain), analysis=self)
        return scope


@dataclass
class _RecordingScope(Scope):
    analysis: QueryAnalysis = field(kw_only=True)

    def record(self, node: exp.Expr, value: Value) -> None:
        if value.literal is not None and any(map(_depends_on_zone, node.walk())):
            # It was evaluated in UTC, which need not be the server's zone.
            value = replace(value, literal=None)
        self.analysis.values[id(node)] = value

    def column(self, node: exp.Column) -> Value:
        _, column, members = self.resolve(node)
        self.analysis.columns[id(node)] = column.sql, members
        return super().column(node)

    def user_function_call(self, node: exp.Expr, value_of: Callable[[exp.Expr], Value]) -> Value | None:
        name, call = user_call(node)
        target = self.analysis.target
        if not call or not target.is_spark or name in function_names():
            return None
        before = len(self.ungrouped)
        values = [value_of(argument) for argument in call.expressions]
        examples = [(target.constant(value) or target.null(value.type)).sql for value in values]
        if not (function := self.analysis.catalog.user_function(name, examples)):
            return None
        if function.aggregates and not isinstance(node.parent, exp.Window):
            self.has_aggregates = True
            del self.ungrouped[before:]
        self.analysis.user_functions.add(id(node))
        arguments = ", ".join(value.sql for value in values)
        return Value(f"CAST({name}({arguments}) AS {duckdb_name(function.result)})", function.result)


def _depends_on_zone(node: exp.Expr) -> bool:
    name = user_call(node)[0]
    return node.meta_get(TYPE) == TIMESTAMP or "unix" in name or name == "date_format"


def user_call(node: exp.Expr) -> tuple[str, exp.Anonymous | None]:
    """Return a call's name, with its database if it has one, and the call. Other nodes give ("", None)."""
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
        return f"{node.this.name}.{node.expression.name}".lower(), node.expression
    return (node.name.lower(), node) if isinstance(node, exp.Anonymous) else ("", None)
