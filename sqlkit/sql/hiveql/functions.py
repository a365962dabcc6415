"""Call a function by its name; and those that take values of any type, such as if() and hash()."""

from collections.abc import Sequence
from functools import partial, reduce

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql import formats, maths, nested, operators, strings, times  # noqa: F401
from sqlkit.sql.hiveql.casts import cast, compared_type, unified
from sqlkit.sql.hiveql.registry import FUNCTIONS, checked, listed, named
from sqlkit.sql.hiveql.templates import call, helper, require, templates, zone
from sqlkit.sql.hiveql.values import (
    INT,
    PLAIN_TYPES,
    TIMESTAMP,
    UNSURE,
    VOID,
    Refusal,
    Value,
    in_hive,
    null,
)
from sqlkit.sql.rewriting.hashing import hive_hash
from sqlkit.sql.types import hive_type, is_number, parse_type


def scalar_names() -> set[str]:
    return {*FUNCTIONS, *templates("functions")}


def murmur_hash(values: Sequence[Value]) -> Value:
    """For the samples of tables with bucketing_version 2. Hive 2.3 has no such function."""
    return _hash(2, *values)


def apply(name: str, arguments: Sequence[Value]) -> Value:
    if name in FUNCTIONS:
        return checked(name, FUNCTIONS[name], *arguments)
    return call("functions", name, arguments)


# Hive takes the name of a type as a function.
FUNCTIONS.update({name: partial(cast, to=kind) for name, kind in PLAIN_TYPES.items() if kind != VOID})
FUNCTIONS["greatest"] = lambda a, b, *more: _extreme("max", [a, b, *more])
FUNCTIONS["least"] = lambda a, b, *more: _extreme("min", [a, b, *more])
FUNCTIONS["hash"] = lambda *values: _hash(1, *values)
FUNCTIONS["nvl"] = lambda a, b: _coalesce(a, b)


@named("if")
def _if(condition: Value, then: Value, otherwise: Value) -> Value:
    then, otherwise = unified([then, otherwise], "if()")
    sql = f"CASE WHEN {require('boolean', condition, 'if()').sql} THEN {then.sql} ELSE {otherwise.sql} END"
    return Value(sql, then.type, declared=then.declared)


@named("coalesce")
def _coalesce(first: Value, *more: Value) -> Value:
    values = unified([first, *more], "coalesce() or nvl()")
    return Value(f"coalesce({listed(values)})", values[0].type, declared=values[0].declared)


@named("nullif")
def _nullif(value: Value, other: Value) -> Value:
    if other.type not in (value.type, VOID) and not (is_number(value.type) and is_number(other.type)):
        raise Refusal(f"nullif() cannot mix {in_hive(value.type)} and {in_hive(other.type)}")
    same = operators.comparison("=", value, other)
    return Value(f"CASE WHEN {same.sql} THEN NULL ELSE {value.sql} END", value.type, declared=value.declared)


def _extreme(which: str, values: list[Value]) -> Value:
    kind = reduce(compared_type, (value.type for value in values))
    items = f"[{listed([cast(value, kind) for value in values])}]"
    return Value(f"list_{which}({helper('unless_null_among', items)})", kind)


@named("field")
def _field(value: Value, first: Value, *more: Value) -> Value:
    """A value of another type never matches, not even an int beside a bigint."""
    if pa.types.is_nested(value.type) or any(each.declared for each in (value, first, *more)):
        raise Refusal(
            "field() has been compared with Hive only for plain values, and not for a char or a varchar"
        )
    items = [each if each.type == value.type else null(value.type) for each in (first, *more)]
    return Value(helper("place", value.sql, f"[{listed(items)}]"), INT)


def _in_utc(value: Value) -> Value:
    """Hive hashes the moment that a timestamp stands for."""
    if value.type == TIMESTAMP:
        return Value(helper("instant", value.sql), TIMESTAMP)
    if "timestamp" in str(value.type) and zone() != "UTC":
        raise Refusal(f"hash() of {in_hive(value.type)} has been compared with Hive only in UTC")
    return value


def _hash(version: int, *values: Value) -> Value:
    if not values or any(value.declared == UNSURE for value in values):
        raise Refusal("hash() needs values of known types: cast what comes of a char or a varchar to string")
    typed = [null(INT) if value.type == VOID else _in_utc(value) for value in values]
    kinds = [parse_type(value.declared) if value.declared else hive_type(value.type) for value in typed]
    try:
        hashed = hive_hash(
            [(exp.Var(this=v.sql), k) for v, k in zip(typed, kinds, strict=True)], "duckdb", version
        )
    except InputError as error:
        raise Refusal(str(error).rstrip(".")) from None
    return Value(hashed.sql("duckdb"), INT)
