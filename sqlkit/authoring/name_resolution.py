"""Find the undefined tables and columns in a query, without an engine.

sqlglot's optimizer does not fit this job. `qualify` stops at the first error, and reports an ambiguous column
as an unknown one. Its scopes leave out the columns of HAVING, and the tables of semi joins.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise

from sqlglot import exp

from sqlkit.sql.tables import FILE_COLUMN, Table, full_name, short_name

ColumnNames = Sequence[str] | None
"""Column names in lower case, with '' for an unnamed column. None means that the columns are unknown."""
Sources = dict[str, ColumnNames]
"""The columns of each table or subquery that a SELECT reads, by its alias."""

_VIRTUAL_COLUMN = re.compile(rf"{FILE_COLUMN}|block__offset__inside__file|grouping__id|_c\d+")
_CLAUSES_THAT_SEE_OUTPUTS = ("group", "having", "qualify", "order", "sort", "distribute", "cluster")


class NameResolver:
    """Resolves the names in queries for `validate`, and collects every problem."""

    def __init__(self, tables: Mapping[str, ColumnNames]) -> None:
        self._tables = tables
        self.problems: list[tuple[int, str]] = []
        """The line and the message of each problem."""

    def resolve(
        self, query: exp.Expr, ctes: Mapping[str, ColumnNames], outer: Sequence[Sources] = ()
    ) -> ColumnNames:
        """Check `query` and return its columns. It can read `ctes`, and the sources of `outer` queries."""
        ctes = dict(ctes)
        for cte in query.ctes if isinstance(query, exp.Query) else ():
            if cte.parent and cte.parent.args.get("recursive"):
                ctes[cte.alias.lower()] = None
            ctes[cte.alias.lower()] = _apply_column_aliases(cte, self.resolve(cte.this, ctes, outer))
        if isinstance(query, exp.Subquery):
            return self.resolve(query.this, ctes, outer)
        if isinstance(query, exp.SetOperation):
            left, right = (self.resolve(side, ctes, outer) for side in (query.left, query.right))
            if left is not None and right is not None and len(left) != len(right):
                self._report(query.right, f"this side has {len(right)} columns, and the other {len(left)}.")
            return left
        return self._resolve_select(query, ctes, outer) if isinstance(query, exp.Select) else None

    def _resolve_select(
        self, select: exp.Select, ctes: Mapping[str, ColumnNames], outer: Sequence[Sources]
    ) -> ColumnNames:
        sources: Sources = {}
        relations = list(_relations(select))
        for number, relation in enumerate(relations):
            # A source without a name gets a key that starts with a space, which no alias does.
            alias = relation.alias_or_name.lower() or f" {number}"
            sources[alias] = _apply_column_aliases(
                relation, self._resolve_relation(relation, ctes, [sources, *outer])
            )
        joins = [join for join in select.find_all(exp.Join) if join.parent_select is select]
        merges_columns = any(join.args.get("using") or join.method for join in joins)
        # The columns of a semi join's table are visible only in its ON condition.
        semi_joined = {join.alias_or_name.lower() for join in joins if join.kind in ("SEMI", "ANTI")}
        visible = {alias: names for alias, names in sources.items() if alias not in semi_joined}
        outputs = [self._resolve_output(output, visible, merges_columns) for output in select.selects]
        known = [name for names in outputs for name in names or ()]
        subqueries = [relation.this for relation in relations if isinstance(relation, exp.Subquery)]
        already_resolved = set(map(id, [*subqueries, *select.ctes]))

        def is_outside_scope(node: exp.Expr) -> bool:
            is_query = isinstance(node, exp.Select | exp.SetOperation) and node is not select
            return is_query or id(node) in already_resolved or isinstance(node, exp.Hint)

        for node in select.dfs(prune=is_outside_scope):
            if is_outside_scope(node) and id(node) not in already_resolved:
                self.resolve(node, ctes, [sources, *outer])
            elif isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
                clause = _enclosing_clause(node, select)
                names_an_output = not node.table and node.name.lower() in known
                if names_an_output and clause.arg_key in _CLAUSES_THAT_SEE_OUTPUTS:
                    continue
                earlier = select.selects[: clause.index] if clause.arg_key == "expressions" else []
                aliases = [output.alias.lower() for output in earlier]
                self._check_column(
                    node, [sources, *outer], aliases, may_repeat=merges_columns or bool(semi_joined)
                )
        return None if None in outputs else known

    def _resolve_relation(
        self, relation: exp.Expr, ctes: Mapping[str, ColumnNames], outer: Sequence[Sources]
    ) -> ColumnNames:
        if isinstance(relation, exp.Subquery):
            return self.resolve(relation, ctes, outer[1:])
        if not isinstance(relation, exp.Table) or not isinstance(relation.this, exp.Identifier):
            return None
        if not relation.db and relation.name.lower() in ctes:
            return ctes[relation.name.lower()]
        if (name := full_name(relation)) not in self._tables and not relation.find(exp.Parameter):
            hint = _suggestion(short_name(name), [*map(short_name, self._tables), *ctes])
            self._report(relation, f"tables/ defines no table {short_name(name)}.{hint}")
        return self._tables.get(name)

    def _resolve_output(self, output: exp.Expr, sources: Sources, merges_columns: bool) -> ColumnNames:
        if isinstance(output, exp.Aliases):
            return [alias.name.lower() for alias in output.aliases]
        if not output.is_star or isinstance(output, exp.Query):
            is_named = isinstance(output, exp.Alias | exp.Column | exp.Dot) or output.alias
            return [output.output_name.lower() if is_named else ""]
        qualifier = output.text("table").lower()
        may_be_struct = any(names is None or qualifier in names for names in sources.values())
        if qualifier and qualifier not in sources and not may_be_struct:
            self._report(output, f"nothing here is called {qualifier}.")
        chosen = {qualifier: sources.get(qualifier)} if qualifier else sources
        star = output.find(exp.Star)
        has_modifiers = star and any(star.args.values())
        if None in chosen.values() or (merges_columns and not qualifier) or has_modifiers:
            return None
        return [name for names in chosen.values() for name in names or ()]

    def _check_column(
        self, column: exp.Column, scopes: Sequence[Sources], aliases: Sequence[str], may_repeat: bool
    ) -> None:
        parts = [part.name.lower() for part in column.parts]
        if _VIRTUAL_COLUMN.fullmatch(parts[-1]):
            return
        for sources in scopes:
            # The parts before a column name its database and table, and those after it a struct's fields.
            for alias, name in list(pairwise(parts))[:2]:
                if alias in sources:
                    is_struct = any(alias in (names or ()) for names in sources.values())
                    if (names := sources[alias]) is not None and name not in names and not is_struct:
                        self._report(column, f"{alias} has no column {name}.{_suggestion(name, names)}")
                    return
            owners = [alias for alias, names in sources.items() if parts[0] in (names or ())]
            if len(owners) > 1 and not may_repeat:
                self._report(column, f"{' and '.join(owners)} each have a column {parts[0]}; say which.")
            if owners or None in sources.values():
                return
        if parts[0] not in aliases:
            known = [name for sources in scopes for names in sources.values() for name in names or ()]
            self._report(column, f"there is no column {'.'.join(parts)}.{_suggestion(parts[0], known)}")

    def _report(self, node: exp.Expr, message: str) -> None:
        self.problems.append((line_of(node), message))


def lower_names(table: Table) -> list[str]:
    return [name.lower() for name in table.names]


def line_of(node: exp.Expr) -> int:
    """Return the line of the first name, value or call in or around `node`. Other nodes have no line."""
    lines = (part.meta["line"] for part in node.dfs() if "line" in part.meta)
    return next(lines, None) or (line_of(node.parent) if node.parent else 1)


def _relations(parent: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the tables and subqueries that a SELECT reads, in the order in which `*` lists their columns."""
    start = [parent.args["from_"].this] if parent.args.get("from_") else []
    joined = [join.this for join in parent.args.get("joins") or ()]
    for relation in (*start, *joined, *(parent.args.get("laterals") or ())):
        # sqlglot also calls brackets around joins a Subquery.
        while isinstance(relation, exp.Subquery) and not isinstance(relation.unnest(), exp.Query):
            relation = relation.this
        yield relation
        yield from _relations(relation)


def _apply_column_aliases(relation: exp.Expr, names: ColumnNames) -> ColumnNames:
    return [name.lower() for name in relation.alias_column_names] or names


def _enclosing_clause(node: exp.Expr, select: exp.Select) -> exp.Expr:
    while node.parent and node.parent is not select:
        node = node.parent
    return node


def _suggestion(name: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, n=1))
