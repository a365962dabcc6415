"""Whether a SELECT with ${partitions} gives each partition the rows that it would give it alone.

A *label* is an expression whose value, in every row, is the partition that let the row in. A filter
`x in (${partitions})` makes x one. Rows of several partitions stay apart for as long as every join and window
goes by a label, and each SELECT passes one on. A GROUP BY or a DISTINCT cannot pass on a label that it does
not group by, so it needs no rule, and aggregates need not be known by name. All else counts as mixing.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.tables import full_name

_PARAMETER = "partitions"
_SINGLE_COLUMN = "\0"


class _MixedError(Exception):
    pass


@dataclass(frozen=True)
class _Rows:
    """A relation that depends on ${partitions}, and keeps their rows apart."""

    labels: frozenset[str]
    """The names of the columns that are labels."""
    names: tuple[str, ...] = ()
    """Those of its columns whose places are known: the ones before any star."""
    places: frozenset[int] = frozenset()
    """The labels among those."""


Steps = Mapping[str, _Rows | None]


def keeps_partitions_apart(query: exp.Query, column: str, trusting: bool = False) -> bool:
    """Whether the shape of `query` proves it. `column` is the output that names a row's partition.

    With `trusting`, whichever column becomes that output is taken for a label, as its author surely meant.
    """
    try:
        rows = _Analysis(_renamed_to(query, column) if trusting else ()).rows(query, {})
    except _MixedError:
        return False
    return rows is not None and column.lower() in rows.labels


def is_filtered_by(query: exp.Query, table: str, field: str) -> bool:
    """Whether each use of `table` is filtered by ${partitions} on a column or field of this name."""

    def has_filter(reference: exp.Table) -> bool:
        where = reference.parent_select.args.get("where") if reference.parent_select else None
        filters = [each.this for each in _conjuncts(where and where.this) if _is_filter(each)]
        return any(name.name.lower() == field.lower() for f in filters for name in f.find_all(exp.Identifier))

    return all(has_filter(each) for each in table_references(query) if full_name(each) == table)


class _Analysis:
    def __init__(self, trusted: Collection[str]) -> None:
        self._trusted = trusted

    def rows(self, node: exp.Expr, steps: Steps) -> _Rows | None:
        """None for a relation that is the same whichever partitions are run."""
        if not _varies(node, steps):
            return None
        if (clause := node.args.get("with_")) and clause.recursive:
            raise _MixedError
        steps = dict(steps)
        for step in clause.expressions if clause else ():
            steps[step.alias.lower()] = self.rows(step, steps)
        alias = node.args.get("alias")
        if any(map(node.args.get, ("limit", "offset", "pivots"))) or (alias and alias.args.get("columns")):
            raise _MixedError
        if isinstance(node, exp.Select):
            return self._select(node, steps)
        if node.args.get("joins") or any(_varies(each, steps) for each in node.args.get("laterals") or ()):
            raise _MixedError
        if isinstance(node, exp.SetOperation):
            return self._combined(node, steps)
        if isinstance(node, exp.Subquery | exp.CTE):
            return self.rows(node.this, steps)
        if isinstance(node, exp.Table) and not node.db and node.name.lower() in steps:
            return steps[node.name.lower()]
        raise _MixedError

    def _combined(self, node: exp.SetOperation, steps: Steps) -> _Rows | None:
        left, right = self.rows(node.left, steps), self.rows(node.right, steps)
        if left is None and right is None:
            return None
        if not (left and right and (places := left.places & right.places)) or node.args.get("by_name"):
            raise _MixedError
        return _Rows(frozenset(left.names[place] for place in places), left.names, places)

    def _select(self, select: exp.Select, steps: Steps) -> _Rows | None:
        joins: list[exp.Join] = select.args.get("joins") or []
        relations = [clause.this for clause in (select.args.get("from_"), *joins) if clause]
        for part in _own_parts(select):
            if _varies(part, steps):
                raise _MixedError
        scope = _Scope(select, [(each.alias_or_name.lower(), self.rows(each, steps)) for each in relations])
        labels = scope.labels(joins, steps)
        if labels is None:
            return None
        labels |= {scope.key(c) for c in select.find_all(exp.Column) if c.name.lower() in self._trusted}
        _require_kept_apart(select, scope, labels)
        if not (rows := _outputs(select, scope, labels)).labels:
            raise _MixedError
        return rows


class _Scope:
    """The relations of one SELECT. An expression is known by a key: its text, with its columns qualified."""

    def __init__(self, select: exp.Select, relations: list[tuple[str, _Rows | None]]) -> None:
        self._select, self.relations = select, relations
        aliases = {alias for alias, _ in relations}
        self._owners: dict[str, set[str]] = {}
        columns = (c for c in select.find_all(exp.Column) if c.parent_select is select)
        for column in (c for c in columns if c.table.lower() in aliases):
            self._owners.setdefault(column.name.lower(), set()).add(column.table.lower())
        for alias, rows in relations:
            for name in rows.labels if rows else ():
                self._owners.setdefault(name, set()).add(alias)

    def key(self, node: exp.Expr) -> str:
        node = node.unnest()
        if isinstance(node, exp.Cast) and node.to.is_type("text", "varchar") and not node.to.expressions:
            return self.key(node.this)
        if isinstance(node, exp.Column):
            return _SINGLE_COLUMN + self._full(node)
        return node.transform(lambda n: exp.var(self._full(n)) if isinstance(n, exp.Column) else n).sql(
            "hive", comments=False
        )

    def labels(self, joins: list[exp.Join], steps: Steps) -> set[str] | None:
        """The keys of the labels, once joins and WHERE are through; None if no row depends on the run."""
        where = self._select.args.get("where")
        conditions = list(_conjuncts(where and where.this))
        sources = [self._labels_of(0)] if self.relations else []
        optional: list[tuple[int, list[exp.Expr]]] = []
        keeps_right = any(join.side in ("RIGHT", "FULL") for join in joins)
        for number, join in enumerate(joins, 1):
            on = [*_conjuncts(join.args.get("on")), *self._using(join, number)]
            if keeps_right or join.method:
                if any(rows for _, rows in self.relations) or any(_varies(each, steps) for each in on):
                    raise _MixedError
            elif join.side or join.kind in ("SEMI", "ANTI"):
                optional.append((number, on))
            else:
                conditions += on
                sources.append(self._labels_of(number))
        sources = [*filter(None, sources), *self._filtered(conditions, steps)]
        labels = self._linked(sources[0], sources, conditions) if sources else set()
        # What an outer join brings is a label or NULL: good enough for a later join, and for nothing else.
        joinable = set(labels)
        for number, on in optional:
            if needed := [*filter(None, [self._labels_of(number)]), *self._filtered(on, steps)]:
                alias = self.relations[number][0]
                anchors = {key for key in joinable if f"<{alias}." not in key and "<?." not in key}
                linked = self._linked(anchors, needed, on)
                joinable |= {key for key in linked if key.startswith(f"{_SINGLE_COLUMN}<{alias}.")}
        return labels or None

    def passed_on(self, star: exp.Expr, labels: set[str]) -> set[str]:
        """The names of the labels among a star's columns."""
        alias = star.text("table").lower() or (self.relations[0][0] if len(self.relations) == 1 else None)
        plain = star if isinstance(star, exp.Star) else star.this
        start = f"{_SINGLE_COLUMN}<{alias}."
        found = {key.removeprefix(start).removesuffix(">") for key in labels if key.startswith(start)}
        return set() if alias is None or any(plain.args.values()) else found

    def _full(self, column: exp.Column) -> str:
        name, alias = column.name.lower(), column.table.lower()
        if not alias:
            owners = self._owners.get(name, set()) if len(self.relations) != 1 else {self.relations[0][0]}
            alias = next(iter(owners)) if len(owners) == 1 else "?"
        return f"<{column.db.lower() + '/' if column.db else ''}{alias}.{name}>"

    def _labels_of(self, number: int) -> set[str]:
        alias, rows = self.relations[number]
        return {self.key(exp.column(name, alias or None)) for name in rows.labels} if rows else set()

    def _using(self, join: exp.Join, number: int) -> list[exp.Expr]:
        """Only with one relation before it is it known whose columns they are."""
        names = [each.name for each in join.args.get("using") or ()] if number == 1 else []
        return [exp.column(n, self.relations[0][0]).eq(exp.column(n, self.relations[1][0])) for n in names]

    def _filtered(self, conditions: Iterable[exp.Expr], steps: Steps) -> Iterator[set[str]]:
        for condition in conditions:
            if _is_filter(condition) and not _varies(condition.this, steps):
                yield {self.key(condition.this)}
            elif _varies(condition, steps):
                raise _MixedError

    def _linked(self, start: set[str], needed: list[set[str]], conditions: list[exp.Expr]) -> set[str]:
        """`start` and all that the conditions make equal to it, which must take in each set of `needed`."""
        equal = [{self.key(c.left), self.key(c.right)} for c in conditions if isinstance(c, exp.EQ)]
        found = set(start)
        while more := [each for each in (*equal, *needed) if each & found and each - found]:
            found.update(*more)
        if not all(each <= found for each in needed):
            raise _MixedError
        return found


