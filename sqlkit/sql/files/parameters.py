"""`${name}` parameters: their declarations, their types, and how values are bound into a query."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.parsing.parse import PARAMETER
from sqlkit.sql.parsing.user_sql import SPAN
from sqlkit.sql.periods import Period

ParameterValue = str | int | Decimal
ANY = "any"
"""The type of an undeclared parameter. Its value is a number if it is written like one."""

_DECLARATION = re.compile(r"([\w.]+)\s*:\s*(\w+)\s*(?:\((.*?)\))?\s*(?:=\s*(.*))?")
_PATTERNS = {"hour": "yyyy-MM-dd HH", "day": "yyyy-MM-dd", "month": "yyyy-MM", "year": "yyyy"}
_TYPES = ("string", "int", "decimal", "choice", *_PATTERNS, ANY)
_NUMBERS = {
    "int": (r"[+-]?[0-9]{1,38}", "a whole number"),
    "decimal": (r"[+-]?([0-9]{1,38}\.?[0-9]{0,38}|\.[0-9]{1,38})", "a number such as 12.50"),
}


@dataclass(frozen=True)
class Parameter:
    """A parameter that a `-- param` line declares."""

    name: str
    type: str
    choices: tuple[str, ...] = ()
    period: Period | None = None
    default: str | None = None

    def read(self, raw_value: object) -> ParameterValue:
        """Validate a value, and convert it to this parameter's type."""
        try:
            return self._read(raw_value)
        except InputError as error:
            raise InputError(f"Parameter {self.name}: {error}") from error

    def _read(self, raw_value: object) -> ParameterValue:
        text = format(raw_value, "f") if isinstance(raw_value, Decimal) else str(raw_value)
        if self.period:
            return self.period.normalize(raw_value if hasattr(raw_value, "strftime") else text)  # type: ignore[arg-type]
        if self.type in _NUMBERS:
            pattern, expected = _NUMBERS[self.type]
            if not re.fullmatch(pattern, text.strip()):
                raise InputError(f"'{text}' is not {expected}.")
            return int(text) if self.type == "int" else Decimal(text)
        if self.type == "choice":
            for choice in self.choices:
                if choice.lower() == text.strip().lower():
                    return choice
            raise InputError(f"'{text}' is not one of {', '.join(self.choices)}.")
        return infer_value(self.name, text) if self.type == ANY else text


def parse_declaration(text: str) -> Parameter:
    """Parse a declaration such as `day: day(yyyyMMdd) = 20190725`."""
    match = _DECLARATION.fullmatch(text.strip())
    if not match:
        raise InputError("declare a parameter as '-- param NAME: TYPE', and '= DEFAULT' if it has one.")
    name, kind, detail, default = match[1].lower(), match[2].lower(), match[3], match[4]
    if kind not in _TYPES:
        raise InputError(f"'{kind}' is not a parameter type; use one of {', '.join(_TYPES)}.")
    if kind == "choice" and not detail:
        raise InputError("list the choices, as in choice(city, store).")
    parameter = Parameter(
        name,
        kind,
        choices=tuple(choice.strip() for choice in detail.split(",")) if kind == "choice" else (),
        period=Period(detail or _PATTERNS[kind]) if kind in _PATTERNS else None,
        default=default,
    )
    if default is not None:
        parameter.read(default)
    return parameter


def infer_value(name: str, raw_value: object) -> ParameterValue:
    """Convert an undeclared value. It becomes a number only if written like one: 000001 stays text."""
    text = Parameter(name, "string").read(raw_value)
    if number := re.fullmatch(r"(0|-?[1-9][0-9]{0,17})|-?(0|[1-9][0-9]{0,17})\.[0-9]{1,18}", str(text)):
        return int(text) if number[1] else Decimal(text)
    return text


def parameter_names(query: exp.Expr) -> list[str]:
    names = []
    for node in query.dfs():
        if isinstance(node, exp.Parameter):
            names.append(node.name)
        elif isinstance(node, exp.Literal) and node.is_string:
            names += PARAMETER.findall(node.this)
    return list(dict.fromkeys(name.lower() for name in names))


def bind(
    query: exp.Query, values: Mapping[str, object], tables: Mapping[str, build.Source] | None = None
) -> exp.Query:
    """Return a copy of `query` with each `${name}` bound, and each bare table name in `tables` replaced.

    A value may also be a tree, or a list, whose members are spliced into the list around the parameter.
    """
    if unset := [name for name in parameter_names(query) if name not in values]:
        raise InputError(f"No value was given for {', '.join('${' + name + '}' for name in unset)}.")
    bound = query.copy()
    # Collected first, so that a `${x}` inside a value is never read as a parameter.
    for node in list(bound.find_all(exp.Parameter, exp.Literal, exp.Table)):
        if isinstance(node, exp.Parameter):
            _replace(node, values[node.name.lower()])
        elif isinstance(node, exp.Literal) and node.is_string:
            text = PARAMETER.sub(lambda match: _as_text(match[1], values[match[1].lower()]), node.this)
            node.set("this", build.literal(text).this)
        elif isinstance(node, exp.Table) and tables and not node.db and node.name.lower() in tables:
            build.replace_table(node, tables[node.name.lower()])
    return bound


def _replace(parameter: exp.Parameter, value: object) -> None:
    if isinstance(parameter.parent, exp.Table | exp.Column):
        raise InputError(f"${{{parameter.name}}} is a value; it cannot name a table or a column.")
    if not isinstance(value, list):
        parameter.replace(_as_tree(value, parameter))
        return
    item = parameter.parent if isinstance(parameter.parent, exp.Ordered) else parameter
    if item.parent is None or item.index is None:
        raise InputError(f"${{{parameter.name}}} is a list; use it as in: dt in (${{{parameter.name}}}).")
    item.parent.set(str(item.arg_key), [_as_tree(member, parameter) for member in value], item.index)


def _as_tree(value: object, parameter: exp.Parameter) -> exp.Expr:
    tree = value.copy() if isinstance(value, exp.Expr) else build.literal(value)
    if span := parameter.meta_get(SPAN):
        tree.meta[SPAN] = span
    return tree


def _as_text(name: str, value: object) -> str:
    if isinstance(value, list | exp.Expr):
        raise InputError(f"${{{name}}} is a list; use it without quotes, as in: dt in (${{{name}}}).")
    return str(value)
