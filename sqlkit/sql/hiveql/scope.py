"""Resolve the names in one SELECT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import reduce

from sqlglot import exp

from sqlkit.sql.hiveql.nested import member
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.values import Value


@dataclass(frozen=True)
class QueryColumn:
    """A column that a query can refer to, or one that it returns."""

    table: str
    name: str
    value: Value
    in_star: bool = True
    """Whether `*` includes it."""


@dataclass(frozen=True)
class TranslatedQuery:
    """A query in DuckDB's SQL, with the columns that it returns."""

    sql: str
    outputs: Sequence[QueryColumn]


@dataclass
class Scope:
    """The columns, aliases, windows and grouping keys that are visible in one SELECT.

    `QueryTranslator` fills it clause by clause, and `ExpressionTranslator` looks names up in it.
    """

    subquery: Callable[[exp.Expr, "Scope"], TranslatedQuery]
    evaluate: Callable[[str], object]
    outer: "Scope | None" = None
    fields: list[QueryColumn] = field(default_factory=list)
    aliases: Sequence[QueryColumn] = ()
    """The SELECT's own outputs, in the clauses that may name them."""
    joined_by_name: dict[str, QueryColumn | None] = field(default_factory=dict)
    """The keys of JOIN … USING, each with the column that its bare name means, if that is certain."""
    windows: dict[str, exp.Window] = field(default_factory=dict)
    keys: list[str] = field(default_factory=list)
    """The SQL of each GROUP BY expression."""
    sets: list[list[str]] = field(default_factory=list)
    """The keys of each grouping set."""
    has_sets: bool = False
    repeats_a_set: bool = False
    has_extra_set: bool = False
    """DuckDB needs each key in some set, so a set of all keys was added. Its rows must be filtered out."""
    has_aggregates: bool = False
    sized_operands: int = 0
    """The number of chars and varchars among the operands so far."""
    ungrouped: list[exp.Column] = field(default_factory=list)
    """Columns that were used outside of any aggregate or GROUP BY expression."""

    def record(self, node: exp.Expr, value: Value) -> None:
        """Receive each translated expression. `clusters.analysis` overrides this to record the types."""

    def user_function_call(self, node: exp.Expr, value_of: Callable[[exp.Expr], Value]) -> Value | None:
        """Translate a call of a user-defined function, or return None. Only `clusters.analysis` has any."""
        return None

    def column(self, node: exp.Column) -> Value:
        scope, value, members = self.resolve(node)
        if any(field.value is value for field in scope.fields):
            scope.ungrouped.append(node)
        return reduce(member, members, value)

    def resolve(self, node: exp.Column) -> tuple["Scope", Value, list[str]]:
        """Split `a.b.c` into a column and the struct fields after it. Also return the column's scope."""
        names = [part.name for part in node.parts]
        scope: Scope | None = self
        while scope:
            if len(names) > 1 and (value := scope._find(names[0], names[1])):
                return scope, value, names[2:]
            if value := scope._find("", names[0]):
                return scope, value, names[1:]
            scope = scope.outer
        known = [each.name.lower() for each in (*self.fields, *self.aliases)]
        near = [name for name in get_close_matches(names[-1].lower(), known, 1) if name != names[-1].lower()]
        hint = f"; did you mean {near[0]}?" if near else ""
        raise Refusal(f"there is no column {'.'.join(names)} here{hint}")

    def star(self, table: str) -> list[QueryColumn]:
        """Return the columns of `*` or of `table.*`."""
        if not table and self.joined_by_name:
            raise DialectRefusal(
                "the columns of * after JOIN … USING have not been compared with Hive: list them"
            )
        if not (fields := [f for f in self.fields if f.in_star and table.lower() in ("", f.table.lower())]):
            raise Refusal(f"there is no table {table} here" if table else "* needs a FROM")
        self.ungrouped += [exp.column(each.name) for each in fields if each.value.sql not in self.keys]
        return fields

    def _find(self, table: str, name: str) -> Value | None:
        def matching(fields: Sequence[QueryColumn]) -> list[QueryColumn]:
            return [
                f for f in fields if f.name.lower() == name.lower() and table.lower() in ("", f.table.lower())
            ]

        key = None if table else self.joined_by_name.get(name.lower())
        candidates = matching(self.aliases) or ([key] if key else matching(self.fields))
        if len({each.value.sql for each in candidates}) > 1:
            choices = " or ".join(f"{each.table}.{name}" for each in candidates if each.table)
            raise Refusal(f"the column {name} is ambiguous{': write ' + choices if choices else ''}")
        return candidates[0].value if candidates else None
