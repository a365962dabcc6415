"""The functions of text and bytes whose SQL depends on their arguments."""

import re
import zlib

import pyarrow as pa

from sqlkit.sql.hiveql import patterns
from sqlkit.sql.hiveql.casts import cast
from sqlkit.sql.hiveql.registry import constant, listed, named
from sqlkit.sql.hiveql.templates import helper, read_as, require
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BINARY,
    BOOLEAN,
    INT,
    STRING,
    Refusal,
    Value,
    null,
    number,
    text,
)

_COMMA, _COLON, _ONE = text(","), text(":"), number(1)
_AFTER_HOST = "^[^/]*//[^/?#]*"
_URL_PARTS = {
    "PROTOCOL": "^([^:]*)",
    "AUTHORITY": "//([^/?#]*)",
    "USERINFO": "^[^/]*//([^/?#@]*)@",
    "HOST": "//(?:[^/?#@]*@)?([^/?#:]*)",
    "PATH": f"{_AFTER_HOST}([^?#]*)",
    "FILE": f"{_AFTER_HOST}([^#]*)",
    "QUERY": r"^[^?#]*\?([^#]*)",
    "REF": "(?s)#(.*)",
}


@named("concat")
def _concat(first: Value, *more: Value) -> Value:
    if all(part.type == BINARY for part in (first, *more)):
        return Value(f"({' || '.join(part.sql for part in (first, *more))})", BINARY)
    parts = [require("printed", part, "concat()").sql for part in (first, *more)]
    return Value(f"({' || '.join(parts)})", STRING)


@named("concat_ws")
def _concat_ws(separator: Value, first: Value, *more: Value) -> Value:
    between = require("string", separator, "concat_ws()").sql
    parts = [
        helper("joined", part.sql, between)
        if part.type == pa.list_(STRING)
        else require("string", part, "concat_ws()").sql
        for part in (first, *more)
    ]
    return Value(f"concat_ws({between}, {', '.join(parts)})", STRING)


@named("sha2")
def _sha2(value: Value, bits: Value) -> Value:
    if bits.literal not in (0, 256):
        raise Refusal("the embedded engine has sha2() only for 256 bits")
    return Value(f"sha256({require('bytes', value, 'sha2()').sql})", STRING)


@named("crc32")
def _crc32(value: Value) -> Value:
    table = [zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)]
    data = read_as("bytes", value) or cast(require("text", value, "crc32()"), BINARY)
    return Value(helper("crc32", data.sql, f"{table}::BIGINT[]"), BIGINT)


@named("elt")
def _elt(place: Value, first: Value, *more: Value) -> Value:
    items = listed([require("printed", each, "elt()") for each in (first, *more)])
    return Value(helper("item", f"[{items}]", f"(CAST({cast(place, INT).sql} AS BIGINT) - 1)"), STRING)


@named("encode")
def _encode(value: Value, charset: Value) -> Value:
    _require_utf8(charset)
    return cast(require("string", value, "encode()"), BINARY)


@named("decode")
def _decode(value: Value, charset: Value) -> Value:
    _require_utf8(charset)
    return cast(require("binary", value, "decode()"), STRING)


def _require_utf8(charset: Value) -> None:
    if constant(charset, "the character set").upper() not in ("UTF-8", "UTF8"):
        raise Refusal("of the character sets, only UTF-8 has been compared with Hive")


def matches(value: Value, pattern: Value) -> Value:
    value = require("string", value, "RLIKE")
    if not isinstance(pattern.literal, str):
        return Value(helper("rlike", value.sql, require("string", pattern, "RLIKE").sql), BOOLEAN)
    found = patterns.regex(pattern.literal or "a^")
    return Value(f"regexp_matches({found.subject(value)}, {found.sql})", BOOLEAN)


@named("regexp_extract", constants_from=1)
def _regexp_extract(value: Value, pattern: Value, group: Value = _ONE) -> Value:
    found = patterns.regex(constant(pattern, "a regular expression"))
    if not isinstance(group.literal, int) or not 0 <= group.literal <= found.groups:
        raise Refusal(f"regexp_extract() needs a constant group from 0 to {found.groups} for this pattern")
    subject = found.subject(require("text", value, "regexp_extract()"))
    return Value(helper("extract", subject, found.sql, group.sql), STRING)


