"""Column lineage within one query: which columns of its tables each output comes from, and how.

sqlglot qualifies the names and finds the scopes, as it does for its own `lineage`. That function leaves out
the columns that filter, join and group, so the scopes are walked here.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from sqlkit.sql.analysis.sources import split_conjuncts, table_names
from sqlkit.sql.tables import DEFAULT_DATABASE, FILE_COLUMN, full_name

ANY = "*"
"""Stands for the columns of a table whose definition is not known."""


class ColumnRef(NamedTuple):
    """A table's full name and one of its columns, in lower case."""

    table: str
    column: str


@dataclass(frozen=True)
class Link:
    """How a source column affects a result."""

    is_value: bool = True
    """False if it only filters, joins or groups."""
    steps: tuple[exp.Expr, ...] = ()
    """The expressions on the way, the innermost first. A plain copy has none."""

    @property
    def is_copy(self) -> bool:
        """Whether each value of the result is one of the source's."""
        return self.is_value and all(map(_picks_a_value, self.steps))

    @property
    def expression(self) -> str:
        return "\n".join(map(_format_step, self.steps))


@dataclass
class Flow:
    """The sources of one value."""

    sources: dict[ColumnRef, Link] = field(default_factory=dict)
    revealed: set[str] = field(default_factory=set)
    """The names of the columns, in tables and subqueries, whose values can be read from this one."""

    def add(
        self, other: "Flow", is_value: bool = True, reveals: bool = True, steps: tuple[exp.Expr, ...] = ()
    ) -> None:
        for source, link in other.sources.items():
            if link.is_value and (steps or not is_value):
                link = Link(is_value, link.steps + steps)
            if source not in self.sources or link.is_value > self.sources[source].is_value:
                self.sources[source] = link
        if reveals:
            self.revealed |= other.revealed

    @classmethod
    def of(cls, flows: Iterable["Flow"]) -> "Flow":
        merged = cls()
        for flow in flows:
            merged.add(flow)
        return merged


Outputs = list[tuple[str, Flow]]


@dataclass(frozen=True)
class QueryFlow:
    """The lineage of a query. It is cached, so do not change its flows."""

    outputs: Outputs
    conditions: Flow
    """The columns that decide which rows there are. They affect every output."""
    tables: frozenset[str]
    is_exact: bool
    """False if some name could not be resolved. It is then linked to each table that may have it."""
    equalities: Sequence[tuple[ColumnRef, ColumnRef | str]] = ()
    """The conditions that equate a column with another, or with a constant."""

    def by_name(self, name: str) -> Flow | None:
        return _find(self.outputs, name)

    def by_position(self, count: int) -> list[Flow]:
        return _by_position(self.outputs, count)


def trace_query(query: exp.Query, columns: Mapping[str, Sequence[str]]) -> QueryFlow:
    """Return the lineage of `query`. `columns` has the column names of those tables that are known."""
    return _trace(query, tuple((name, tuple(map(str.lower, columns[name]))) for name in sorted(columns)))


@lru_cache(maxsize=2048)
def _trace(query: exp.Query, known: tuple[tuple[str, tuple[str, ...]], ...]) -> QueryFlow:
    tables = frozenset(table_names(query))
    try:
        tracer = _Tracer(query, dict(known))
        outputs, conditions = tracer.outputs(tracer.root), tracer.conditions(tracer.root)
    except (SqlglotError, RecursionError):
        everything = Flow({ColumnRef(table, ANY): Link() for table in sorted(tables)})
        return QueryFlow([(name.lower(), everything) for name in query.named_selects], Flow(), tables, False)
    return QueryFlow(
        outputs, conditions, tables, tracer.is_exact and tables <= dict(known).keys(), tracer.equalities
    )


