"""Decide whether a SELECT with ${partitions} can build many partitions in one query.

It can if each partition gets the same rows as it would get in a query of its own.

A *label* is an expression whose value, in every row, is the partition that the row belongs to. The filter
`x in (${partitions})` makes x a label. Rows of different partitions stay apart as long as every join and
window is keyed by a label, and every SELECT outputs one. A GROUP BY or a DISTINCT cannot output a label
that it does not group by, so they need no rule, and aggregates need not be known by name. Any other use of
the rows is assumed to mix partitions.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.sql.analysis.sources import split_conjuncts, table_references
from sqlkit.sql.tables import full_name

_PARAMETER = "partitions"
_SINGLE_COLUMN = "\0"


class _MixedError(Exception):
    """The query may mix the rows of different partitions."""


@dataclass(frozen=True)
class _LabelledRows:
    """A relation that depends on ${partitions}, and keeps their rows apart."""

    labels: frozenset[str]
    """The names of the columns that are labels."""
    names: tuple[str, ...] = ()
    """The names of the columns whose positions are known: those before any star."""
    positions: frozenset[int] = frozenset()
    """The positions of the labels among `names`."""


_Ctes = Mapping[str, _LabelledRows | None]


def keeps_partitions_apart(query: exp.Query, column: str, trusting: bool = False) -> bool:
    """Return whether the shape of `query` proves it. `column` is the output that names a row's partition.

    With `trusting`, any column that becomes that output is assumed to be a label, as the author surely
    meant.
    """
    try:
        rows = _LabelAnalysis(_renamed_to(query, column) if trusting else ()).rows(query, {})
    except _MixedError:
        return False
    return rows is not None and column.lower() in rows.labels


def is_filtered_by(query: exp.Query, table: str, field: str) -> bool:
    """Return whether each use of `table` is filtered by ${partitions} on a column or field of this name."""

    def has_filter(reference: exp.Table) -> bool:
        where = reference.parent_select.args.get("where") if reference.parent_select else None
        filters = [
            condition.this for condition in split_conjuncts(where and where.this) if _is_filter(condition)
        ]
        return any(name.name.lower() == field.lower() for f in filters for name in f.find_all(exp.Identifier))

    return all(has_filter(each) for each in table_references(query) if full_name(each) == table)


class _LabelAnalysis:
    def __init__(self, trusted: Collection[str]) -> None:
        self._trusted = trusted

    def rows(self, node: exp.Expr, ctes: _Ctes) -> _LabelledRows | None:
        """Analyze a relation. Return None if it is the same whichever partitions are run."""
        if not _varies(node, ctes):
            return None
        if (clause := node.args.get("with_")) and clause.recursive:
            raise _MixedError
        ctes = dict(ctes)
        for cte in clause.expressions if clause else ():
            ctes[cte.alias.lower()] = self.rows(cte, ctes)
        alias = node.args.get("alias")
        if any(map(node.args.get, ("limit", "offset", "pivots"))) or (alias and alias.args.get("columns")):
            raise _MixedError
        if isinstance(node, exp.Select):
            return self._select(node, ctes)
        if node.args.get("joins") or any(_varies(each, ctes) for each in node.args.get("laterals") or ()):
            raise _MixedError
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, ctes)
        if isinstance(node, exp.Subquery | exp.CTE):
            return self.rows(node.this, ctes)
        if isinstance(node, exp.Table) and not node.db and node.name.lower() in ctes:
            return ctes[node.name.lower()]
        raise _MixedError

    def _set_operation(self, node: exp.SetOperation, ctes: _Ctes) -> _LabelledRows | None:
        left, right = self.rows(node.left, ctes), self.rows(node.right, ctes)
        if left is None and right is None:
            return None
        if not (left and right and (positions := left.positions & right.positions)) or node.args.get(
            "by_name"
        ):
            raise _MixedError
        return _LabelledRows(frozenset(left.names[place] for place in positions), left.names, positions)

    def _select(self, select: exp.Select, ctes: _Ctes) -> _LabelledRows | None:
        joins: list[exp.Join] = select.args.get("joins") or []
        relations = [clause.this for clause in (select.args.get("from_"), *joins) if clause]
        for part in _fixed_clauses(select):
            if _varies(part, ctes):
                raise _MixedError
        scope = _LabelScope(
            select, [(each.alias_or_name.lower(), self.rows(each, ctes)) for each in relations]
        )
        labels = scope.labels(joins, ctes)
        if labels is None:
            return None
        labels |= {scope.key(c) for c in select.find_all(exp.Column) if c.name.lower() in self._trusted}
        _require_kept_apart(select, scope, labels)
        if not (rows := _label_outputs(select, scope, labels)).labels:
            raise _MixedError
        return rows


class _LabelScope:
    """The relations of one SELECT. An expression's *key* is its text, with all its columns qualified."""

    def __init__(self, select: exp.Select, relations: list[tuple[str, _LabelledRows | None]]) -> None:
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
            return _SINGLE_COLUMN + self._qualify(node)
        return node.transform(lambda n: exp.var(self._qualify(n)) if isinstance(n, exp.Column) else n).sql(
            "hive", comments=False
        )

    def labels(self, joins: list[exp.Join], ctes: _Ctes) -> set[str] | None:
        """Return the keys of the labels after the joins and WHERE, or None if no row depends on the run."""
        where = self._select.args.get("where")
        conditions = list(split_conjuncts(where and where.this))
        sources = [self._labels_of(0)] if self.relations else []
        optional: list[tuple[int, list[exp.Expr]]] = []
        keeps_right = any(join.side in ("RIGHT", "FULL") for join in joins)
        for number, join in enumerate(joins, 1):
            on = [*split_conjuncts(join.args.get("on")), *self._using(join, number)]
            if keeps_right or join.method:
                if any(rows for _, rows in self.relations) or any(_varies(each, ctes) for each in on):
                    raise _MixedError
            elif join.side or join.kind in ("SEMI", "ANTI"):
                optional.append((number, on))
            else:
                conditions += on
                sources.append(self._labels_of(number))
        sources = [*filter(None, sources), *self._filter_keys(conditions, ctes)]
        labels = self._equal_keys(sources[0], sources, conditions) if sources else set()
        # A column from an outer join is a label or NULL. It is safe only as the key of a later join.
        joinable = set(labels)
        for number, on in optional:
            if needed := [*filter(None, [self._labels_of(number)]), *self._filter_keys(on, ctes)]:
                alias = self.relations[number][0]
                anchors = {key for key in joinable if f"<{alias}." not in key and "<?." not in key}
                linked = self._equal_keys(anchors, needed, on)
                joinable |= {key for key in linked if key.startswith(f"{_SINGLE_COLUMN}<{alias}.")}
        return labels or None

    def star_labels(self, star: exp.Expr, labels: set[str]) -> set[str]:
        """Return the names of the labels among a star's columns."""
        alias = star.text("table").lower() or (self.relations[0][0] if len(self.relations) == 1 else None)
        plain = star if isinstance(star, exp.Star) else star.this
        prefix = f"{_SINGLE_COLUMN}<{alias}."
        names = {key.removeprefix(prefix).removesuffix(">") for key in labels if key.startswith(prefix)}
        return set() if alias is None or any(plain.args.values()) else names

    def _qualify(self, column: exp.Column) -> str:
        name, alias = column.name.lower(), column.table.lower()
        if not alias:
            owners = self._owners.get(name, set()) if len(self.relations) != 1 else {self.relations[0][0]}
            alias = next(iter(owners)) if len(owners) == 1 else "?"
        return f"<{column.db.lower() + '/' if column.db else ''}{alias}.{name}>"

    def _labels_of(self, number: int) -> set[str]:
        alias, rows = self.relations[number]
        return {self.key(exp.column(name, alias or None)) for name in rows.labels} if rows else set()

    def _using(self, join: exp.Join, number: int) -> list[exp.Expr]:
        """Return USING as equalities. The columns' tables are known only in the first join."""
        names = [each.name for each in join.args.get("using") or ()] if number == 1 else []
        return [exp.column(n, self.relations[0][0]).eq(exp.column(n, self.relations[1][0])) for n in names]

    def _filter_keys(self, conditions: Iterable[exp.Expr], ctes: _Ctes) -> Iterator[set[str]]:
        """Yield the key of each expression that is filtered by ${partitions}."""
        for condition in conditions:
            if _is_filter(condition) and not _varies(condition.this, ctes):
                yield {self.key(condition.this)}
            elif _varies(condition, ctes):
                raise _MixedError

    def _equal_keys(self, start: set[str], needed: list[set[str]], conditions: list[exp.Expr]) -> set[str]:
        """Return `start` and the keys that the conditions make equal to it. These must cover `needed`."""
        equal = [{self.key(c.left), self.key(c.right)} for c in conditions if isinstance(c, exp.EQ)]
        keys = set(start)
        while groups := [group for group in (*equal, *needed) if group & keys and group - keys]:
            keys.update(*groups)
        if not all(group <= keys for group in needed):
            raise _MixedError
        return keys


