"""The functions whose SQL or whose type depends on their arguments. The others are in functions.sql."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import reduce

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hashing import hive_hash
from sqlkit.sql.hiveql import operators, patterns, times
from sqlkit.sql.hiveql.casts import cast, compared_type, digits, unified
from sqlkit.sql.hiveql.templates import call, helper, read_as, require, templates
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BINARY,
    BOOLEAN,
    DOUBLE,
    INT,
    STRING,
    UNSURE,
    VOID,
    Refusal,
    Value,
    family,
    in_duckdb,
    in_hive,
    is_number,
    null,
    number,
    text,
)
from sqlkit.sql.types import hive_type, parse_type

Function = Callable[..., Value]
FUNCTIONS: dict[str, Function] = {}
_COMMA, _COLON, _ONE, _ZERO, _USUAL = text(","), text(":"), number(1), number(0), text(times.USUAL_PATTERN)
_AFTER_HOST = "^[^/]*//[^/?#]*"
_URL_PARTS = {
    "PROTOCOL": "^([^:]*)",
    "AUTHORITY": "//([^/?#]*)",
    "USERINFO": "^[^/]*//([^/?#@]*)@",
    "HOST": "//(?:[^/?#@]*@)?([^/?#:]*)",
    "PATH": f"{_AFTER_HOST}([^?#]*)",
    "FILE": f"{_AFTER_HOST}([^#]*)",
    "QUERY": r"^[^?#]*\?([^#]*)",
    "REF": "#(.*)",
}


def scalar_names() -> set[str]:
    return {*FUNCTIONS, *templates("functions")}


def murmur_hash(values: Sequence[Value]) -> Value:
    """For the samples of tables with bucketing_version 2. Hive 2.3 has no such function."""
    return _hash(2, *values)


def apply(name: str, arguments: Sequence[Value]) -> Value:
    if name in FUNCTIONS:
        return checked(name, FUNCTIONS[name], *arguments)
    return call("functions", name, arguments)


def checked(name: str, function: Callable, *arguments: object) -> Value:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise Refusal(f"{name}() has too many or too few arguments") from None
    return function(*arguments)


def constant(value: Value, what: str) -> str:
    if not isinstance(value.literal, str):
        raise Refusal(f"{what} must be a constant string here")
    return value.literal


def listed(values: Sequence[Value]) -> str:
    return ", ".join(value.sql for value in values)


def _named(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


FUNCTIONS["mod"] = lambda a, b: operators.arithmetic("%", a, b)
FUNCTIONS["pmod"] = lambda a, b: operators.arithmetic("pmod", a, b)
FUNCTIONS["negative"] = operators.negative
FUNCTIONS["floor"] = lambda x: _whole("floor", x)
FUNCTIONS["ceil"] = FUNCTIONS["ceiling"] = lambda x: _whole("ceil", x)
FUNCTIONS["greatest"] = lambda a, b, *more: _extreme("max", [a, b, *more])
FUNCTIONS["least"] = lambda a, b, *more: _extreme("min", [a, b, *more])
FUNCTIONS["hash"] = lambda *values: _hash(1, *values)
FUNCTIONS["nvl"] = lambda a, b: _coalesce(a, b)
FUNCTIONS["map_keys"] = lambda pairs: _map_part("keys", pairs)
FUNCTIONS["map_values"] = lambda pairs: _map_part("values", pairs)
FUNCTIONS["struct"] = lambda *items: _struct({f"col{n}": item for n, item in enumerate(items, 1)})
FUNCTIONS["from_utc_timestamp"] = lambda time, zone: _between_zones(time, text("UTC"), zone)
FUNCTIONS["to_utc_timestamp"] = lambda time, zone: _between_zones(time, zone, text("UTC"))


@_named("if")
def _if(condition: Value, then: Value, otherwise: Value) -> Value:
    then, otherwise = unified([then, otherwise], "if()")
    sql = f"CASE WHEN {require('boolean', condition, 'if()').sql} THEN {then.sql} ELSE {otherwise.sql} END"
    return Value(sql, then.type, declared=then.declared)


@_named("coalesce")
def _coalesce(first: Value, *more: Value) -> Value:
    values = unified([first, *more], "coalesce() or nvl()")
    return Value(f"coalesce({listed(values)})", values[0].type, declared=values[0].declared)


@_named("nullif")
def _nullif(value: Value, other: Value) -> Value:
    if other.type not in (value.type, VOID) and not (is_number(value.type) and is_number(other.type)):
        raise Refusal(f"nullif() cannot mix {in_hive(value.type)} and {in_hive(other.type)}")
    same = operators.comparison("=", value, other)
    return Value(f"CASE WHEN {same.sql} THEN NULL ELSE {value.sql} END", value.type, declared=value.declared)


def _extreme(which: str, values: list[Value]) -> Value:
    kind = reduce(compared_type, (value.type for value in values))
    items = f"[{listed([cast(value, kind) for value in values])}]"
    return Value(f"list_{which}({helper('unless_null_among', items)})", kind)


def _whole(direction: str, value: Value) -> Value:
    if pa.types.is_decimal(value.type):
        kind = pa.decimal128(min(digits(value.type)[0] + 1, 38), 0)
        return Value(f"CAST({direction}({value.sql}) AS {in_duckdb(kind)})", kind)
    return cast(Value(f"{direction}({require('number', value, f'{direction}()').sql})", DOUBLE), BIGINT)


@_named("round")
def _round(value: Value, given: Value = _ZERO) -> Value:
    places = given.literal
    if not isinstance(places, int) or abs(places) > 18:
        raise Refusal("round() takes a constant number of places here, from -18 to 18")
    if pa.types.is_integer(value.type):
        sql = f"CAST(round(CAST({value.sql} AS DECIMAL(38, 0)), {places}) AS BIGINT)"
        return value if places >= 0 else cast(Value(sql, BIGINT), value.type)
    if pa.types.is_decimal(value.type):
        whole, scale = digits(value.type)
        kind = pa.decimal128(min(whole + (places < scale) + max(places, 0), 38), max(places, 0))
        return Value(
            f"TRY_CAST(round({cast(value, pa.decimal128(38, scale)).sql}, {places}) AS {in_duckdb(kind)})",
            kind,
        )
    exact = f"DECIMAL(38, {places if places >= 0 else 18})"
    sql = helper(
        "round_double", require("number", value, "round()").sql, f"'{places}'::INT", f"NULL::{exact}"
    )
    return cast(Value(sql, DOUBLE), value.type if is_number(value.type) else DOUBLE)


@_named("concat")
def _concat(first: Value, *more: Value) -> Value:
    parts = [require("printed", part, "concat()").sql for part in (first, *more)]
    return Value(f"({' || '.join(parts)})", STRING)


@_named("concat_ws")
def _concat_ws(separator: Value, first: Value, *more: Value) -> Value:
    between = require("string", separator, "concat_ws()").sql
    parts = [
        helper("joined", part.sql, between)
        if part.type == pa.list_(STRING)
        else require("string", part, "concat_ws()").sql
        for part in (first, *more)
    ]
    return Value(f"concat_ws({between}, {', '.join(parts)})", STRING)


@_named("sha2")
def _sha2(value: Value, bits: Value) -> Value:
    if bits.literal not in (0, 256):
        raise Refusal("sha2() has been compared with Hive only for 256 bits")
    return Value(f"sha256({require('bytes', value, 'sha2()').sql})", STRING)


def _hash(version: int, *values: Value) -> Value:
    if not values or any(value.declared == UNSURE for value in values):
        raise Refusal("hash() needs values of known types: cast what comes of a char or a varchar to string")
    typed = [null(INT) if value.type == VOID else value for value in values]
    kinds = [parse_type(value.declared) if value.declared else hive_type(value.type) for value in typed]
    try:
        hashed = hive_hash(
            [(exp.Var(this=v.sql), k) for v, k in zip(typed, kinds, strict=True)], "duckdb", version
        )
    except InputError as error:
        raise Refusal(str(error).rstrip(".")) from None
    return Value(hashed.sql("duckdb"), INT)


@_named("encode")
def _encode(value: Value, charset: Value) -> Value:
    _require_utf8(charset)
    return cast(require("string", value, "encode()"), BINARY)


@_named("decode")
def _decode(value: Value, charset: Value) -> Value:
    _require_utf8(charset)
    return cast(require("binary", value, "decode()"), STRING)


def _require_utf8(charset: Value) -> None:
    if constant(charset, "the character set").upper() not in ("UTF-8", "UTF8"):
        raise Refusal("of the character sets, only UTF-8 has been compared with Hive")


@_named("format_number")
def _format_number(value: Value, places: Value) -> Value:
    if not (is_number(value.type) and isinstance(places.literal, int) and 0 <= places.literal <= 9):
        raise Refusal("format_number() takes a number, and a constant from 0 to 9 here")
    sql = helper("format_number", cast(value, DOUBLE).sql, text(f"{{:,.{places.literal}f}}").sql, places.sql)
    return Value(sql, STRING)


def matches(value: Value, pattern: Value) -> Value:
    java = constant(pattern, "a regular expression")
    found = patterns.regex(java or "a^")
    return Value(f"regexp_matches({found.subject(require('string', value, 'RLIKE'))}, {found.sql})", BOOLEAN)


@_named("regexp_extract")
def _regexp_extract(value: Value, pattern: Value, group: Value = _ONE) -> Value:
    found = patterns.regex(constant(pattern, "a regular expression"))
    if not isinstance(group.literal, int) or not 0 <= group.literal <= found.groups:
        raise Refusal(f"regexp_extract() needs a constant group from 0 to {found.groups} for this pattern")
    subject = found.subject(require("text", value, "regexp_extract()"))
    return Value(helper("extract", subject, found.sql, group.sql), STRING)


@_named("regexp_replace")
def _regexp_replace(value: Value, pattern: Value, new: Value) -> Value:
    java, spelt = constant(pattern, "a regular expression"), constant(new, "the replacement")
    found = patterns.regex(java)
    if found.matches_nothing and spelt and (not java.startswith("^") or "|" in java) and java != "$":
        raise Refusal(f"'{java}' can match empty text, where Hive's answer is not known: use + in place of *")
    subject = found.subject(require("text", value, "regexp_replace()"))
    sql = f"regexp_replace({subject}, {found.sql}, {patterns.replacement(spelt, found.groups)}, 'g')"
    return Value(sql, STRING)


@_named("split")
def _split(value: Value, separator: Value) -> Value:
    value = require("printed", value, "split()")
    if separator.literal == "":
        return Value(helper("characters", value.sql), pa.list_(STRING))
    found = _separator(separator)
    return Value(f"string_split_regex({found.subject(value)}, {found.sql})", pa.list_(STRING))


@_named("str_to_map")
def _str_to_map(value: Value, between: Value = _COMMA, within: Value = _COLON) -> Value:
    inner = _separator(within)
    pairs = _split(Value(inner.subject(require("string", value, "str_to_map()")), STRING), between)
    sql = helper("text_to_map", f"coalesce({helper('without_empty_end', pairs.sql)}, [])", inner.sql)
    return Value(sql, pa.map_(STRING, STRING))


def _separator(value: Value) -> patterns.Regex:
    java = constant(value, "a separator")
    found = patterns.regex(java)
    if found.matches_nothing or re.search(r"(?<![\[\\])\^|\\[bB]", java):
        raise Refusal(f"a separator is a regular expression, and '{java}' would match between characters")
    return found


@_named("parse_url")
def _parse_url(url: Value, part: Value, key: Value | None = None) -> Value:
    name = constant(part, "the part of a URL")
    if name not in _URL_PARTS or (key and name != "QUERY"):
        return null(STRING)
    found = helper("url_part", require("string", url, "parse_url()").sql, text(_URL_PARTS[name]).sql)
    if key is None:
        return Value(found, STRING)
    pattern = patterns.regex(f"(&|^){constant(key, 'the key')}=([^&]*)")
    return Value(f"regexp_extract_all({found}, {pattern.sql}, 2)[1]", STRING)


@_named("get_json_object")
def _get_json_object(value: Value, path: Value) -> Value:
    spelt = constant(path, "a JSON path")
    if not re.fullmatch(r"\$(\.?\[(\d{1,9}|\*)\])?(\[\d{1,9}\]|\.[\w:-]+(\[\*\](?!\[))?)*", spelt, re.ASCII):
        raise Refusal(
            f"of JSON paths, only those like $.a.b[0].c have been compared with Hive, not '{spelt}'"
        )
    found = json_document(value, "get_json_object()")
    for place, (name, index) in enumerate(re.findall(r"\.([\w:-]+)|\[(.+?)\]", spelt)):
        if name:
            step = "json_members" if place else "json_member"
            found = helper(step, found, text(name).sql, text(f"/{name}").sql)
        else:
            found = (
                helper("json_all", found)
                if index == "*"
                else helper("json_item", found, f"'$[{int(index)}]'")
            )
    return Value(helper("json_text", found), STRING)


def json_document(value: Value, user: str) -> str:
    return helper("json", require("string", value, user).sql)


@_named("date_format")
def _date_format(time: Value, pattern: Value) -> Value:
    return times.formatted(require("moment", time, "date_format()").sql, constant(pattern, "a date pattern"))


@_named("from_unixtime")
def _from_unixtime(seconds: Value, pattern: Value = _USUAL) -> Value:
    time = f"epoch_ms({cast(require('bigint', seconds, 'from_unixtime()'), BIGINT).sql} * 1000)"
    return times.formatted(time, constant(pattern, "a date pattern"))


@_named("unix_timestamp", "to_unix_timestamp")
def _unix_timestamp(time: Value | None = None, pattern: Value = _USUAL) -> Value:
    time = time or apply("current_timestamp", [])
    if given := read_as("string", time):
        return times.parsed(given, constant(pattern, "a date pattern"))
    return cast(require("moment", time, "unix_timestamp()"), BIGINT)


def _between_zones(time: Value, source: Value, target: Value) -> Value:
    zones = []
    for zone in (constant(each, "a time zone") for each in (source, target)):
        if offset := re.fullmatch(r"GMT([+-])0?(\d|1[0-2])(:00)?", zone):
            # The tz database counts these hours westwards.
            zone = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{offset[2]}"
        elif not re.fullmatch(r"UTC|GMT|PRC|[A-Z][a-z]+(/[A-Z][a-z]+(_[A-Z][a-z]+)*)+", zone):
            raise Refusal(f"name the time zone as in 'Asia/Shanghai' or 'GMT+8', not '{zone}'")
        zones.append(text(zone).sql)
    moment = cast(time, pa.timestamp("us"))
    return Value(helper("between_zones", moment.sql, *zones), moment.type)


@_named("array")
def _array(*items: Value) -> Value:
    same = _members(items, "array()")
    kind = pa.list_(same[0].type if same else STRING)
    return Value(f"[{listed(same)}]" if same else f"[]::{in_duckdb(kind)}", kind)


@_named("map")
def _map(*pairs: Value) -> Value:
    if len(pairs) % 2 or any(pa.types.is_nested(key.type) for key in pairs[::2]):
        raise Refusal("map() takes pairs of a plain key and a value")
    keys, items = _array(*pairs[::2]), _array(*pairs[1::2])
    return Value(helper("map", keys.sql, items.sql), pa.map_(keys.type.value_type, items.type.value_type))


def _members(items: Sequence[Value], user: str) -> list[Value]:
    return [null(STRING) if item.type == VOID else item for item in unified(items, user)]


@_named("named_struct")
def _named_struct(*pairs: Value) -> Value:
    names = [constant(name, "a field's name").lower() for name in pairs[::2]]
    if len(pairs) != 2 * len(set(names)):
        raise Refusal("named_struct() takes pairs of a name and a value, each name once")
    return _struct(dict(zip(names, pairs[1::2], strict=True)))


def _struct(fields: dict[str, Value]) -> Value:
    if not fields:
        raise Refusal("a struct needs a field")
    sql = ", ".join(f"{text(name).sql}: {value.sql}" for name, value in fields.items())
    return Value(f"{{{sql}}}", pa.struct((name, value.type) for name, value in fields.items()))


def _map_part(part: str, pairs: Value) -> Value:
    kind = _collection("map", pairs, f"map_{part}()")
    items = pa.list_(kind.key_type if part == "keys" else kind.item_type)
    return Value(f"coalesce(map_{part}({pairs.sql}), [])", items)


@_named("array_contains")
def _array_contains(items: Value, item: Value) -> Value:
    kind = _collection("array", items, "array_contains()").value_type
    if item.type != kind:
        raise Refusal(f"array_contains() needs {in_hive(kind)} for this array, not {in_hive(item.type)}")
    return Value(helper("contains", items.sql, item.sql), BOOLEAN)


@_named("sort_array")
def _sort_array(items: Value) -> Value:
    if pa.types.is_nested(_collection("array", items, "sort_array()").value_type):
        raise Refusal("sort_array() has been compared with Hive only for plain values")
    return Value(f"list_sort({items.sql}, 'ASC', 'NULLS FIRST')", items.type)


def _collection(kind: str, value: Value, user: str) -> pa.DataType:
    if family(value.type) != kind:
        raise Refusal(f"{user} takes {'an' if kind == 'array' else 'a'} {kind}, not {in_hive(value.type)}")
    return value.type


def item(collection: Value, index: Value) -> Value:
    """`collection[index]`."""
    if not pa.types.is_map(collection.type):
        kind = _collection("array", collection, "[ ]").value_type
        return Value(helper("item", collection.sql, require("int", index, "[ ]").sql), kind)
    keys = collection.type.key_type
    if unified([index, null(keys)], "[ ]")[0].type != keys:
        raise Refusal(f"this map's keys are {in_hive(keys)}, not {in_hive(index.type)}")
    return Value(f"map_extract_value({collection.sql}, {cast(index, keys).sql})", collection.type.item_type)


def member(value: Value, name: str) -> Value:
    """`value.name`: of an array of structs, that field of each."""
    if pa.types.is_list(value.type):
        each = member(Value("_struct", value.type.value_type), name)
        return Value(f"list_transform({value.sql}, lambda _struct: {each.sql})", pa.list_(each.type))
    fields = {field.name.lower(): field for field in _collection("struct", value, f".{name}")}
    if not (field := fields.get(name.lower())):
        raise Refusal(f"this struct has no field {name}; it has {', '.join(fields)}")
    return Value(f"struct_extract({value.sql}, {text(field.name).sql})", field.type)