def is_call(node: exp.Expr | None, *names: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in names


def hides_values(node: exp.Expr) -> bool:
    """Return whether `node` is a test or a count, whose result does not show the values that it reads."""
    return isinstance(node, exp.Predicate | exp.Count) or is_call(node, "isnull", "isnotnull", "count")


class _Tracer:
    def __init__(self, query: exp.Query, columns: Mapping[str, Sequence[str]]) -> None:
        # Imported late: every run imports this module, and few trace a query.
        from sqlglot.optimizer.qualify import qualify

        schema: dict[str, dict[str, object]] = {}
        for name, names in columns.items():
            database, _, table = name.partition(".")
            schema.setdefault(database, {})[table] = dict.fromkeys(names, "unknown")
        query = qualify(
            query.copy(),
            dialect="hive",
            db=DEFAULT_DATABASE,
            schema=dict(schema),
            allow_partial_qualification=True,
            validate_qualify_columns=False,
            quote_identifiers=False,
        )
        scopes = traverse_scope(query)
        self.root, self._scopes = scopes[-1], {id(scope.expression): scope for scope in scopes}
        self.is_exact = not query.find(exp.Pivot, exp.TableColumn, exp.QueryTransform)
        self.equalities: list[tuple[ColumnRef, ColumnRef | str]] = []
        self._columns = columns
        self._outputs: dict[int, Outputs] = {}
        self._conditions: dict[int, Flow] = {}

    def outputs(self, source: Scope | exp.Table) -> Outputs:
        if id(source) not in self._outputs:
            # Set first, since a recursive CTE reads itself.
            self._outputs[id(source)] = []
            self._outputs[id(source)] = list(self._find_outputs(source))
        return self._outputs[id(source)]

    def conditions(self, scope: Scope) -> Flow:
        if id(scope) in self._conditions:
            return self._conditions[id(scope)]
        flow = self._conditions[id(scope)] = Flow()
        self.outputs(scope)
        for clause in _row_conditions(scope.expression):
            flow.add(self._read(clause, scope), False, False, (clause,))
            if isinstance(clause, exp.EQ):
                self._add_equality(clause, scope)
        if isinstance(scope.expression, exp.Except | exp.Intersect):
            for _, output in self.outputs(scope.set_operation_scopes[1]):
                flow.add(output, False, False)
        for source in (*scope.set_operation_scopes, *_sources(scope)):
            if isinstance(source, Scope):
                flow.add(self.conditions(source))
        return flow

    def _add_equality(self, condition: exp.EQ, scope: Scope) -> None:
        def meaning(side: exp.Expr) -> ColumnRef | str | None:
            if isinstance(side, exp.Literal):
                return side.name
            links = self._read(side, scope).sources if isinstance(side, exp.Column) else {}
            values = [source for source, link in links.items() if link.is_value]
            return values[0] if len(values) == 1 and links[values[0]].is_copy else None

        left, right = meaning(condition.left), meaning(condition.right)
        left, right = (right, left) if isinstance(left, str) else (left, right)
        if isinstance(left, ColumnRef) and right is not None:
            self.equalities.append((left, right))

    def _find_outputs(self, scope: Scope | exp.Table) -> Iterator[tuple[str, Flow]]:
        if isinstance(scope, exp.Table):
            table = full_name(scope)
            self.is_exact &= table in self._columns and not scope.alias_column_names
            for name in self._columns.get(table, [ANY]):
                yield name, Flow({ColumnRef(table, name): Link()}, {name} - {ANY})
        elif isinstance(query := scope.expression, exp.SetOperation):
            left, right = map(self.outputs, scope.set_operation_scopes)
            self.is_exact &= _pairs_up(left, len(right)) and not query.args.get("by_name")
            for (name, flow), other in zip(left, _by_position(right, len(left), left), strict=True):
                yield name, flow if isinstance(query, exp.Except) else Flow.of([flow, other])
        elif isinstance(query, exp.UDTF):
            flow = Flow()
            flow.add(self._read(query, scope), steps=(query,))
            self.is_exact &= bool(query.alias_column_names)
            yield from ((name, flow) for name in query.alias_column_names or [ANY])
        elif isinstance(query, exp.Select):
            for output in query.expressions:
                yield from self._selected(output, scope)
        else:
            yield from self._star(scope, "")

    def _selected(self, output: exp.Expr, scope: Scope) -> Outputs:
        if isinstance(output, exp.Star | exp.Column) and output.is_star:
            return self._star(scope, output.text("table"))
        value, flow = output.unalias(), Flow()
        flow.add(self._read(value, scope), steps=() if isinstance(value, exp.Column) else (output,))
        names = output.aliases if isinstance(output, exp.Aliases) else []
        if isinstance(value, exp.QueryTransform) and (schema := value.args.get("schema")):
            names = schema.expressions
        return [(name, flow) for name in [name.name for name in names] or [output.alias_or_name]]

    def _star(self, scope: Scope, alias: str) -> Outputs:
        sources = [scope.sources[alias]] if alias in scope.sources else _sources(scope)
        return [output for source in sources for output in self.outputs(source)]

    def _read(self, value: exp.Expr, scope: Scope) -> Flow:
        """Return the sources of an expression."""
        flow, pending = Flow(), [(value, True, True)]
        while pending:
            node, is_value, reveals = pending.pop()
            if isinstance(node, exp.Star | exp.Column) and node.is_star:
                if not (isinstance(node.parent, exp.Count) or is_call(node.parent, "count")):
                    flow.add(Flow.of(f for _, f in self._star(scope, node.text("table"))), is_value, reveals)
            elif isinstance(node, exp.Column):
                flow.add(self._column(node, scope), is_value, reveals)
            elif isinstance(node, exp.Select | exp.SetOperation):
                if not (inner := self._scopes.get(id(node))):
                    raise SqlglotError("A subquery has no scope.")
                flow.add(Flow.of(output for _, output in self.outputs(inner)), is_value, reveals)
                flow.add(self.conditions(inner))
            else:
                for part in node.iter_expressions(reverse=True):
                    hidden = hides_values(node) or (isinstance(node, exp.Window) and part is not node.this)
                    pending.append((part, is_value and not _only_selects(part), reveals and not hidden))
        return flow

    def _column(self, column: exp.Column, scope: Scope) -> Flow:
        outer: Scope | None = scope
        while outer and column.table not in outer.sources:
            outer = outer.parent
        if outer and column.table:
            name, sources = column.name, [outer.sources[column.table]]
        elif not column.table and (selected := dict(self._outputs.get(id(scope), ())).get(column.name)):
            # ORDER BY and HAVING may name an output.
            return selected
        else:
            # What looks like a table may be a struct.
            name, sources = column.parts[0].name, _sources(scope)
            self.is_exact = False
        found = list(filter(None, (_find(self.outputs(source), name) for source in sources)))
        flow = Flow.of(found)
        flow.revealed.add(name)
        if not found:
            self.is_exact = False
            # The stored table may have more columns than its definition.
            if len(sources) == 1 and isinstance(sources[0], exp.Table) and name != FILE_COLUMN:
                flow.sources[ColumnRef(full_name(sources[0]), name)] = Link()
        return flow


def _sources(scope: Scope) -> list[Scope | exp.Table]:
    """Return what a scope reads. `Scope.sources` also has the CTEs that it does not use."""
    if isinstance(scope.expression, exp.UDTF):
        return [source for name, source in scope.sources.items() if name in scope.lateral_sources]
    return [scope.sources[name] for name, _ in scope.references if name in scope.sources]


def _row_conditions(query: exp.Expr) -> Iterator[exp.Expr]:
    for part in ("where", "having", "qualify"):
        if clause := query.args.get(part):
            yield from split_conjuncts(clause.this)
    for join in query.find_all(exp.Join):
        if join.parent_select is query:
            yield from split_conjuncts(join.args.get("on"))
    parts = ("group", "order", "sort") if query.args.get("limit") else ("group",)
    yield from filter(None, map(query.args.get, parts))
    yield from query.args.get("windows") or ()


def _only_selects(node: exp.Expr) -> bool:
    """Return whether a part of an expression only chooses among values or rows."""
    parent = node.parent
    if isinstance(parent, exp.Window):
        # A rank has no argument, and is made of its order.
        is_rank = parent.this is not None and not parent.this.find(exp.Column, exp.Star)
        return node is not parent.this and not (is_rank and node.arg_key == "order")
    if isinstance(parent, exp.If | exp.Case):
        return node.arg_key == "this"
    return isinstance(node, exp.Where) or (is_call(parent, "if", "nvl2") and node.index == 0)


def _picks_a_value(step: exp.Expr) -> bool:
    value = step.unalias()
    if is_call(value, "min", "max") and len(value.expressions) == 1:
        value = value.expressions[0]
    return isinstance(value.this if isinstance(value, exp.Min | exp.Max) else value, exp.Column)


def _find(outputs: Outputs, name: str) -> Flow | None:
    """Return the output of this name. If there is none, it is a column behind an unexpanded *."""
    if named := [flow for output, flow in outputs if output == name]:
        return Flow.of(named)
    if not (stars := [flow for output, flow in outputs if output == ANY]):
        return None
    flow = Flow.of(stars)
    sources = {s._replace(column=name) if s.column == ANY else s: link for s, link in flow.sources.items()}
    return Flow(sources, flow.revealed | {name})


def _pairs_up(outputs: Outputs, count: int) -> bool:
    return len(outputs) == count and ANY not in dict(outputs)


def _by_position(outputs: Outputs, count: int, paired: Sequence[tuple[str, Flow]] = ()) -> list[Flow]:
    """Return the flow of each of `count` columns. From the first * on, any later output may be meant."""
    stars = [n for side in (outputs, paired) for n, (name, _) in enumerate(side) if name == ANY]
    sure = min(*stars, count, len(outputs)) if stars or len(outputs) == count else 0
    rest = Flow.of(flow for _, flow in outputs[sure:])
    rest.revealed |= {ANY} & dict(outputs).keys()
    return [*(flow for _, flow in outputs[:sure]), *[rest] * (count - sure)]


def _format_step(step: exp.Expr) -> str:
    """Return an expression as HiveQL. Only a join's condition keeps the aliases of its tables."""
    joins, step = isinstance(step.find_ancestor(exp.Join, exp.Select), exp.Join), step.copy()
    for column in () if joins or step.find(exp.Query) else step.find_all(exp.Column):
        column.set("table", None)
    for name in step.find_all(exp.Identifier):
        name.set("quoted", not name.name.isidentifier())
    return step.sql("hive", normalize_functions="lower", comments=False).strip()