def _require_kept_apart(select: exp.Select, scope: _LabelScope, labels: set[str]) -> None:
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
        sets = [keys for clause in group.find_all(exp.GroupingSets) for keys in clause.expressions]
        totals = group.find(exp.Rollup, exp.Cube) or group.args.get("totals")
        if totals or not all(
            has_label(keys.expressions if isinstance(keys, exp.Tuple) else [keys]) for keys in sets
        ):
            raise _MixedError


def _label_outputs(select: exp.Select, scope: _LabelScope, labels: set[str]) -> _LabelledRows:
    label_names, other_names, names, positions = set[str](), set[str](), list[str](), set[int]()
    for position, output in enumerate(select.expressions):
        if isinstance(output, exp.Star) or (isinstance(output, exp.Column) and output.is_star):
            label_names |= scope.star_labels(output, labels)
            continue
        name, is_label = output.alias_or_name.lower(), scope.key(output.unalias()) in labels
        (label_names if is_label else other_names).add(name)
        # A star before it, or a function that returns several columns, hides its position.
        if position == len(names) and not isinstance(output, exp.Aliases):
            names.append(name)
            positions |= {position} if is_label else set()
    return _LabelledRows(frozenset(label_names - other_names), tuple(names), frozenset(positions))


def _fixed_clauses(select: exp.Select) -> Iterator[exp.Expr]:
    """Return the clauses of a SELECT that must not depend on the partitions at all."""
    return (
        part for part in select.iter_expressions() if part.arg_key not in ("with_", "from_", "joins", "where")
    )


def _varies(node: exp.Expr, ctes: _Ctes) -> bool:
    """Return whether `node` uses ${partitions}, directly or through a CTE."""
    return any(
        part.name.lower() == _PARAMETER
        if isinstance(part, exp.Parameter)
        else not part.text("db") and bool(ctes.get(part.name.lower()))
        for part in node.find_all(exp.Parameter, exp.Table)
    )


def _is_filter(condition: exp.Expr) -> bool:
    members = condition.expressions if isinstance(condition, exp.In) else []
    return (
        len(members) == 1 and isinstance(members[0], exp.Parameter) and members[0].name.lower() == _PARAMETER
    )


def _renamed_to(query: exp.Query, column: str) -> set[str]:
    """Return the names of the columns that become `column` through aliases."""
    names = {column.lower()}
    aliases = [alias for alias in query.find_all(exp.Alias) if isinstance(alias.this, exp.Column)]
    while sources := {alias.this.name.lower() for alias in aliases if alias.alias.lower() in names} - names:
        names |= sources
    return names
