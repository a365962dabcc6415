"""Translate a scalar function by its name. Also holds those that take any type, such as if() and hash()."""

from collections.abc import Sequence
from functools import partial, reduce

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql import formats, maths, nested, operators, strings, times  # noqa: F401
from sqlkit.sql.hiveql.casts import cast, compared_type, unify
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.registry import FUNCTIONS, call_checked, join_sql, register
from sqlkit.sql.hiveql.templates import call_template, coerce, current_zone, helper, load_templates
from sqlkit.sql.hiveql.values import (
    INT,
    PRIMITIVE_TYPES,
    TIMESTAMP,
    UNKNOWN_TYPE,
    VOID,
    Value,
    hive_name,
    null,
)
from sqlkit.sql.rewriting.hashing import hive_hash
from sqlkit.sql.types import hive_type, is_number, parse_type


def scalar_names() -> set[str]:
    return {*FUNCTIONS, *load_templates("functions")}


def murmur_hash(values: Sequence[Value]) -> Value:
    """Hash values to sample a table with bucketing_version 2. Hive 2.3 has no such function."""
    return _hash(2, *values)


def apply(name: str, arguments: Sequence[Value]) -> Value:
    if name in FUNCTIONS:
        return call_checked(name, FUNCTIONS[name], *arguments)
    return call_template("functions", name, arguments)


# Hive takes the name of a type as a function.
FUNCTIONS.update({name: partial(cast, to=kind) for name, kind in PRIMITIVE_TYPES.items() if kind != VOID})
FUNCTIONS["greatest"] = lambda a, b, *more: _extreme("max", [a, b, *more])
FUNCTIONS["least"] = lambda a, b, *more: _extreme("min", [a, b, *more])
FUNCTIONS["hash"] = lambda *values: _hash(1, *values)
FUNCTIONS["nvl"] = lambda a, b: _coalesce(a, b)


@register("if")
def _if(condition: Value, then: Value, otherwise: Value) -> Value:
    then, otherwise = unify([then, otherwise], "if()")
    sql = f"CASE WHEN {coerce('boolean', condition, 'if()').sql} THEN {then.sql} ELSE {otherwise.sql} END"
    return Value(sql, then.type, declared=then.declared)


@register("coalesce")
def _coalesce(first: Value, *more: Value) -> Value:
    values = unify([first, *more], "coalesce() or nvl()")
    return Value(f"coalesce({join_sql(values)})", values[0].type, declared=values[0].declared)


@register("nullif")
def _nullif(value: Value, other: Value) -> Value:
    if other.type not in (value.type, VOID) and not (is_number(value.type) and is_number(other.type)):
        raise Refusal(f"nullif() cannot mix {hive_name(value.type)} and {hive_name(other.type)}")
    same = operators.comparison("=", value, other)
    return Value(f"CASE WHEN {same.sql} THEN NULL ELSE {value.sql} END", value.type, declared=value.declared)


def _extreme(which: str, values: list[Value]) -> Value:
    kind = reduce(compared_type, (value.type for value in values))
    items = f"[{join_sql([cast(value, kind) for value in values])}]"
    return Value(f"list_{which}({helper('unless_null_among', items)})", kind)


@register("field")
def _field(value: Value, first: Value, *more: Value) -> Value:
    """Translate field(). A value of another type never matches, not even an int and a bigint."""
    if pa.types.is_nested(value.type) or any(item.declared for item in (value, first, *more)):
        raise DialectRefusal(
            "field() has been compared with Hive only for plain values, and not for a char or a varchar"
        )
    items = [item if item.type == value.type else null(value.type) for item in (first, *more)]
    return Value(helper("place", value.sql, f"[{join_sql(items)}]"), INT)


def _in_utc(value: Value) -> Value:
    """Convert a timestamp to UTC, because Hive hashes the instant."""
    if value.type == TIMESTAMP:
        return Value(helper("instant", value.sql), TIMESTAMP)
    if "timestamp" in str(value.type) and current_zone() != "UTC":
        raise DialectRefusal(f"hash() of {hive_name(value.type)} has been compared with Hive only in UTC")
    return value


def _hash(version: int, *values: Value) -> Value:
    if not values or any(value.declared == UNKNOWN_TYPE for value in values):
        raise Refusal(
            "hash() needs values of known types: cast what is derived from a char or a varchar to string"
        )
    typed = [null(INT) if value.type == VOID else _in_utc(value) for value in values]
    kinds = [parse_type(value.declared) if value.declared else hive_type(value.type) for value in typed]
    try:
        hashed = hive_hash(
            [(exp.Var(this=v.sql), k) for v, k in zip(typed, kinds, strict=True)], "duckdb", version
        )
    except InputError as error:
        raise DialectRefusal(str(error).rstrip(".")) from error
    return Value(hashed.sql("duckdb"), INT)
