"""Read and fill the templates of the `.sql` files beside this module.

A template starts with `-- name: NAMES (PARAMETERS) RESULT`, and goes on in DuckDB's SQL. There `{x}` is a
parameter, and `@helper(a, b)` another template. A parameter's type is one of Hive's, or a reading such as
`text`, which the templates named `as_text` define. A helper has no types. Outside of UTC, the helpers of
zones.sql take the place of those with the same names.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqlkit.sql.hiveql.values import (
    PLAIN_TYPES,
    STRING,
    VOID,
    Refusal,
    Value,
    family,
    in_hive,
    text,
    typed_null,
)
from sqlkit.sql.periods import standard_offset

_HEADER = re.compile(r"^-- name: ([\w, ]+) \((.*)\) ?(\S*)\n", re.MULTILINE)
_PIECE = re.compile(r"'[^']*'|@\w+\(|\{[a-z_]+\}|[\w ]+|.")
# A column, a lambda's variable, a literal or a type, which costs nothing to repeat.
_SIMPLE = re.compile(r"""([\w.]|"[^"]*"|'[^']*')+(::\w+(\(\d+, \d+\))?)?|DECIMAL\(\d+, \d+\)""")
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_ZONE = ContextVar("zone", default="UTC")
_ACCEPTS = {"int": _INTEGERS[:3], "bigint": _INTEGERS, "timestamp": ("timestamp", "timestamp_ns")}


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[list["str | Call"]]


@dataclass(frozen=True)
class Template:
    name: str
    parameters: dict[str, str]
    result: str
    text: str

    def fill(self, *arguments: object, over: str = "", distinct: bool = False) -> str:
        """An argument that is needed twice is worked out once, or nested calls would double the SQL."""
        given = {name: str(sql) for name, sql in zip(self.parameters, arguments, strict=True)}
        body, uses = parsed_template(self.text)
        costly = [name for name, sql in given.items() if not _SIMPLE.fullmatch(sql)]
        if uses["over"] or not any(uses[name] > 1 or "lambda" in self.text for name in costly):
            return _filled(body, {**given, "over": over, "distinct": "DISTINCT " * distinct})
        variables = {name: f"_{self.name}_{name}" for name in costly}
        function = f"lambda {', '.join(variables.values())}: {_filled(body, given | variables)}"
        return f"invoke({function}, {', '.join(given[name] for name in costly)})"


@cache
def templates(file: str) -> dict[str, list[Template]]:
    _, *parts = _HEADER.split((Path(__file__).parent / f"{file}.sql").read_text(encoding="utf-8"))
    found = defaultdict(list)
    for names, declared, result, body in zip(*[iter(parts)] * 4, strict=True):
        parameters = dict(each.partition(" ")[::2] for each in declared.split(", ") if each)
        sql = " ".join(line.strip() for line in body.splitlines() if line and not line.startswith("--"))
        for name in names.split(", "):
            found[name].append(Template(name, parameters, result, sql))
    return dict(found)


@contextmanager
def in_zone(name: str) -> Iterator[None]:
    """Translate for a Hive server in that time zone. It is no parameter, since any cast may need it."""
    token = _ZONE.set(name)
    try:
        yield
    finally:
        _ZONE.reset(token)


def zone() -> str:
    return _ZONE.get()


def helper(name: str, *arguments: object) -> str:
    if name in templates("zones") and zone() != "UTC":
        (template,) = templates("zones")[name]
        return template.fill(*arguments, text(zone()).sql, f"'{standard_offset(zone())}'::INT")
    (template,) = templates("helpers")[name]
    return template.fill(*arguments)


def call(file: str, name: str, arguments: Sequence[Value], over: str = "", distinct: bool = False) -> Value:
    """The first of a function's templates that takes these arguments."""
    forms = templates(file)[name]
    for form in (form for form in forms if len(form.parameters) == len(arguments)):
        taken = [
            read_as(kind, value) for kind, value in zip(form.parameters.values(), arguments, strict=True)
        ]
        if len(ready := [value for value in taken if value]) == len(taken):
            sql = form.fill(*(value.sql for value in ready), over=over, distinct=distinct)
            if form.result == "same":
                return Value(sql, ready[0].type, declared=ready[0].declared)
            return Value(sql, PLAIN_TYPES[form.result])
    takes = " or ".join(dict.fromkeys(f"({', '.join(form.parameters.values())})" for form in forms))
    raise Refusal(f"{name}() takes {takes}, not ({', '.join(in_hive(value.type) for value in arguments)})")


def read_as(kind: str, value: Value) -> Value | None:
    """`value` for a parameter of that type, or None if Hive would not convert it."""
    if readings := templates("casts").get(f"as_{kind}"):
        for form in readings:
            if taken := read_as(form.parameters["x"], value):
                return taken if form.text == "{x}" else Value(form.fill(taken.sql), PLAIN_TYPES[form.result])
        return None
    if value.type == VOID and kind in (*PLAIN_TYPES, "any"):
        return typed_null(value, PLAIN_TYPES.get(kind, STRING))
    return value if kind == "any" or family(value.type) in _ACCEPTS.get(kind, (kind,)) else None


def require(kind: str, value: Value, user: str) -> Value:
    if taken := read_as(kind, value):
        return taken
    raise Refusal(f"{user} takes {kind} here, not {in_hive(value.type)}")


@cache
def parsed_template(sql: str) -> tuple[list[str | Call], Counter[str]]:
    pieces = _PIECE.findall(sql)
    (body,) = _arguments(iter(pieces))
    return body, Counter(piece[1:-1] for piece in pieces if piece[0] == "{")


def _arguments(pieces: Iterator[str]) -> list[list[str | Call]]:
    """Up to the bracket that closes a helper's call."""
    found: list[list[str | Call]] = [[]]
    depth = 0
    for piece in pieces:
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if depth < 0:
            break
        if piece == "," and not depth:
            found.append([])
        else:
            found[-1].append(Call(piece[1:-1], _arguments(pieces)) if piece[0] == "@" else piece)
    return found


def _filled(body: list[str | Call], given: dict[str, str]) -> str:
    return "".join(
        helper(piece.name, *(_filled(argument, given).strip() for argument in piece.arguments))
        if isinstance(piece, Call)
        else given[piece[1:-1]]
        if piece[0] == "{" and piece[-1] == "}"
        else piece
        for piece in body
    )
