"""Translate the functions of text, bytes and JSON whose SQL depends on their arguments."""

import re
import zlib

import pyarrow as pa

from sqlkit.sql.hiveql import patterns
from sqlkit.sql.hiveql.casts import cast
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.registry import join_sql, register, string_constant
from sqlkit.sql.hiveql.templates import coerce, helper, try_coerce
from sqlkit.sql.hiveql.values import BIGINT, BINARY, BOOLEAN, INT, STRING, Value, null, number, text

_COMMA, _COLON, _ONE = text(","), text(":"), number(1)
_JSON_KEY = r"[\w:\s-]+"
_JSON_PATH = rf"\$(\.?\[(\d{{1,9}}|\*)\])?(\[\d{{1,9}}\]|\.{_JSON_KEY}(\[\*\](?!\[))?)*"
_AFTER_HOST = "^[^/]*//[^/?#]*"
URL_PARTS = {
    "PROTOCOL": "^([^:]*)",
    "AUTHORITY": "//([^/?#]*)",
    "USERINFO": "^[^/]*//([^/?#@]*)@",
    "HOST": "//(?:[^/?#@]*@)?([^/?#:]*)",
    "PATH": f"{_AFTER_HOST}([^?#]*)",
    "FILE": f"{_AFTER_HOST}([^#]*)",
    "QUERY": r"^[^?#]*\?([^#]*)",
    "REF": "(?s)#(.*)",
}


@register("concat")
def _concat(first: Value, *more: Value) -> Value:
    if all(part.type == BINARY for part in (first, *more)):
        return Value(f"({' || '.join(part.sql for part in (first, *more))})", BINARY)
    parts = [coerce("printed", part, "concat()").sql for part in (first, *more)]
    return Value(f"({' || '.join(parts)})", STRING)


@register("concat_ws")
def _concat_ws(separator: Value, first: Value, *more: Value) -> Value:
    between = coerce("string", separator, "concat_ws()").sql
    parts = [
        helper("joined", part.sql, between)
        if part.type == pa.list_(STRING)
        else coerce("string", part, "concat_ws()").sql
        for part in (first, *more)
    ]
    return Value(f"concat_ws({between}, {', '.join(parts)})", STRING)


@register("sha2")
def _sha2(value: Value, bits: Value) -> Value:
    if bits.literal not in (0, 256):
        raise Refusal("the embedded engine has sha2() only for 256 bits")
    return Value(f"sha256({coerce('bytes', value, 'sha2()').sql})", STRING)


@register("crc32")
def _crc32(value: Value) -> Value:
    table = [zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)]
    data = try_coerce("bytes", value) or cast(coerce("text", value, "crc32()"), BINARY)
    return Value(helper("crc32", data.sql, f"{table}::BIGINT[]"), BIGINT)


@register("elt")
def _elt(place: Value, first: Value, *more: Value) -> Value:
    items = join_sql([coerce("printed", each, "elt()") for each in (first, *more)])
    return Value(helper("item", f"[{items}]", f"(CAST({cast(place, INT).sql} AS BIGINT) - 1)"), STRING)


@register("encode")
def _encode(value: Value, charset: Value) -> Value:
    _require_utf8(charset)
    return cast(coerce("string", value, "encode()"), BINARY)


@register("decode")
def _decode(value: Value, charset: Value) -> Value:
    _require_utf8(charset)
    return cast(coerce("binary", value, "decode()"), STRING)


def _require_utf8(charset: Value) -> None:
    if string_constant(charset, "the character set").upper() not in ("UTF-8", "UTF8"):
        raise DialectRefusal("of the character sets, only UTF-8 has been compared with Hive")


def matches(value: Value, pattern: Value) -> Value:
    value = coerce("string", value, "RLIKE")
    if not isinstance(pattern.literal, str):
        return Value(helper("rlike", value.sql, coerce("string", pattern, "RLIKE").sql), BOOLEAN)
    regex = patterns.regex(pattern.literal or "a^")
    return Value(f"regexp_matches({regex.subject(value)}, {regex.sql})", BOOLEAN)


