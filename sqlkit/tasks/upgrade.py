"""Whether rows that release 61782f1 built are still right.

It had sqlglot respell a task's SQL for each engine, which gave Hive's answer for only some expressions.
What is not listed here counts as changed: a partition that is stale for nothing only costs a run.
"""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.values.times import time_columns
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.hiveql.expressions import name_and_arguments
from sqlkit.sql.hiveql.values import TYPE, VOID
from sqlkit.sql.parsing.parse import parse_expression, parse_query
from sqlkit.sql.rewriting.conversions import engines_differ
from sqlkit.sql.types import is_number
from sqlkit.tasks.base import Task, hashed
from sqlkit.tasks.definitions import UnknownTypesError
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.zipper.task import ZipperTask

_DATES = "year month day dayofmonth hour minute second weekofyear to_date date_add date_sub datediff"
_OF_DATES = set(_DATES.split())
_OF_ANY = {"count", "min", "max", "rank", "dense_rank", "row_number", "explode"}
_OF_NUMBERS = {"sum", "abs"}
_OF_TEXTS = {"concat", "concat_ws", "substr", "substring", "lpad", "rpad", "trim", "upper", "lower", "length"}
_OF_ONE_KIND = {"coalesce", "nvl", "array", "lag", "lead", "first_value", "last_value"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.Between, exp.In)
_NEUTRAL = (
    *(exp.Column, exp.Dot, exp.Literal, exp.Null, exp.Boolean, exp.Paren, exp.Subquery, exp.Exists),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.Window),
)
# A double's tie is rounded apart only in its last place, which is noise at these scales. At finer ones
# DuckDB showed the digits of its binary fraction.
_FINE_SCALES = range(6, 11)
_TIME = re.compile(r"\d{4}(-\d\d-\d\d( \d\d:\d\d:\d\d)?|\d{4})")
# In any other pattern, Hive's wildcards do not match a line break.
_PLAIN_PATTERN = re.compile(r"%?[^%_\\]*%?")


@lru_cache(maxsize=64)
def is_released_hash(task: Task, stored: str, released_hash: Callable[[Task], str]) -> bool:
    """Return whether `stored` is that release's hash of this task, and the task's SQL meant the same then."""
    if task.timezone != "UTC":
        return False
    if isinstance(task, SelectTask) and task.mixes_partitions:
        # Its rows depended on which partitions ran together.
        return False
    try:
        same_files = released_hash(task) == stored
        if not (same_files and (_is_on_hive(task) or _is_stored_alike(task, _zipper_types(task)))):
            return False
        return all(_keeps_meaning(task, query) for query in task.row_queries())
    except (InputError, UnknownTypesError):
        return False


def released_recipe(task: Task) -> str:
    return task.hash_recipe(_released_text)


def released_digest(task: Task) -> str:
    texts = [task.file.data, *((f.origin, f.description, _released_text(f)) for f in task.sql_files)]
    defaults = [(p.name, p.default) for file in task.sql_files for p in file.parameters.values()]
    mappings = [task.project.mapping(table).spec for table in (task.target, *task.read_tables)]
    return hashed(repr([texts, defaults, mappings]))


def released_view_mark(task: Task) -> str:
    assert task.select
    query = replace(task.select, query=_released_query(task.select)).bind({})
    return hashed(task.project.apply_mappings(query).sql("hive"))


def _released_text(file: SqlFile) -> str:
    return _released_query(file).sql("hive")


def _released_query(file: SqlFile) -> exp.Query:
    """The tree whose text that release hashed."""
    return parse_query(file.text, file.origin) if file.text else file.query


def _is_on_hive(task: Task) -> bool:
    return task.project.connection(task.project.connection_name).engine == "hive"


def _keeps_meaning(task: Task, query: exp.Query) -> bool:
    if _is_on_hive(task):
        return all(map(_was_sent_alike, query.walk()))
    given = {each.name: each.value.type for each in task.definitions.rows(query, "").outputs}
    times = _times_as_text(task, query)
    return all(_is_alike(node, times) for node in query.walk()) and _is_stored_alike(task, given)


def _was_sent_alike(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Anonymous):
        return True
    if node.name.lower() in _OF_ANY | _OF_DATES | _OF_NUMBERS | _OF_TEXTS | _OF_ONE_KIND:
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


def _zipper_types(task: Task) -> dict[str, pa.DataType]:
    if not isinstance(task, ZipperTask):
        return {}
    return {name: task.source.column(name).type for name in (*task.key, *task.attributes)}


def _times_as_text(task: Task, query: exp.Query) -> set[str]:
    """The names of the columns that hold tidy times, or are made of nothing else.

    Other text may be spelt 2019/07/25 or 0000-00-00, which DuckDB and Hive read in different ways.
    """
    tidy, others = set[str](), set[str]()
    for table in (task.target, *task.read_tables):
        named = {*time_columns(table), *(name.lower() for name in table.partition_by[: bool(table.period)])}
        tidy |= named
        others |= {name.lower() for name in table.names if table in task.read_tables} - named
    aliases = [(each.alias.lower(), _names(each)) for each in query.find_all(exp.Alias)]
    tidy = (tidy | {name for name, _ in aliases}) - others
    while untidy := {name for name, used in aliases if name in tidy and not used <= tidy}:
        tidy -= untidy
    return tidy


