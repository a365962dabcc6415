"""GROUP BY, with its sets, and the rule of what may stand beside it."""

from collections.abc import Sequence
from itertools import chain, combinations, product

from sqlglot import exp

from sqlkit.sql.hiveql.expressions import Expressions
from sqlkit.sql.hiveql.refusals import blamed, only, uncompared
from sqlkit.sql.hiveql.scope import Scope
from sqlkit.sql.hiveql.values import Refusal

_MOST_SETS = 4096


def require_grouped(scope: Scope) -> None:
    if scope.repeats_a_set and scope.aggregates:
        raise Refusal("a grouping set is there twice, and Hive 2.3 would count its rows twice")
    if scope.ungrouped and (scope.keys or scope.aggregates):
        message = f"{scope.ungrouped[0].name} must be in the GROUP BY, or inside an aggregate"
        if scope.ungrouped[0].parent is None:
            raise Refusal(message)
        with blamed(scope.ungrouped[0]):
            raise Refusal(message)


def group_by(group: exp.Expr, scope: Scope) -> str:
    only(group, "expressions", "grouping_sets", "rollup", "cube")
    expressions, keys = Expressions(scope, "GROUP BY"), {}

    def members(node: exp.Expr) -> list[str]:
        nodes = node.expressions if isinstance(node, exp.Tuple) else [node]
        found = [expressions.key(each) for each in nodes]
        keys.update(dict.fromkeys(found))
        return found

    def sets(node: exp.Expr, nodes: Sequence[exp.Expr]) -> list[list[str]]:
        if isinstance(node, exp.GroupingSets):
            return [each for part in nodes for each in sets(part, part.expressions)]
        if not isinstance(node, exp.Rollup | exp.Cube):
            return [members(node)]
        parts = [members(part) for part in nodes]
        if isinstance(node, exp.Rollup):
            return [list(chain(*parts[:count])) for count in range(len(parts), -1, -1)]
        if 2 ** len(parts) > _MOST_SETS:
            raise Refusal(f"a CUBE may make at most {_MOST_SETS:,} sets")
        return [list(chain(*some)) for n in range(len(parts), -1, -1) for some in combinations(parts, n)]

    kinds = (exp.GroupingSets, exp.Rollup, exp.Cube)
    suffixes = [part for key in ("grouping_sets", "rollup", "cube") for part in group.args.get(key) or ()]
    factors = [sets(part, part.expressions) for part in group.expressions]
    if suffixes:
        # Hive's spelling lists the keys first, and only then says which sets to make of them.
        listed = len(keys)
        if len(suffixes) > 1 or any(isinstance(part, kinds) for part in group.expressions):
            raise uncompared(group)
        factors = [sets(suffixes[0], suffixes[0].expressions or group.expressions)]
        if listed and len(keys) > listed:
            raise Refusal("GROUPING SETS has a key that is not listed after GROUP BY")
    scope.keys = list(keys)
    scope.has_sets = bool(suffixes) or any(isinstance(part, kinds) for part in group.expressions)
    if not keys:
        raise Refusal("GROUP BY needs a key")
    if not scope.has_sets:
        return f"GROUP BY {', '.join(keys)}"
    chosen = [list(chain(*parts)) for parts in product(*factors)]
    different = {frozenset(each): each for each in chosen}
    scope.repeats_a_set, chosen = len(different) < len(chosen), list(different.values())
    if set(keys).difference(*chosen):
        chosen.append(scope.keys)
        scope.has_extra_set = True
    scope.sets = chosen
    spelt = [f"({', '.join(dict.fromkeys(each))})" for each in chosen]
    return f"GROUP BY GROUPING SETS ({', '.join(spelt)})"
