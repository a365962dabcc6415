"""Translate GROUP BY with its grouping sets, and check that other columns are aggregated."""

from collections.abc import Sequence
from itertools import chain, combinations, product

from sqlglot import exp

from sqlkit.sql.hiveql.expressions import ExpressionTranslator
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal, allow_only, not_compared, refusals_at
from sqlkit.sql.hiveql.scope import Scope

_MAX_SETS = 4096


def require_grouped(scope: Scope) -> None:
    if scope.repeats_a_set and scope.has_aggregates:
        raise DialectRefusal("a grouping set is there twice, and Hive 2.3 would count its rows twice")
    if scope.ungrouped and (scope.keys or scope.has_aggregates):
        message = f"{scope.ungrouped[0].name} must be in the GROUP BY, or inside an aggregate"
        if scope.ungrouped[0].parent is None:
            raise Refusal(message)
        with refusals_at(scope.ungrouped[0]):
            raise Refusal(message)


def group_by(group: exp.Expr, scope: Scope) -> str:
    """Return the GROUP BY clause, and record its keys and sets in `scope`."""
    allow_only(group, "expressions", "grouping_sets", "rollup", "cube")
    expressions, keys = ExpressionTranslator(scope, "GROUP BY"), {}

    def members(node: exp.Expr) -> list[str]:
        nodes = node.expressions if isinstance(node, exp.Tuple) else [node]
        translated = [expressions.key(item) for item in nodes]
        keys.update(dict.fromkeys(translated))
        return translated

    def sets(node: exp.Expr, nodes: Sequence[exp.Expr]) -> list[list[str]]:
        if isinstance(node, exp.GroupingSets):
            return [item for part in nodes for item in sets(part, part.expressions)]
        if not isinstance(node, exp.Rollup | exp.Cube):
            return [members(node)]
        parts = [members(part) for part in nodes]
        if isinstance(node, exp.Rollup):
            return [list(chain(*parts[:count])) for count in range(len(parts), -1, -1)]
        if 2 ** len(parts) > _MAX_SETS:
            raise Refusal(f"a CUBE may make at most {_MAX_SETS:,} sets")
        return [list(chain(*some)) for n in range(len(parts), -1, -1) for some in combinations(parts, n)]

    kinds = (exp.GroupingSets, exp.Rollup, exp.Cube)
    suffixes = [part for key in ("grouping_sets", "rollup", "cube") for part in group.args.get(key) or ()]
    factors = [sets(part, part.expressions) for part in group.expressions]
    if suffixes:
        # Hive's syntax lists the keys first, and only then says which sets to make of them.
        key_count = len(keys)
        if len(suffixes) > 1 or any(isinstance(part, kinds) for part in group.expressions):
            raise not_compared(group)
        factors = [sets(suffixes[0], suffixes[0].expressions or group.expressions)]
        if key_count and len(keys) > key_count:
            raise Refusal("GROUPING SETS has a key that is not listed after GROUP BY")
    scope.keys = list(keys)
    scope.has_sets = bool(suffixes) or any(isinstance(part, kinds) for part in group.expressions)
    if not keys:
        raise Refusal("GROUP BY needs a key")
    if not scope.has_sets:
        return f"GROUP BY {', '.join(keys)}"
    grouping_sets = [list(chain(*parts)) for parts in product(*factors)]
    unique = {frozenset(item): item for item in grouping_sets}
    scope.repeats_a_set, grouping_sets = len(unique) < len(grouping_sets), list(unique.values())
    if set(keys).difference(*grouping_sets):
        grouping_sets.append(scope.keys)
        scope.has_extra_set = True
    scope.sets = grouping_sets
    formatted = [f"({', '.join(dict.fromkeys(item))})" for item in grouping_sets]
    return f"GROUP BY GROUPING SETS ({', '.join(formatted)})"
