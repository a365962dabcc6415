"""The types of `${name}` parameters."""

import re
from dataclasses import dataclass
from decimal import Decimal

from sqlkit.errors import InputError
from sqlkit.sql.periods import Period

Value = str | int | Decimal
ANY = "any"
"""The type that an undeclared parameter has too. Its value is a number if it is spelt as one."""

_DECLARATION = re.compile(r"([\w.]+)\s*:\s*(\w+)\s*(?:\((.*?)\))?\s*(?:=\s*(.*))?")
_PATTERNS = {"day": "yyyy-MM-dd", "month": "yyyy-MM", "year": "yyyy"}
_TYPES = ("string", "int", "decimal", "choice", *_PATTERNS, ANY)
_NUMBERS = {
    "int": (r"[+-]?[0-9]{1,38}", "a whole number"),
    "decimal": (r"[+-]?([0-9]{1,38}\.?[0-9]{0,38}|\.[0-9]{1,38})", "a number such as 12.50"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    choices: tuple[str, ...] = ()
    period: Period | None = None
    default: str | None = None

    def read(self, given: object) -> Value:
        try:
            return self._read(given)
        except InputError as error:
            raise InputError(f"Parameter {self.name}: {error}") from None

    def _read(self, given: object) -> Value:
        text = format(given, "f") if isinstance(given, Decimal) else str(given)
        if self.period:
            return self.period.normalize(given if hasattr(given, "strftime") else text)  # type: ignore[arg-type]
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
        return undeclared(self.name, text) if self.type == ANY else text


def declare(text: str) -> Parameter:
    """Read a declaration such as `day: day(yyyyMMdd) = 20190725`."""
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


def undeclared(name: str, given: object) -> Value:
    """A value with no declared type is a number only if it is spelt as one, so 000001 stays text."""
    text = Parameter(name, "string").read(given)
    if number := re.fullmatch(r"(0|-?[1-9][0-9]{0,17})|-?(0|[1-9][0-9]{0,17})\.[0-9]{1,18}", str(text)):
        return int(text) if number[1] else Decimal(text)
    return text
