"""The functions whose SQL depends on their arguments. The others are in the `.sql` files."""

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
from sqlkit.sql.hiveql.clusters.patterns import constant
from sqlkit.sql.hiveql.clusters.target import Target, is_random
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BINARY,
    DOUBLE,
    INT,
    STRING,
    TIMESTAMP,
    VOID,
    Value,
    in_hive,
)
from sqlkit.sql.rewriting.hashing import hive_hash
from sqlkit.sql.types import hive_type, is_number, parse_type


@dataclass(frozen=True)
class Use:
    """One call of a function."""

    target: Target
    name: str
    kind: pa.DataType
    """The type of Hive's answer."""
    over: str = ""
    distinct: bool = False

    def helper(self, name: str, /, *arguments: Value | str) -> str:
        spelt = (each.sql if isinstance(each, Value) else each for each in arguments)
        return self.target.helper(name, *spelt, over=self.over, distinct=self.distinct)

    def cast(self, value: Value, to: pa.DataType | None = None) -> str:
        return cast(self.target, value, to or self.kind).sql

    def read(self, kind: str, value: Value) -> str:
        return self.target.read(kind, value).sql

    def text(self, value: str) -> str:
        return self.target.text(value).sql

    def of(self, function: str, *arguments: str) -> str:
        return f"{function}({'DISTINCT ' * self.distinct}{', '.join(arguments)}){self.over}"


Function = Callable[..., str]
FUNCTIONS: dict[str, Function] = {}
_USUAL_PATTERN = "yyyy-MM-dd HH:mm:ss"
_AFTER_HOST = r"\A[^/]*//[^/?#]*"
_URL_PARTS = {
    "PROTOCOL": r"\A([^:]*)",
    "AUTHORITY": "//([^/?#]*)",
    "USERINFO": r"\A[^/]*//([^/?#@]*)@",
    "HOST": "//(?:[^/?#@]*@)?([^/?#:]*)",
    "PATH": f"{_AFTER_HOST}([^?#]*)",
    "FILE": f"{_AFTER_HOST}([^#]*)",
    "QUERY": r"\A[^?#]*\?([^#]*)",
    "REF": "#(.*)",
}


def apply(use: Use, arguments: Sequence[Value]) -> Value:
    if not (function := FUNCTIONS.get(use.name)):
        return use.target.call(use.name, arguments, use.over, use.distinct)
    try:
        inspect.signature(function).bind(use, *arguments)
    except TypeError:
        raise use.target.unknown(f"{use.name}() with {len(arguments)} arguments") from None
    return Value(function(use, *arguments), use.kind)


