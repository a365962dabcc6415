"""get_json_object() and the members that json_tuple() picks."""

import re

from sqlkit.sql.hiveql.registry import named
from sqlkit.sql.hiveql.templates import helper, require
from sqlkit.sql.hiveql.values import (
    STRING,
    Refusal,
    Value,
    text,
)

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
