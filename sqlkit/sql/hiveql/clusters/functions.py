"""Generate the scalar functions whose SQL depends on their arguments. The others are in the `.sql` files."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql.clusters import operators, patterns, times
from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.clusters.patterns import string_constant
from sqlkit.sql.hiveql.clusters.target import TargetEngine, is_random
from sqlkit.sql.hiveql.strings import URL_PARTS
from sqlkit.sql.hiveql.times import DEFAULT_PATTERN, UNITS
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BINARY,
    DOUBLE,
    INT,
    PRIMITIVE_TYPES,
    STRING,
    TIMESTAMP,
    VOID,
    Value,
    hive_name,
)
from sqlkit.sql.rewriting.hashing import hive_hash
from sqlkit.sql.types import hive_type, is_number, parse_type


@dataclass(frozen=True)
class FunctionCall:
    """One call of a function, with shorthands for generating its SQL."""

    target: TargetEngine
    name: str
    kind: pa.DataType
    """The type of Hive's result."""
    over: str = ""
    distinct: bool = False

    def helper(self, name: str, /, *arguments: Value | str) -> str:
        sql = (argument.sql if isinstance(argument, Value) else argument for argument in arguments)
        return self.target.helper(name, *sql, over=self.over, distinct=self.distinct)

    def cast(self, value: Value, to: pa.DataType | None = None) -> str:
        return cast(self.target, value, to or self.kind).sql

    def coerce(self, kind: str, value: Value) -> str:
        return self.target.coerce(kind, value).sql

    def text(self, value: str) -> str:
        return self.target.text(value).sql

    def render(self, function: str, *arguments: str) -> str:
        """Return a call of the engine's function, with this call's DISTINCT and OVER."""
        return f"{function}({'DISTINCT ' * self.distinct}{', '.join(arguments)}){self.over}"


Function = Callable[..., str]
FUNCTIONS: dict[str, Function] = {}
# The same patterns as for DuckDB, with the anchor that `patterns.prepare_match` uses and without flags.
_URL_PARTS = {part: re.sub(r"^\^", r"\\A", regex.removeprefix("(?s)")) for part, regex in URL_PARTS.items()}


def apply(call: FunctionCall, arguments: Sequence[Value]) -> Value:
    if not (function := FUNCTIONS.get(call.name)):
        return call.target.call(call.name, arguments, call.over, call.distinct)
    try:
        inspect.signature(function).bind(call, *arguments)
    except TypeError as error:
        raise call.target.refusal(f"{call.name}() with {len(arguments)} arguments") from error
    return Value(function(call, *arguments), call.kind)


