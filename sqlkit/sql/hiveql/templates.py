"""Load and fill the SQL templates in the `.sql` files beside this module.

A template is a line `-- name: NAMES (PARAMETERS) RESULT`, followed by the engine's SQL. In that SQL, `{x}`
is a parameter and `@helper(a, b)` calls another template. A name may have several templates, as overloads.

A parameter's type is one of Hive's, or a coercion such as `text`, which the templates named `as_text`
define. A helper has no types. Outside UTC, the helpers in zones.sql replace those with the same names.

The names of templates and parameters become lambda variables, so renaming one changes the generated SQL.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqlkit.sql.hiveql.refusals import Refusal
from sqlkit.sql.hiveql.values import PRIMITIVE_TYPES, STRING, VOID, Value, family, hive_name, text, typed_null
from sqlkit.sql.periods import standard_offset

_HEADER = re.compile(r"^-- name: ([\w, ]+) \((.*)\) ?(\S*)\n", re.MULTILINE)
_PIECE = re.compile(r"'[^']*'|@\w+\(|\{[a-z_]+\}|[\w ]+|.")
# A column, a lambda's variable, a literal or a type, which costs nothing to repeat.
_SIMPLE = re.compile(r"""([\w.]|"[^"]*"|'[^']*')+(::\w+(\(\d+, \d+\))?)?|DECIMAL\(\d+, \d+\)""")
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_ZONE = ContextVar("zone", default="UTC")
ACCEPTED_INTEGERS = {"int": _INTEGERS[:3], "bigint": _INTEGERS}
_ACCEPTED_TYPES = ACCEPTED_INTEGERS | {"timestamp": ("timestamp", "timestamp_ns")}


@dataclass(frozen=True)
class HelperCall:
    name: str
    arguments: list[list["str | HelperCall"]]


@dataclass(frozen=True)
class Template:
    name: str
    parameters: dict[str, str]
    result: str
    text: str

    def fill(self, *arguments: object, over: str = "", distinct: bool = False) -> str:
        """Return the SQL. A repeated argument is evaluated once, or nesting would double the SQL."""
        values = {name: str(sql) for name, sql in zip(self.parameters, arguments, strict=True)}
        body, uses = parse_template(self.text)
        costly = [name for name, sql in values.items() if not _SIMPLE.fullmatch(sql)]
        if uses["over"] or not any(uses[name] > 1 or "lambda" in self.text for name in costly):
            return expand(body, {**values, "over": over, "distinct": "DISTINCT " * distinct})
        variables = {name: f"_{self.name}_{name}" for name in costly}
        function = f"lambda {', '.join(variables.values())}: {expand(body, values | variables)}"
        return f"invoke({function}, {', '.join(values[name] for name in costly)})"


@cache
def load_templates(file: str) -> dict[str, list[Template]]:
    """Return the templates of a file, by name."""
    _, *parts = _HEADER.split((Path(__file__).parent / f"{file}.sql").read_text(encoding="utf-8"))
    overloads = defaultdict(list)
    for names, declared, result, body in zip(*[iter(parts)] * 4, strict=True):
        parameters = dict(parameter.partition(" ")[::2] for parameter in declared.split(", ") if parameter)
        sql = " ".join(line.strip() for line in body.splitlines() if line and not line.startswith("--"))
        for name in names.split(", "):
            overloads[name].append(Template(name, parameters, result, sql))
    return dict(overloads)


@contextmanager
def in_zone(name: str) -> Iterator[None]:
    """Translate for a Hive server in this time zone. It is a context, because any cast may need the zone."""
    token = _ZONE.set(name)
    try:
        yield
    finally:
        _ZONE.reset(token)


def current_zone() -> str:
    return _ZONE.get()


def helper(name: str, *arguments: object) -> str:
    """Fill a template of helpers.sql, or of zones.sql."""
    if name in load_templates("zones") and current_zone() != "UTC":
        (template,) = load_templates("zones")[name]
        return template.fill(
            *arguments, text(current_zone()).sql, f"'{standard_offset(current_zone())}'::INT"
        )
    (template,) = load_templates("helpers")[name]
    return template.fill(*arguments)


def call_template(
    file: str, name: str, arguments: Sequence[Value], over: str = "", distinct: bool = False
) -> Value:
    """Fill the first of a function's templates that accepts these arguments."""
    overloads = load_templates(file)[name]
    for template in (template for template in overloads if len(template.parameters) == len(arguments)):
        coerced = [
            try_coerce(kind, value)
            for kind, value in zip(template.parameters.values(), arguments, strict=True)
        ]
        if len(accepted := [value for value in coerced if value]) == len(coerced):
            sql = template.fill(*(value.sql for value in accepted), over=over, distinct=distinct)
            if template.result == "same":
                return Value(sql, accepted[0].type, declared=accepted[0].declared)
            return Value(sql, PRIMITIVE_TYPES[template.result])
    signatures = " or ".join(
        dict.fromkeys(f"({', '.join(template.parameters.values())})" for template in overloads)
    )
    raise Refusal(
        f"{name}() takes {signatures}, not ({', '.join(hive_name(value.type) for value in arguments)})"
    )


def try_coerce(kind: str, value: Value) -> Value | None:
    """Convert `value` for a parameter of type `kind`. Return None if Hive would not convert it."""
    if coercions := load_templates("casts").get(f"as_{kind}"):
        for template in coercions:
            if coerced := try_coerce(template.parameters["x"], value):
                return (
                    coerced
                    if template.text == "{x}"
                    else Value(template.fill(coerced.sql), PRIMITIVE_TYPES[template.result])
                )
        return None
    if value.type == VOID and kind in (*PRIMITIVE_TYPES, "any"):
        return typed_null(value, PRIMITIVE_TYPES.get(kind, STRING))
    return value if kind == "any" or family(value.type) in _ACCEPTED_TYPES.get(kind, (kind,)) else None


def coerce(kind: str, value: Value, context: str) -> Value:
    """Like `try_coerce`, but refuse a value that does not fit. `context` names the function or clause."""
    if coerced := try_coerce(kind, value):
        return coerced
    raise Refusal(f"{context} takes {kind} here, not {hive_name(value.type)}")


@cache
def parse_template(sql: str) -> tuple[list[str | HelperCall], Counter[str]]:
    """Split a template into text and helper calls, and count the uses of each parameter."""
    pieces = _PIECE.findall(sql)
    (body,) = _read_arguments(iter(pieces))
    return body, Counter(piece[1:-1] for piece in pieces if piece[0] == "{")


def _read_arguments(pieces: Iterator[str]) -> list[list[str | HelperCall]]:
    """Read arguments up to the bracket that closes a helper's call."""
    arguments: list[list[str | HelperCall]] = [[]]
    depth = 0
    for piece in pieces:
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if depth < 0:
            break
        if piece == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(
                HelperCall(piece[1:-1], _read_arguments(pieces)) if piece[0] == "@" else piece
            )
    return arguments


def expand(
    body: list[str | HelperCall], values: dict[str, str], fill_helper: Callable[..., str] = helper
) -> str:
    """Join a parsed template, with its parameters replaced and its helpers filled."""
    return "".join(
        fill_helper(
            piece.name, *(expand(part, values, fill_helper).strip() for part in piece.arguments if part)
        )
        if isinstance(piece, HelperCall)
        else values[piece[1:-1]]
        if piece[0] == "{" and piece[-1] == "}"
        else piece
        for piece in body
    )