def _is_alike(node: exp.Expr, times: Set[str] = frozenset()) -> bool:
    if isinstance(node, exp.SetOperation):
        pairs = zip(node.left.selects, node.right.selects, strict=False)
        return all(_of_one_kind(_types(side.unalias() for side in pair)) for pair in pairs)
    if isinstance(node, exp.Group):
        # DuckDB took a number for a column's place.
        return not any(key.is_int for key in node.expressions)
    if isinstance(node, exp.Column) and node.name.lower() == "grouping__id":
        return False
    if isinstance(node, exp.Window) and node.meta_get(TYPE) is not None:
        return _calls_alike(node.this, times)
    if (kind := node.meta_get(TYPE)) is None or isinstance(node, _NEUTRAL):
        return True
    operands = _types(node.iter_expressions())
    match node:
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Mod() | exp.Neg():
            return _computes_alike(node, operands, kind) and not node.find(exp.Interval)
        case exp.Div():
            return _computes_alike(node, operands, kind) and bool(pa.types.is_floating(kind))
        case exp.Cast():
            return _is_cast_alike(node, kind, times)
        case exp.Like():
            pattern = node.expression
            return (
                pattern.is_string and bool(_PLAIN_PATTERN.fullmatch(pattern.name)) and _of_one_kind(operands)
            )
        case exp.Case():
            branches = node.args["ifs"]
            results = filter(None, [*(branch.args["true"] for branch in branches), node.args.get("default")])
            compared = [node.this, *(branch.this for branch in branches)] if node.this else []
            return _of_one_kind(_types(results)) and _compares_alike(compared, times)
        case exp.If():
            return _of_one_kind(operands[1:])
    if isinstance(node, _COMPARISONS):
        return _compares_alike(list(node.iter_expressions()), times)
    return _calls_alike(node, times)


def _computes_alike(node: exp.Expr, operands: Sequence[pa.DataType], kind: pa.DataType) -> bool:
    if not all(map(is_number, operands)) or pa.float32() in operands:
        return False
    # Past 38 digits, Hive gives up decimal places.
    scales = [each.scale for each in operands if pa.types.is_decimal(each)]
    exact = sum(scales) if isinstance(node, exp.Mul) else max(scales, default=0)
    return not pa.types.is_decimal(kind) or kind.scale >= exact


def _compares_alike(nodes: Sequence[exp.Expr], times: Set[str]) -> bool:
    kinds = _types(nodes)
    if any(map(is_number, kinds)):
        return _of_one_kind(kinds) and (len(set(kinds)) == 1 or pa.float32() not in kinds)
    return _of_one_kind(kinds) or _are_tidy(nodes, times)


def _calls_alike(call: exp.Expr, times: Set[str]) -> bool:
    name, arguments = name_and_arguments(call) or ("", [])
    operands = _types(part for each in arguments for part in _unless_distinct(each))
    if name in _OF_TEXTS:
        plain = not any(engines_differ(kind, pa.string()) or pa.types.is_nested(kind) for kind in operands)
        if name in ("substr", "substring"):
            return plain and all(map(_is_count, arguments[1:]))
        return plain and (name not in ("lpad", "rpad") or bool(arguments[2].is_string and arguments[2].name))
    if name in _OF_DATES:
        of_a_day = name in ("hour", "minute", "second") and pa.date32() in operands
        return _are_tidy(arguments, times) and not of_a_day
    if name in _OF_ONE_KIND:
        return _of_one_kind(operands[::2] if name in ("lag", "lead") else operands)
    if name == "avg":
        return all(is_number(kind) and not pa.types.is_decimal(kind) for kind in operands)
    if name == "round":
        return all(is_number(kind) and not pa.types.is_floating(kind) for kind in operands)
    return name in _OF_ANY or (name in _OF_NUMBERS and all(map(is_number, operands)))


def _is_cast_alike(cast: exp.Cast, wanted: pa.DataType, times: Set[str]) -> bool:
    if cast.to.is_type("char", "varchar") or (cast.to.is_type("decimal") and not cast.to.expressions):
        return False
    for given in _types([cast.this]):
        between_times_and_numbers = any(map(is_number, (given, wanted))) and any(
            map(pa.types.is_temporal, (given, wanted))
        )
        narrows = all(map(pa.types.is_integer, (given, wanted))) and wanted.bit_width < given.bit_width
        if between_times_and_numbers or narrows or not _casts_alike(given, wanted):
            return False
    return not pa.types.is_temporal(wanted) or _are_tidy([cast.this], times)


def _casts_alike(given: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_floating(given) and pa.types.is_decimal(wanted):
        return wanted.scale in _FINE_SCALES
    if pa.types.is_string(given) and pa.types.is_temporal(wanted):
        return True
    return not engines_differ(given, wanted) and not (
        pa.types.is_boolean(given) and pa.types.is_string(wanted)
    )


def _are_tidy(nodes: Iterable[exp.Expr], times: Set[str]) -> bool:
    """Whether the texts among these are times that every engine reads alike."""
    texts = (node for node in nodes if node.meta_get(TYPE) == pa.string())
    return all(_TIME.fullmatch(text.name) if text.is_string else _names(text) <= times for text in texts)


def _is_count(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and node.name.isdigit()


def _unless_distinct(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Distinct) else [node]


def _names(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def _types(nodes: Iterable[exp.Expr]) -> list[pa.DataType]:
    return [kind for node in nodes if (kind := node.meta_get(TYPE)) is not None and kind != VOID]


def _of_one_kind(kinds: Sequence[pa.DataType]) -> bool:
    return len(set(kinds)) < 2 or all(map(is_number, kinds))
