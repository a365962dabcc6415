"""Whether rows that release 61782f1 built are still right.

It had sqlglot respell a task's SQL for each engine, which gave Hive's answer for only some expressions.
What is not listed here counts as changed: a partition that is stale for nothing only costs a run.
"""

from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.conversions import engines_differ
from sqlkit.sql.files import SqlFile
from sqlkit.sql.hiveql.expressions import call_of
from sqlkit.sql.hiveql.values import TYPE, VOID, is_number
from sqlkit.sql.parse import parse_expression, parse_query
from sqlkit.tasks import RollupTask, Task
from sqlkit.tasks.base import TextOf
from sqlkit.tasks.definitions import Definitions, UnknownTypesError, row_queries
from sqlkit.tasks.select_task import SelectTask

_DATES = "year month day dayofmonth hour minute second weekofyear to_date date_add date_sub datediff"
_OF_ANY = {"count", "min", "max", "rank", "dense_rank", "row_number", "explode", *_DATES.split()}
_OF_NUMBERS = {"sum", "abs"}
_OF_TEXTS = {"concat", "concat_ws", "substr", "substring", "lpad", "rpad", "trim", "upper", "lower", "length"}
_OF_ONE_KIND = {"coalesce", "nvl", "array", "lag", "lead", "first_value", "last_value"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.Between, exp.In)
_NEUTRAL = (
    *(exp.Column, exp.Dot, exp.Literal, exp.Null, exp.Boolean, exp.Paren, exp.Subquery, exp.Exists),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.Window),
)
# A double's tie is rounded apart only in its last place, which from here on is noise.
_FINE_SCALE = 6


def was_released(task: Task, stored: str, hash_of: Callable[[TextOf], str]) -> bool:
    if isinstance(task, SelectTask) and task.mixes_partitions:
        # Its rows depended on which partitions ran together.
        return False
    try:
        same_files = hash_of(lambda file: released_query(file).sql("hive")) == stored
        return same_files and all(_keeps_meaning(task, query) for query in row_queries(task))
    except (InputError, UnknownTypesError):
        return False


def released_query(file: SqlFile) -> exp.Query:
    """The tree whose text that release hashed."""
    return parse_query(file.text, file.origin) if file.text else file.query


def _keeps_meaning(task: Task, query: exp.Query) -> bool:
    if task.project.connection(task.project.connection_name).engine == "hive":
        return all(map(_was_sent_alike, query.walk()))
    given = {each.name: each.value.type for each in Definitions(task.project).rows(query, "").outputs}
    return all(map(_is_alike, query.walk())) and _is_stored_alike(task, given)


def _was_sent_alike(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Anonymous):
        return True
    if node.name.lower() in _OF_ANY | _OF_NUMBERS | _OF_TEXTS | _OF_ONE_KIND:
        return True
    # Calls among its arguments are judged by themselves.
    call = node.transform(lambda part: exp.column("x") if _is_inner_call(part) else part).sql("hive")
    return parse_expression(call, "").sql("hive") == call


def _is_inner_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.Func) and node.parent is not None


def _is_stored_alike(task: Task, given: dict[str, pa.DataType]) -> bool:
    if isinstance(task, RollupTask):
        # Only a sum into a whole number's column is cast in another way.
        given = {name: given.get(term.name, VOID) for name, term in task.terms.items()}
        given = {name: t for name, t in given.items() if pa.types.is_integer(task.target.column(name).type)}
    columns = ((task.target.find(name), kind) for name, kind in given.items())
    return all(_casts_alike(kind, column.type) for column, kind in columns if column)


def _is_alike(node: exp.Expr) -> bool:
    if isinstance(node, exp.SetOperation):
        pairs = zip(node.left.selects, node.right.selects, strict=False)
        return all(_of_one_kind(_types(side.unalias() for side in pair)) for pair in pairs)
    if isinstance(node, exp.Group):
        # DuckDB took a number for a column's place.
        return not any(key.is_int for key in node.expressions)
    if isinstance(node, exp.Column) and node.name.lower() == "grouping__id":
        return False
    if (kind := node.meta_get(TYPE)) is None or isinstance(node, _NEUTRAL):
        return True
    operands = _types(node.iter_expressions())
    match node:
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Mod() | exp.Neg():
            return all(map(is_number, operands)) and not node.find(exp.Interval)
        case exp.Div():
            return all(map(is_number, operands)) and bool(pa.types.is_floating(kind))
        case exp.Cast():
            return not node.to.is_type("char", "varchar") and all(_casts_alike(t, kind) for t in operands)
        case exp.Like():
            return node.expression.is_string and "\\" not in node.expression.name and _of_one_kind(operands)
        case exp.Case():
            results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
            return _of_one_kind(_types(filter(None, results)))
        case exp.If():
            return _of_one_kind(operands[1:])
    if isinstance(node, _COMPARISONS):
        return _of_one_kind(operands) or not any(map(is_number, operands))
    name, _ = call_of(node) or ("", [])
    return _calls_alike(name, operands)


def _calls_alike(name: str, operands: Sequence[pa.DataType]) -> bool:
    if name in _OF_TEXTS:
        return not any(engines_differ(kind, pa.string()) for kind in operands)
    if name in _OF_ONE_KIND:
        return _of_one_kind(operands[::2] if name in ("lag", "lead") else operands)
    if name == "avg":
        return all(is_number(kind) and not pa.types.is_decimal(kind) for kind in operands)
    if name == "round":
        return all(is_number(kind) and not pa.types.is_floating(kind) for kind in operands)
    return name in _OF_ANY or (name in _OF_NUMBERS and all(map(is_number, operands)))


def _casts_alike(given: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_floating(given) and pa.types.is_decimal(wanted):
        return bool(wanted.scale >= _FINE_SCALE)
    if pa.types.is_string(given) and pa.types.is_temporal(wanted):
        return True
    return not engines_differ(given, wanted) and not (
        pa.types.is_boolean(given) and pa.types.is_string(wanted)
    )


def _types(nodes: Iterable[exp.Expr]) -> list[pa.DataType]:
    return [kind for node in nodes if (kind := node.meta_get(TYPE)) is not None and kind != VOID]


def _of_one_kind(kinds: Sequence[pa.DataType]) -> bool:
    return len(set(kinds)) < 2 or all(map(is_number, kinds))
