"""What the names in one SELECT stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from sqlglot import exp

from sqlkit.sql.hiveql.nested import member
from sqlkit.sql.hiveql.values import Refusal, Value


@dataclass(frozen=True)
class Field:
    table: str
    name: str
    value: Value
    starred: bool = True
    """It is among the columns of `*`."""


@dataclass(frozen=True)
class TranslatedQuery:
    """A translated query."""

    sql: str
    outputs: Sequence[Field]


@dataclass
class Scope:
    subquery: Callable[[exp.Expr, "Scope"], TranslatedQuery]
    evaluate: Callable[[str], object]
    outer: "Scope | None" = None
    fields: list[Field] = field(default_factory=list)
    aliases: Sequence[Field] = ()
    """The SELECT's own outputs, in the clauses that may name them."""
    joined_by_name: dict[str, Field | None] = field(default_factory=dict)
    """The keys of JOIN … USING, each with the column that its bare name stands for, if that is certain."""
    windows: dict[str, exp.Window] = field(default_factory=dict)
    keys: list[str] = field(default_factory=list)
    """The SQL of each GROUP BY expression."""
    sets: list[list[str]] = field(default_factory=list)
    """The keys of each grouping set."""
    has_sets: bool = False
    repeats_a_set: bool = False
    has_extra_set: bool = False
    """DuckDB wants each key in some set, so one of all keys was added, and its rows must go."""
    aggregates: bool = False
    sized: int = 0
    """Counts the chars and varchars among the operands so far."""
    ungrouped: list[exp.Column] = field(default_factory=list)
    """Columns that were used outside of any aggregate or GROUP BY expression."""

    def note(self, node: exp.Expr, value: Value) -> None:
        """Told of each expression. The translation for Spark and Trino learns the types so."""

    def foreign(self, node: exp.Expr, value_of: Callable[[exp.Expr], Value]) -> Value | None:
        """A call of a user's own function, where the engine has such."""
        return None

    def column(self, node: exp.Column) -> Value:
        """`a.b.c` may be a table's column or a struct's field."""
        names = [part.name for part in node.parts]
        scope: Scope | None = self
        while scope:
            for taken in (2, 1):
                if len(names) >= taken and (
                    value := scope._find(names[0] if taken == 2 else "", names[taken - 1])
                ):
                    if any(each.value is value for each in scope.fields):
                        scope.ungrouped.append(node)
                    for name in names[taken:]:
                        value = member(value, name)
                    return value
            scope = scope.outer
        known = [each.name.lower() for each in (*self.fields, *self.aliases)]
        near = [name for name in get_close_matches(names[-1].lower(), known, 1) if name != names[-1].lower()]
        hint = f"; did you mean {near[0]}?" if near else ""
        raise Refusal(f"there is no column {'.'.join(names)} here{hint}")

    def star(self, table: str) -> list[Field]:
        """The columns of `*` or of `table.*`."""
        if not table and self.joined_by_name:
            raise Refusal("the columns of * after JOIN … USING have not been compared with Hive: list them")
        if not (found := [f for f in self.fields if f.starred and table.lower() in ("", f.table.lower())]):
            raise Refusal(f"there is no table {table} here" if table else "* needs a FROM")
        self.ungrouped += [exp.column(each.name) for each in found if each.value.sql not in self.keys]
        return found

    def _find(self, table: str, name: str) -> Value | None:
        def among(fields: Sequence[Field]) -> list[Field]:
            return [
                f for f in fields if f.name.lower() == name.lower() and table.lower() in ("", f.table.lower())
            ]

        key = None if table else self.joined_by_name.get(name.lower())
        found = among(self.aliases) or ([key] if key else among(self.fields))
        if len({each.value.sql for each in found}) > 1:
            places = " or ".join(f"{each.table}.{name}" for each in found if each.table)
            raise Refusal(f"the column {name} is ambiguous{': write ' + places if places else ''}")
        return found[0].value if found else None