def register(*names: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return decorate


FUNCTIONS["mod"] = lambda call, a, b: operators.arithmetic(call.target, "%", a, b, call.kind).sql
FUNCTIONS["pmod"] = lambda call, a, b: operators.arithmetic(call.target, "pmod", a, b, call.kind).sql
FUNCTIONS["negative"] = lambda call, x: operators.negative(call.target, x, call.kind).sql
FUNCTIONS["from_utc_timestamp"] = lambda call, time, zone: (
    times.convert_zone(call.target, "from_utc_timestamp", time, zone).sql
)
FUNCTIONS["to_utc_timestamp"] = lambda call, time, zone: (
    times.convert_zone(call.target, "to_utc_timestamp", time, zone).sql
)
FUNCTIONS["date_format"] = lambda call, time, form: (
    times.format_time(call.target, call.coerce("moment", time), form).sql
)
FUNCTIONS["struct"] = lambda call, *items: _struct(call, items)
FUNCTIONS["named_struct"] = lambda call, *pairs: _struct(call, pairs[1::2])


FUNCTIONS["index"] = lambda call, collection, index: item(call.target, collection, index).sql
FUNCTIONS["mask_hash"] = lambda call, x: call.target.call("md5", [call.target.coerce("string", x)]).sql


@register(*(name for name, kind in PRIMITIVE_TYPES.items() if kind != VOID))
def _cast(call: FunctionCall, value: Value) -> str:
    return call.cast(value)


@register("conv")
def _conv(call: FunctionCall, value: Value, source: Value, target: Value) -> str:
    base = source.literal
    if not (isinstance(base, int) and 2 <= base <= 36 and target.literal in range(2, 37)):
        raise call.target.refusal("conv() with bases that are not constants from 2 to 36")
    symbols = "0123456789abcdefghijklmnopqrstuvwxyz"[:base]
    pattern = rf"\A[{symbols}{symbols[10:].upper()}]{{1,{int(63 / math.log2(base))}}}\z"
    return call.helper("conv", call.coerce("text", value), source, target, call.text(pattern))


@register("if")
def _if(call: FunctionCall, condition: Value, then: Value, otherwise: Value) -> str:
    test = call.coerce("boolean", condition)
    return f"CASE WHEN {test} THEN {call.cast(then)} ELSE {call.cast(otherwise)} END"


@register("coalesce", "nvl")
def _coalesce(call: FunctionCall, *values: Value) -> str:
    return f"coalesce({', '.join(map(call.cast, values))})" if values[1:] else call.cast(values[0])


@register("nullif")
def _nullif(call: FunctionCall, value: Value, other: Value) -> str:
    same = operators.comparison(call.target, "=", value, other)
    if is_random(value.sql):
        raise call.target.refusal("nullif() of a random value")
    return f"CASE WHEN {same.sql} THEN NULL ELSE {value.sql} END"


@register("greatest", "least")
def _extreme(call: FunctionCall, *values: Value) -> str:
    operands = [call.cast(value) for value in values]
    if not call.target.is_spark and not pa.types.is_floating(call.kind):
        return f"{call.name}({', '.join(operands)})"
    # Spark would skip NULL. Sorted, NaN is the greatest, as it is to Hive.
    place = -1 if call.name == "greatest" else 1
    body = "CASE WHEN cardinality(filter({x}, _item -> _item IS NULL)) = 0 "
    body += f"THEN element_at(array_sort({{x}}), {place}) END"
    return call.target.fill(body, x=call.target.array(operands))


@register("floor", "ceil", "ceiling")
def _floor_or_ceil(call: FunctionCall, value: Value) -> str:
    if pa.types.is_decimal(value.type):
        return f"CAST({call.name}({value.sql}) AS {call.target.type(call.kind)})"
    return call.cast(Value(f"{call.name}({call.coerce('number', value)})", DOUBLE))


@register("round")
def _round(call: FunctionCall, value: Value, place_count: Value | None = None) -> str:
    places = place_count.literal if place_count else 0
    if not isinstance(places, int) or abs(places) > 18:
        raise call.target.refusal("round() to places that are not a constant from -18 to 18")
    if pa.types.is_integer(value.type):
        rounded = Value(f"CAST(round(CAST({value.sql} AS DECIMAL(38, 0)), {places}) AS BIGINT)", BIGINT)
        return value.sql if places >= 0 else call.cast(rounded)
    if pa.types.is_decimal(value.type):
        return call.helper("try", f"round({value.sql}, {places})", call.target.type(call.kind))
    exact = f"DECIMAL(38, {places if places >= 0 else 18})"
    return call.cast(
        Value(call.helper("round_double", call.coerce("number", value), str(places), exact), DOUBLE)
    )


@register("concat")
def _concat(call: FunctionCall, *parts: Value) -> str:
    return f"({' || '.join(call.coerce('printed', part) for part in parts)})"


@register("concat_ws")
def _concat_ws(call: FunctionCall, separator: Value, *parts: Value) -> str:
    between = call.coerce("string", separator)
    texts = [
        call.helper("joined", part, between) if part.type == pa.list_(STRING) else call.coerce("string", part)
        for part in parts
    ]
    return f"array_join({call.target.array(texts)}, {between})"


@register("sha2")
def _sha2(call: FunctionCall, value: Value, bits: Value) -> str:
    if bits.literal not in (0, 256):
        raise call.target.refusal("sha2() of other than 256 bits")
    return call.helper("sha256", call.coerce("bytes", value))


@register("hash")
def _hash(call: FunctionCall, *values: Value) -> str:
    typed = [call.target.null(INT) if value.type == VOID else value for value in values]
    kinds = [parse_type(value.declared) if value.declared else hive_type(value.type) for value in typed]
    dialect = call.target.dialect
    try:
        return hive_hash([(exp.Var(this=v.sql), k) for v, k in zip(typed, kinds, strict=True)], dialect).sql(
            dialect
        )
    except InputError as error:
        raise call.target.refusal(f"hash({', '.join(hive_name(value.type) for value in values)})") from error


@register("encode", "decode")
def _recode(call: FunctionCall, value: Value, charset: Value) -> str:
    if string_constant(call.target, charset, "a character set").upper() not in ("UTF-8", "UTF8"):
        raise call.target.refusal(f"{call.name}() in another character set than UTF-8")
    return call.cast(call.target.coerce("string" if call.kind == BINARY else "binary", value))


@register("format_number")
def _format_number(call: FunctionCall, value: Value, places: Value) -> str:
    if not (is_number(value.type) and isinstance(count := places.literal, int) and 0 <= count <= 9):
        raise call.target.refusal("format_number() of these arguments")
    exact = call.target.is_spark and not pa.types.is_floating(value.type)
    layout, half = call.text(f"%,.{count}f"), call.text(rf"\.[0-9]{{{count}}}50*\z")
    return call.helper("format_number", value if exact else call.cast(value, DOUBLE), places, layout, half)


@register("printf")
def _printf(call: FunctionCall, layout: Value, *values: Value) -> str:
    """Generate printf(). Every engine uses Java's Formatter, but passes it other classes for other types."""
    codes = re.findall(r"%[-+ 0,(]*\d*(?:\.\d+)?(.)", string_constant(call.target, layout, "a format"))
    codes = [code for code in codes if code != "%"]
    accepted = {"d": (INT, BIGINT), "s": (STRING, INT, BIGINT, DOUBLE), "f": (DOUBLE,), "e": (DOUBLE,)}
    if (
        len(codes) != len(values)
        or any(v.type not in accepted.get(c, ()) for c, v in zip(codes, values, strict=True))
        or not values
    ):
        raise call.target.refusal("printf() of other than numbers and strings by %d, %s, %f or %e")
    return call.helper("printf", ", ".join(value.sql for value in (layout, *values)))


@register("rlike")
def _rlike(call: FunctionCall, value: Value, pattern: Value) -> str:
    java = string_constant(call.target, pattern, "a regular expression")
    return call.helper(
        "matches", *patterns.prepare_match(call.target, call.target.coerce("string", value), java or "a^")
    )


@register("regexp_extract")
def _regexp_extract(
    call: FunctionCall, value: Value, pattern: Value, group_number: Value | None = None
) -> str:
    java, group = (
        string_constant(call.target, pattern, "a regular expression"),
        group_number.literal if group_number else 1,
    )
    if not isinstance(group, int):
        raise call.target.refusal("regexp_extract() of a group that is not a constant")
    may_be_empty = patterns.may_be_empty(java, group)
    if call.target.is_spark and group and may_be_empty and re.search(r"\||\)[?*{]", java):
        raise call.target.refusal("regexp_extract() of a group that can both be empty and be left out")
    subject, regex = patterns.prepare_match(call.target, call.target.coerce("text", value), java)
    return call.helper("extract", subject, regex, str(group), "''" if may_be_empty else "NULL")


@register("regexp_replace")
def _regexp_replace(call: FunctionCall, value: Value, pattern: Value, new: Value) -> str:
    java = string_constant(call.target, pattern, "a regular expression")
    subject, regex = patterns.prepare_match(call.target, call.target.coerce("text", value), java)
    return f"regexp_replace({subject}, {regex}, {call.coerce('text', new)})"


@register("split")
def _split(call: FunctionCall, value: Value, separator: Value) -> str:
    return call.helper("split", *_prepare_separator(call, call.target.coerce("printed", value), separator))


@register("str_to_map")
def _str_to_map(
    call: FunctionCall, value: Value, between: Value | None = None, within: Value | None = None
) -> str:
    subject, outer = _prepare_separator(
        call, call.target.coerce("string", value), between or call.target.text(",")
    )
    subject, inner = _prepare_separator(call, Value(subject, STRING), within or call.target.text(":"))
    return call.helper("text_to_map", subject, outer, inner)


def _prepare_separator(call: FunctionCall, value: Value, separator: Value) -> tuple[str, str]:
    java = string_constant(call.target, separator, "a separator")
    if patterns.may_be_empty(java):
        raise call.target.refusal(f"{call.name}() by '{java}', which matches between characters,")
    return patterns.prepare_match(call.target, value, java)


@register("parse_url")
def _parse_url(call: FunctionCall, url: Value, part: Value, key: Value | None = None) -> str:
    name = string_constant(call.target, part, "the part of a URL")
    if name not in _URL_PARTS or (key and name != "QUERY"):
        return call.target.null(STRING).sql
    sql = call.helper("url_part", call.coerce("string", url), call.text(_URL_PARTS[name]))
    if key is None:
        return sql
    java = f"(?:&|^){string_constant(call.target, key, 'a key')}=([^&]*)"
    return call.helper("first_group", *patterns.prepare_match(call.target, Value(sql, STRING), java))


@register("get_json_object")
def _get_json_object(call: FunctionCall, value: Value, path: Value) -> str:
    path_text = string_constant(call.target, path, "a JSON path")
    if not re.fullmatch(r"\$(\.?\[\d{1,9}\])?(\[\d{1,9}\]|\.[\w:-][\w: -]*)*", path_text, re.ASCII):
        raise call.target.refusal(f"the JSON path '{path_text}'")
    sql = call.helper("json", call.coerce("string", value))
    for place, (name, index) in enumerate(re.findall(r"\.([\w: -]+)|\[(\d+)\]", path_text)):
        if name:
            sql = call.helper("json_members" if place else "json_member", sql, *json_key(call.target, name))
        else:
            sql = call.helper("json_index", sql, call.text(f"$[{int(index)}]"))
    return call.helper("json_text", sql)


def json_key(target: TargetEngine, name: str) -> tuple[str, str]:
    """Return the SQL of a JSON member's name, and of its path."""
    if re.search(r"""['"\\?*]""", name) or not name:
        raise target.refusal(f"the JSON key '{name}'")
    return target.text(name).sql, target.text(f"$['{name}']" if target.is_spark else f'$["{name}"]').sql


@register(*(f"floor_{unit}" for unit in UNITS))
def _floor_time(call: FunctionCall, time: Value) -> str:
    moment = call.helper("gregorian", call.coerce("timestamp", time))
    return f"date_trunc('{call.name.removeprefix('floor_')}', {moment})"


@register("from_unixtime")
def _from_unixtime(call: FunctionCall, seconds: Value, pattern: Value | None = None) -> str:
    time = call.helper(
        "from_milliseconds", f"({call.cast(call.target.coerce('bigint', seconds), BIGINT)} * 1000)"
    )
    return times.format_time(call.target, time, pattern or call.target.text(DEFAULT_PATTERN)).sql


@register("unix_timestamp", "to_unix_timestamp")
def _unix_timestamp(call: FunctionCall, time: Value | None = None, pattern: Value | None = None) -> str:
    time = time or call.target.call("current_timestamp", [])
    if time.type in (STRING, VOID):
        text = call.target.coerce("string", time)
        return times.parse_time(call.target, text, pattern or call.target.text(DEFAULT_PATTERN)).sql
    return call.cast(Value(call.coerce("moment", time), TIMESTAMP))


@register("array")
def _array(call: FunctionCall, *items: Value) -> str:
    return _array_of(call, items, call.kind.value_type)


def _array_of(call: FunctionCall, items: Sequence[Value], kind: pa.DataType) -> str:
    sql = call.target.array([call.cast(item, kind) for item in items])
    return sql if items else f"CAST({sql} AS {call.target.type(pa.list_(kind))})"


@register("map")
def _map(call: FunctionCall, *pairs: Value) -> str:
    keys, items = (
        _array_of(call, pairs[::2], call.kind.key_type),
        _array_of(call, pairs[1::2], call.kind.item_type),
    )
    return call.helper("map", keys, items)


def _struct(call: FunctionCall, items: Sequence[Value]) -> str:
    if not call.target.is_spark:
        return f"CAST(ROW({', '.join(item.sql for item in items)}) AS {call.target.type(call.kind)})"
    pairs = (f"{call.text(name)}, {item.sql}" for name, item in zip(call.kind.names, items, strict=True))
    return f"named_struct({', '.join(pairs)})"


@register("map_keys", "map_values")
def _map_part(call: FunctionCall, pairs: Value) -> str:
    return f"coalesce({call.name}({pairs.sql}), {_array(call)})"


@register("array_contains")
def _array_contains(call: FunctionCall, items: Value, item: Value) -> str:
    return call.helper("contains", items, item)


@register("sort_array")
def _sort_array(call: FunctionCall, items: Value) -> str:
    if pa.types.is_nested(items.type.value_type):
        raise call.target.refusal("sort_array() of nested values")
    return call.helper("sorted", items)


def item(target: TargetEngine, collection: Value, index: Value) -> Value:
    """Generate `collection[index]`."""
    kind = collection.type
    if pa.types.is_map(kind):
        return Value(
            f"element_at({collection.sql}, {cast(target, index, kind.key_type).sql})", kind.item_type
        )
    return Value(target.helper("item", collection.sql, target.coerce("int", index).sql), kind.value_type)


def member(target: TargetEngine, value: Value, name: str) -> Value:
    """Generate `value.name`. For an array of structs, it is the array of that field."""
    if pa.types.is_list(value.type):
        element = member(target, Value("_struct", value.type.value_type), name)
        return Value(f"transform({value.sql}, _struct -> {element.sql})", pa.list_(element.type))
    field = next(field for field in value.type if field.name.lower() == name.lower())
    return Value(
        f"{value.sql if value.is_column else f'({value.sql})'}.{target.name(field.name)}", field.type
    )