def _require_kept_apart(select: exp.Select, scope: _Scope, labels: set[str]) -> None:
    def has_label(nodes: Iterable[exp.Expr]) -> bool:
        return any(scope.key(node) in labels for node in nodes)

    named = {window.name.lower(): window for window in select.args.get("windows") or ()}
    for window in (w for w in select.find_all(exp.Window) if w.parent_select is select):
        base = named.get(window.text("alias").lower(), window)
        if not has_label(window.args.get("partition_by") or base.args.get("partition_by") or ()):
            raise _MixedError
    if (distinct := select.args.get("distinct")) and distinct.args.get("on"):
        raise _MixedError
    # A total over all partitions has no label.
    if group := select.args.get("group"):
        sets = [each for found in group.find_all(exp.GroupingSets) for each in found.expressions]
        totals = group.find(exp.Rollup, exp.Cube) or group.args.get("totals")
        if totals or not all(
            has_label(each.expressions if isinstance(each, exp.Tuple) else [each]) for each in sets
        ):
            raise _MixedError


def _outputs(select: exp.Select, scope: _Scope, labels: set[str]) -> _Rows:
    found, others, names, places = set[str](), set[str](), list[str](), set[int]()
    for place, output in enumerate(select.expressions):
        if isinstance(output, exp.Star) or (isinstance(output, exp.Column) and output.is_star):
            found |= scope.passed_on(output, labels)
            continue
        name, is_label = output.alias_or_name.lower(), scope.key(output.unalias()) in labels
        (found if is_label else others).add(name)
        # A star before it, or a function that gives several columns, hides its place.
        if place == len(names) and not isinstance(output, exp.Aliases):
            names.append(name)
            places |= {place} if is_label else set()
    return _Rows(frozenset(found - others), tuple(names), frozenset(places))


