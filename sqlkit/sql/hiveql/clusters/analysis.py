"""What the embedded engine's translator finds out about a query: its types, and what its names stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.clusters.target import Target
from sqlkit.sql.hiveql.expressions import function_names
from sqlkit.sql.hiveql.offline import OfflineWarehouse
from sqlkit.sql.hiveql.queries import Steps, Translator
from sqlkit.sql.hiveql.scope import Field, Scope, TranslatedQuery
from sqlkit.sql.hiveql.values import TIMESTAMP, TYPE, Value, in_duckdb
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.tables import Column, Table


@dataclass(frozen=True)
class UserFunction:
    result: pa.DataType
    aggregates: bool


class Catalog(Protocol):
    def table(self, name: str) -> Table: ...

    def render(self, tree: exp.Expr) -> str:
        """A table's name, or a query that is not a user's."""

    def output_columns(self, sql: str) -> Sequence[Column]:
        """Of a query that is not a user's."""

    def file_name(self, table: str, alias: str) -> str:
        """The SQL of Hive's input__file__name."""

    def user_function(self, name: str, arguments: Sequence[str]) -> UserFunction | None:
        """A UDF that Hive would run too, for arguments like these constants and typed NULLs."""


class Analysis(Translator):
    """Nodes are known by their id, and a column by its SQL for DuckDB, which is never run."""

    def __init__(self, catalog: Catalog, target: Target) -> None:
        super().__init__(OfflineWarehouse(catalog.table))
        self.catalog, self.target = catalog, target
        self.values: dict[int, Value] = {}
        self.columns: dict[int, tuple[str, list[str]]] = {}
        """The column that a name starts with, and the fields of structs after it."""
        self.user_functions: set[int] = set()
        self.scopes: dict[int, Scope] = {}
        self.outputs: dict[int, Sequence[Field]] = {}
        self.texts: dict[int, str] = {}
        """The engine's SQL for the queries that are not a user's."""
        self.relations: dict[int, Sequence[Field]] = {}

    def rows(self, node: exp.Expr, outer: Scope | None = None, *, steps: Steps) -> TranslatedQuery:
        if isinstance(node, exp.Select | exp.SetOperation) and not is_user_query(node):
            self.texts[id(node)] = self.catalog.render(node)
            columns = self.catalog.output_columns(self.texts[id(node)])
            rows = TranslatedQuery("", [Field("", column.name, Value("", column.type)) for column in columns])
        else:
            rows = super().rows(node, outer, steps=steps)
        self.outputs[id(node)] = rows.outputs
        return rows

    def _relation(self, node: exp.Expr, scope: Scope, steps: Steps) -> str:
        before = len(scope.fields)
        sql = super()._relation(node, scope, steps)
        self.relations[id(node)] = scope.fields[before:]
        return sql

    def _scope(self, node: exp.Expr, outer: Scope | None, steps: Steps) -> Scope:
        usual = super()._scope(node, outer, steps)
        scope = self.scopes[id(node)] = _Scope(**vars(usual), analysis=self)
        return scope


@dataclass
class _Scope(Scope):
    analysis: Analysis = field(kw_only=True)

    def note(self, node: exp.Expr, value: Value) -> None:
        if value.literal is not None and any(map(_follows_the_zone, node.walk())):
            # It was worked out in UTC, which need not be the server's zone.
            value = replace(value, literal=None)
        self.analysis.values[id(node)] = value

    def column(self, node: exp.Column) -> Value:
        value, names = super().column(node), [part.name for part in node.parts]
        scope: Scope | None = self
        while scope:
            for taken in (2, 1)[len(names) < 2 :]:
                if found := scope._find(names[0] if taken == 2 else "", names[taken - 1]):
                    self.analysis.columns[id(node)] = found.sql, names[taken:]
                    return value
            scope = scope.outer
        return value

    def foreign(self, node: exp.Expr, value_of: Callable[[exp.Expr], Value]) -> Value | None:
        name, call = user_call(node)
        target = self.analysis.target
        if not call or not target.is_spark or name in function_names():
            return None
        before = len(self.ungrouped)
        values = [value_of(argument) for argument in call.expressions]
        like = [(target.constant(value) or target.null(value.type)).sql for value in values]
        if not (found := self.analysis.catalog.user_function(name, like)):
            return None
        if found.aggregates and not isinstance(node.parent, exp.Window):
            self.aggregates = True
            del self.ungrouped[before:]
        self.analysis.user_functions.add(id(node))
        listed = ", ".join(value.sql for value in values)
        return Value(f"CAST({name}({listed}) AS {in_duckdb(found.result)})", found.result)


def _follows_the_zone(node: exp.Expr) -> bool:
    name = user_call(node)[0]
    return node.meta_get(TYPE) == TIMESTAMP or "unix" in name or name == "date_format"


def user_call(node: exp.Expr) -> tuple[str, exp.Anonymous | None]:
    """The name of a call, with its database if it has one."""
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
        return f"{node.this.name}.{node.expression.name}".lower(), node.expression
    return (node.name.lower(), node) if isinstance(node, exp.Anonymous) else ("", None)