@register("regexp_extract", constants_from=1)
def _regexp_extract(value: Value, pattern: Value, group: Value = _ONE) -> Value:
    regex = patterns.regex(string_constant(pattern, "a regular expression"))
    if not isinstance(group.literal, int) or not 0 <= group.literal <= regex.groups:
        raise Refusal(f"regexp_extract() needs a constant group from 0 to {regex.groups} for this pattern")
    subject = regex.subject(coerce("text", value, "regexp_extract()"))
    return Value(helper("extract", subject, regex.sql, group.sql), STRING)


@register("regexp_replace", constants_from=1)
def _regexp_replace(value: Value, pattern: Value, new: Value) -> Value:
    value, pattern, new = (coerce("text", each, "regexp_replace()") for each in (value, pattern, new))
    java, regex = str(pattern.literal), patterns.regex_of(pattern)
    anchored = java == "$" or (java.startswith("^") and "|" not in java)
    if regex.can_be_empty and new.literal != "" and not anchored:
        raise DialectRefusal(
            f"'{java}' can match empty text, where Hive's answer is not known: use + in place of *"
        )
    if isinstance(new.literal, str):
        replacement = patterns.replacement(new.literal, regex.groups)
    else:
        replacement = helper("plain_replacement", new.sql)
    return Value(f"regexp_replace({regex.subject(value)}, {regex.sql}, {replacement}, 'g')", STRING)


@register("split", constants_from=1)
def _split(value: Value, separator: Value) -> Value:
    value = coerce("printed", value, "split()")
    if separator.literal == "":
        return Value(helper("characters", value.sql), pa.list_(STRING))
    regex = _separator(separator)
    sql = f"string_split_regex({regex.subject(value)}, {regex.sql})"
    if separator.literal is None:
        sql = f"CASE WHEN {separator.sql} IS NOT NULL THEN {sql} END"
    return Value(sql, pa.list_(STRING))


@register("str_to_map", constants_from=1)
def _str_to_map(value: Value, between: Value = _COMMA, within: Value = _COLON) -> Value:
    for each in (between, within):
        string_constant(each, "a separator of str_to_map()")
    inner = _separator(within)
    pairs = _split(Value(inner.subject(coerce("string", value, "str_to_map()")), STRING), between)
    sql = helper("text_to_map", f"coalesce({helper('without_empty_end', pairs.sql)}, [])", inner.sql)
    return Value(sql, pa.map_(STRING, STRING))


def _separator(value: Value) -> patterns.Regex:
    java, regex = value.literal, patterns.regex_of(coerce("string", value, "a separator"))
    if isinstance(java, str) and (regex.can_be_empty or re.search(r"(?<![\[\\])\^|\\[bB]", java)):
        raise Refusal(f"a separator is a regular expression, and '{java}' would match between characters")
    return regex


@register("parse_url", constants_from=1)
def parse_url(url: Value, part: Value, key: Value | None = None) -> Value:
    name = string_constant(part, "the part of a URL")
    if name not in URL_PARTS or (key and name != "QUERY"):
        return null(STRING)
    sql = helper("url_part", coerce("string", url, "parse_url()").sql, text(URL_PARTS[name]).sql)
    if key is None:
        return Value(sql, STRING)
    pattern = patterns.regex(f"(&|^){string_constant(key, 'the key')}=([^&]*)")
    return Value(f"regexp_extract_all({sql}, {pattern.sql}, 2)[1]", STRING)


@register("get_json_object", constants_from=1)
def _get_json_object(value: Value, path: Value) -> Value:
    sql = parse_json(value, "get_json_object()")
    if not isinstance(path.literal, str):
        path = coerce("string", path, "get_json_object()")
        return Value(helper("json_text", helper("json_at", sql, path.sql)), STRING)
    if not re.fullmatch(_JSON_PATH, path.literal, re.ASCII):
        raise DialectRefusal(
            "a JSON path is like $.a.b[0].c, with keys of ASCII letters, digits, spaces, _, - and :. "
            f"Hive would not read '{path.literal}' as it is written; json_tuple() takes any key"
        )
    for place, (name, index) in enumerate(re.findall(rf"\.({_JSON_KEY})|\[(.+?)\]", path.literal)):
        if name:
            sql = helper("json_members" if place else "json_member", sql, text(name).sql)
        elif index == "*":
            sql = helper("json_all", sql)
        else:
            sql = helper("json_item", sql, f"'$[{int(index)}]'")
    return Value(helper("json_text", sql), STRING)


def parse_json(value: Value, context: str) -> str:
    return helper("json", coerce("string", value, context).sql)