def _own_parts(select: exp.Select) -> Iterator[exp.Expr]:
    """Those that must not depend on the run at all."""
    return (
        part for part in select.iter_expressions() if part.arg_key not in ("with_", "from_", "joins", "where")
    )


def _varies(node: exp.Expr, steps: Steps) -> bool:
    return any(
        part.name.lower() == _PARAMETER
        if isinstance(part, exp.Parameter)
        else not part.text("db") and bool(steps.get(part.name.lower()))
        for part in node.find_all(exp.Parameter, exp.Table)
    )


def _is_filter(condition: exp.Expr) -> bool:
    listed = condition.expressions if isinstance(condition, exp.In) else []
    return len(listed) == 1 and isinstance(listed[0], exp.Parameter) and listed[0].name.lower() == _PARAMETER


def _conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    waiting = [condition] if condition else []
    while waiting:
        part = waiting.pop()
        if isinstance(part, exp.Paren | exp.And):
            waiting += part.iter_expressions()
        else:
            yield part


def _renamed_to(query: exp.Query, column: str) -> set[str]:
    """The names of the columns that become `column`, by way of aliases."""
    names = {column.lower()}
    aliases = [each for each in query.find_all(exp.Alias) if isinstance(each.this, exp.Column)]
    while more := {each.this.name.lower() for each in aliases if each.alias.lower() in names} - names:
        names |= more
    return names