@named("regexp_replace", constants_from=1)
def _regexp_replace(value: Value, pattern: Value, new: Value) -> Value:
    value, pattern, new = (require("text", each, "regexp_replace()") for each in (value, pattern, new))
    java, found = str(pattern.literal), patterns.regex_of(pattern)
    anchored = java == "$" or (java.startswith("^") and "|" not in java)
    if found.matches_nothing and new.literal != "" and not anchored:
        raise Refusal(f"'{java}' can match empty text, where Hive's answer is not known: use + in place of *")
    if isinstance(new.literal, str):
        replacement = patterns.replacement(new.literal, found.groups)
    else:
        replacement = helper("plain_replacement", new.sql)
    return Value(f"regexp_replace({found.subject(value)}, {found.sql}, {replacement}, 'g')", STRING)


@named("split", constants_from=1)
def _split(value: Value, separator: Value) -> Value:
    value = require("printed", value, "split()")
    if separator.literal == "":
        return Value(helper("characters", value.sql), pa.list_(STRING))
    found = _separator(separator)
    sql = f"string_split_regex({found.subject(value)}, {found.sql})"
    if separator.literal is None:
        sql = f"CASE WHEN {separator.sql} IS NOT NULL THEN {sql} END"
    return Value(sql, pa.list_(STRING))


@named("str_to_map", constants_from=1)
def _str_to_map(value: Value, between: Value = _COMMA, within: Value = _COLON) -> Value:
    for each in (between, within):
        constant(each, "a separator of str_to_map()")
    inner = _separator(within)
    pairs = _split(Value(inner.subject(require("string", value, "str_to_map()")), STRING), between)
    sql = helper("text_to_map", f"coalesce({helper('without_empty_end', pairs.sql)}, [])", inner.sql)
    return Value(sql, pa.map_(STRING, STRING))


def _separator(value: Value) -> patterns.Regex:
    java, found = value.literal, patterns.regex_of(require("string", value, "a separator"))
    if isinstance(java, str) and (found.matches_nothing or re.search(r"(?<![\[\\])\^|\\[bB]", java)):
        raise Refusal(f"a separator is a regular expression, and '{java}' would match between characters")
    return found


@named("parse_url", constants_from=1)
def parse_url(url: Value, part: Value, key: Value | None = None) -> Value:
    name = constant(part, "the part of a URL")
    if name not in _URL_PARTS or (key and name != "QUERY"):
        return null(STRING)
    found = helper("url_part", require("string", url, "parse_url()").sql, text(_URL_PARTS[name]).sql)
    if key is None:
        return Value(found, STRING)
    pattern = patterns.regex(f"(&|^){constant(key, 'the key')}=([^&]*)")
    return Value(f"regexp_extract_all({found}, {pattern.sql}, 2)[1]", STRING)


_KEY = r"[\w:\s-]+"
_PATH = rf"\$(\.?\[(\d{{1,9}}|\*)\])?(\[\d{{1,9}}\]|\.{_KEY}(\[\*\](?!\[))?)*"


@named("get_json_object", constants_from=1)
def _get_json_object(value: Value, path: Value) -> Value:
    found = document(value, "get_json_object()")
    if not isinstance(path.literal, str):
        path = require("string", path, "get_json_object()")
        return Value(helper("json_text", helper("json_at", found, path.sql)), STRING)
    if not re.fullmatch(_PATH, path.literal, re.ASCII):
        raise Refusal(
            "a JSON path is like $.a.b[0].c, with keys of ASCII letters, digits, spaces, _, - and :. "
            f"Hive would not read '{path.literal}' as it is written; json_tuple() takes any key"
        )
    for place, (name, index) in enumerate(re.findall(rf"\.({_KEY})|\[(.+?)\]", path.literal)):
        if name:
            found = helper("json_members" if place else "json_member", found, text(name).sql)
        elif index == "*":
            found = helper("json_all", found)
        else:
            found = helper("json_item", found, f"'$[{int(index)}]'")
    return Value(helper("json_text", found), STRING)


def document(value: Value, user: str) -> str:
    return helper("json", require("string", value, user).sql)