def named(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


FUNCTIONS["mod"] = lambda use, a, b: operators.arithmetic(use.target, "%", a, b, use.kind).sql
FUNCTIONS["pmod"] = lambda use, a, b: operators.arithmetic(use.target, "pmod", a, b, use.kind).sql
FUNCTIONS["negative"] = lambda use, x: operators.negative(use.target, x, use.kind).sql
FUNCTIONS["from_utc_timestamp"] = lambda use, time, zone: (
    times.in_zone(use.target, "from_utc_timestamp", time, zone).sql
)
FUNCTIONS["to_utc_timestamp"] = lambda use, time, zone: (
    times.in_zone(use.target, "to_utc_timestamp", time, zone).sql
)
FUNCTIONS["date_format"] = lambda use, time, form: (
    times.formatted(use.target, use.read("moment", time), form).sql
)
FUNCTIONS["struct"] = lambda use, *items: _struct(use, items)
FUNCTIONS["named_struct"] = lambda use, *pairs: _struct(use, pairs[1::2])


FUNCTIONS["index"] = lambda use, collection, index: item(use.target, collection, index).sql
FUNCTIONS["mask_hash"] = lambda use, x: use.target.call("md5", [use.target.read("string", x)]).sql


@named(
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "string",
    "binary",
    "date",
    "timestamp",
)
def _converted(use: Use, value: Value) -> str:
    return use.cast(value)


@named("conv")
def _conv(use: Use, value: Value, source: Value, target: Value) -> str:
    base = source.literal
    if not (isinstance(base, int) and 2 <= base <= 36 and target.literal in range(2, 37)):
        raise use.target.unknown("conv() with bases that are not constants from 2 to 36")
    known = "0123456789abcdefghijklmnopqrstuvwxyz"[:base]
    pattern = rf"\A[{known}{known[10:].upper()}]{{1,{int(63 / math.log2(base))}}}\z"
    return use.helper("conv", use.read("text", value), source, target, use.text(pattern))


@named("if")
def _if(use: Use, condition: Value, then: Value, otherwise: Value) -> str:
    return f"CASE WHEN {use.read('boolean', condition)} THEN {use.cast(then)} ELSE {use.cast(otherwise)} END"


@named("coalesce", "nvl")
def _coalesce(use: Use, *values: Value) -> str:
    return f"coalesce({', '.join(map(use.cast, values))})" if values[1:] else use.cast(values[0])


@named("nullif")
def _nullif(use: Use, value: Value, other: Value) -> str:
    same = operators.comparison(use.target, "=", value, other)
    if is_random(value.sql):
        raise use.target.unknown("nullif() of a random value")
    return f"CASE WHEN {same.sql} THEN NULL ELSE {value.sql} END"


@named("greatest", "least")
def _extreme(use: Use, *values: Value) -> str:
    listed = [use.cast(value) for value in values]
    if not use.target.is_spark and not pa.types.is_floating(use.kind):
        return f"{use.name}({', '.join(listed)})"
    # Spark would pass over NULL. Sorted, NaN is the greatest, as it is to Hive.
    place = -1 if use.name == "greatest" else 1
    body = "CASE WHEN cardinality(filter({x}, _item -> _item IS NULL)) = 0 "
    body += f"THEN element_at(array_sort({{x}}), {place}) END"
    return use.target.fill(body, x=use.target.array(listed))


@named("floor", "ceil", "ceiling")
def _whole(use: Use, value: Value) -> str:
    if pa.types.is_decimal(value.type):
        return f"CAST({use.name}({value.sql}) AS {use.target.type(use.kind)})"
    return use.cast(Value(f"{use.name}({use.read('number', value)})", DOUBLE))


@named("round")
def _round(use: Use, value: Value, given: Value | None = None) -> str:
    places = given.literal if given else 0
    if not isinstance(places, int) or abs(places) > 18:
        raise use.target.unknown("round() to places that are not a constant from -18 to 18")
    if pa.types.is_integer(value.type):
        rounded = Value(f"CAST(round(CAST({value.sql} AS DECIMAL(38, 0)), {places}) AS BIGINT)", BIGINT)
        return value.sql if places >= 0 else use.cast(rounded)
    if pa.types.is_decimal(value.type):
        return use.helper("try", f"round({value.sql}, {places})", use.target.type(use.kind))
    exact = f"DECIMAL(38, {places if places >= 0 else 18})"
    return use.cast(Value(use.helper("round_double", use.read("number", value), str(places), exact), DOUBLE))


@named("concat")
def _concat(use: Use, *parts: Value) -> str:
    return f"({' || '.join(use.read('printed', part) for part in parts)})"


@named("concat_ws")
def _concat_ws(use: Use, separator: Value, *parts: Value) -> str:
    between = use.read("string", separator)
    texts = [
        use.helper("joined", part, between) if part.type == pa.list_(STRING) else use.read("string", part)
        for part in parts
    ]
    return f"array_join({use.target.array(texts)}, {between})"


@named("sha2")
def _sha2(use: Use, value: Value, bits: Value) -> str:
    if bits.literal not in (0, 256):
        raise use.target.unknown("sha2() of other than 256 bits")
    return use.helper("sha256", use.read("bytes", value))


@named("hash")
def _hash(use: Use, *values: Value) -> str:
    typed = [use.target.null(INT) if value.type == VOID else value for value in values]
    kinds = [parse_type(value.declared) if value.declared else hive_type(value.type) for value in typed]
    dialect = use.target.dialect
    try:
        return hive_hash([(exp.Var(this=v.sql), k) for v, k in zip(typed, kinds, strict=True)], dialect).sql(
            dialect
        )
    except InputError:
        raise use.target.unknown(f"hash({', '.join(in_hive(value.type) for value in values)})") from None


@named("encode", "decode")
def _recode(use: Use, value: Value, charset: Value) -> str:
    if constant(use.target, charset, "a character set").upper() not in ("UTF-8", "UTF8"):
        raise use.target.unknown(f"{use.name}() in another character set than UTF-8")
    return use.cast(use.target.read("string" if use.kind == BINARY else "binary", value))


@named("format_number")
def _format_number(use: Use, value: Value, places: Value) -> str:
    if not (is_number(value.type) and isinstance(count := places.literal, int) and 0 <= count <= 9):
        raise use.target.unknown("format_number() of these arguments")
    exact = use.target.is_spark and not pa.types.is_floating(value.type)
    layout, half = use.text(f"%,.{count}f"), use.text(rf"\.[0-9]{{{count}}}50*\z")
    return use.helper("format_number", value if exact else use.cast(value, DOUBLE), places, layout, half)


@named("printf")
def _printf(use: Use, layout: Value, *values: Value) -> str:
    """All three use Java's Formatter, but they hand it other classes for the other types."""
    codes = re.findall(r"%[-+ 0,(]*\d*(?:\.\d+)?(.)", constant(use.target, layout, "a format"))
    codes = [code for code in codes if code != "%"]
    takes = {"d": (INT, BIGINT), "s": (STRING, INT, BIGINT, DOUBLE), "f": (DOUBLE,), "e": (DOUBLE,)}
    if (
        len(codes) != len(values)
        or any(v.type not in takes.get(c, ()) for c, v in zip(codes, values, strict=True))
        or not values
    ):
        raise use.target.unknown("printf() of other than numbers and strings by %d, %s, %f or %e")
    return use.helper("printf", ", ".join(value.sql for value in (layout, *values)))


@named("rlike")
def _rlike(use: Use, value: Value, pattern: Value) -> str:
    java = constant(use.target, pattern, "a regular expression")
    return use.helper(
        "matches", *patterns.prepared(use.target, use.target.read("string", value), java or "a^")
    )


@named("regexp_extract")
def _regexp_extract(use: Use, value: Value, pattern: Value, given: Value | None = None) -> str:
    java, group = constant(use.target, pattern, "a regular expression"), given.literal if given else 1
    if not isinstance(group, int):
        raise use.target.unknown("regexp_extract() of a group that is not a constant")
    may_be_empty = patterns.may_be_empty(java, group)
    if use.target.is_spark and group and may_be_empty and re.search(r"\||\)[?*{]", java):
        raise use.target.unknown("regexp_extract() of a group that can both be empty and be left out")
    subject, spelt = patterns.prepared(use.target, use.target.read("text", value), java)
    return use.helper("extract", subject, spelt, str(group), "''" if may_be_empty else "NULL")


@named("regexp_replace")
def _regexp_replace(use: Use, value: Value, pattern: Value, new: Value) -> str:
    java = constant(use.target, pattern, "a regular expression")
    subject, spelt = patterns.prepared(use.target, use.target.read("text", value), java)
    return f"regexp_replace({subject}, {spelt}, {use.read('text', new)})"


@named("split")
def _split(use: Use, value: Value, separator: Value) -> str:
    return use.helper("split", *_separated(use, use.target.read("printed", value), separator))


@named("str_to_map")
def _str_to_map(use: Use, value: Value, between: Value | None = None, within: Value | None = None) -> str:
    subject, outer = _separated(use, use.target.read("string", value), between or use.target.text(","))
    subject, inner = _separated(use, Value(subject, STRING), within or use.target.text(":"))
    return use.helper("text_to_map", subject, outer, inner)


def _separated(use: Use, value: Value, separator: Value) -> tuple[str, str]:
    java = constant(use.target, separator, "a separator")
    if patterns.may_be_empty(java):
        raise use.target.unknown(f"{use.name}() by '{java}', which matches between characters,")
    return patterns.prepared(use.target, value, java)


@named("parse_url")
def _parse_url(use: Use, url: Value, part: Value, key: Value | None = None) -> str:
    name = constant(use.target, part, "the part of a URL")
    if name not in _URL_PARTS or (key and name != "QUERY"):
        return use.target.null(STRING).sql
    found = use.helper("url_part", use.read("string", url), use.text(_URL_PARTS[name]))
    if key is None:
        return found
    java = f"(?:&|^){constant(use.target, key, 'a key')}=([^&]*)"
    return use.helper("first_group", *patterns.prepared(use.target, Value(found, STRING), java))


@named("get_json_object")
def _get_json_object(use: Use, value: Value, path: Value) -> str:
    spelt = constant(use.target, path, "a JSON path")
    if not re.fullmatch(r"\$(\.?\[\d{1,9}\])?(\[\d{1,9}\]|\.[\w:-][\w: -]*)*", spelt, re.ASCII):
        raise use.target.unknown(f"the JSON path '{spelt}'")
    found = use.helper("json", use.read("string", value))
    for place, (name, index) in enumerate(re.findall(r"\.([\w: -]+)|\[(\d+)\]", spelt)):
        if name:
            found = use.helper("json_members" if place else "json_member", found, *json_key(use.target, name))
        else:
            found = use.helper("json_index", found, use.text(f"$[{int(index)}]"))
    return use.helper("json_text", found)


def json_key(target: Target, name: str) -> tuple[str, str]:
    """The SQL of a member's name, and of its path."""
    if re.search(r"""['"\\?*]""", name) or not name:
        raise target.unknown(f"the JSON key '{name}'")
    return target.text(name).sql, target.text(f"$['{name}']" if target.is_spark else f'$["{name}"]').sql


@named(*(f"floor_{unit}" for unit in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")))
def _floored(use: Use, time: Value) -> str:
    moment = use.helper("gregorian", use.read("timestamp", time))
    return f"date_trunc('{use.name.removeprefix('floor_')}', {moment})"


@named("from_unixtime")
def _from_unixtime(use: Use, seconds: Value, pattern: Value | None = None) -> str:
    time = use.helper("from_milliseconds", f"({use.cast(use.target.read('bigint', seconds), BIGINT)} * 1000)")
    return times.formatted(use.target, time, pattern or use.target.text(_USUAL_PATTERN)).sql


@named("unix_timestamp", "to_unix_timestamp")
def _unix_timestamp(use: Use, time: Value | None = None, pattern: Value | None = None) -> str:
    time = time or use.target.call("current_timestamp", [])
    if time.type in (STRING, VOID):
        text = use.target.read("string", time)
        return times.parsed(use.target, text, pattern or use.target.text(_USUAL_PATTERN)).sql
    return use.cast(Value(use.read("moment", time), TIMESTAMP))


@named("array")
def _array(use: Use, *items: Value) -> str:
    return _array_of(use, items, use.kind.value_type)


def _array_of(use: Use, items: Sequence[Value], kind: pa.DataType) -> str:
    sql = use.target.array([use.cast(item, kind) for item in items])
    return sql if items else f"CAST({sql} AS {use.target.type(pa.list_(kind))})"


@named("map")
def _map(use: Use, *pairs: Value) -> str:
    keys, items = (
        _array_of(use, pairs[::2], use.kind.key_type),
        _array_of(use, pairs[1::2], use.kind.item_type),
    )
    return use.helper("map", keys, items)


def _struct(use: Use, items: Sequence[Value]) -> str:
    if not use.target.is_spark:
        return f"CAST(ROW({', '.join(item.sql for item in items)}) AS {use.target.type(use.kind)})"
    pairs = (f"{use.text(name)}, {item.sql}" for name, item in zip(use.kind.names, items, strict=True))
    return f"named_struct({', '.join(pairs)})"


@named("map_keys", "map_values")
def _map_part(use: Use, pairs: Value) -> str:
    return f"coalesce({use.name}({pairs.sql}), {_array(use)})"


@named("array_contains")
def _array_contains(use: Use, items: Value, item: Value) -> str:
    return use.helper("contains", items, item)


@named("sort_array")
def _sort_array(use: Use, items: Value) -> str:
    if pa.types.is_nested(items.type.value_type):
        raise use.target.unknown("sort_array() of nested values")
    return use.helper("sorted", items)


def item(target: Target, collection: Value, index: Value) -> Value:
    """`collection[index]`."""
    kind = collection.type
    if pa.types.is_map(kind):
        return Value(
            f"element_at({collection.sql}, {cast(target, index, kind.key_type).sql})", kind.item_type
        )
    return Value(target.helper("item", collection.sql, target.read("int", index).sql), kind.value_type)


def member(target: Target, value: Value, name: str) -> Value:
    """`value.name`: of an array of structs, that field of each."""
    if pa.types.is_list(value.type):
        each = member(target, Value("_struct", value.type.value_type), name)
        return Value(f"transform({value.sql}, _struct -> {each.sql})", pa.list_(each.type))
    field = next(field for field in value.type if field.name.lower() == name.lower())
    return Value(
        f"{value.sql if value.is_column else f'({value.sql})'}.{target.name(field.name)}", field.type
    )
