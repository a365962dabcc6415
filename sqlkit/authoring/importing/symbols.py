"""Text of which some parts are known only when a job runs: its dates, its arguments, a program's output.

Each such part is one private-use character in an ordinary string. So joining, splitting and replacing work on
the text as they do in a shell, and the parts survive.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlkit.errors import InputError
from sqlkit.sql.periods import guess_period, is_open_end

_FIRST, _LAST = 0xF0000, 0x10FFFF
SYMBOL = re.compile(f"[{chr(_FIRST)}-{chr(_LAST)}]")
DATE_NAME = re.compile(
    r"(?i)date|day|month|year|hour|ymd|yyyy|time|(?<![a-z])(d|dt|ds|pt|ym|mon|hr|y)(?![a-z])"
)
"""Matches the name of a variable or a column that probably holds a date."""


@dataclass(frozen=True)
class Anchor:
    """What a date is counted from: the clock, a variable from outside, or a date typed into the file."""

    kind: Literal["clock", "variable", "typed", "option", "relative"]
    """`option` is a date that --var gives, and `relative` a macro that it gives."""
    key: str = ""
    """The variable's name or the argument's position. For a typed date, or one from --var, the day."""


CLOCK = Anchor("clock")


@dataclass(frozen=True)
class Date:
    anchor: Anchor
    steps: tuple[str, ...] = ()
    """Shifts from the anchor, as task.toml writes them: "-1 day", "start of month"."""
    format: str | None = None
    """A Hive pattern. None for a variable as it was given, which may not be a date at all."""
    name: str = ""
    """The variable that held it last."""
    namespace: str = ""
    """`hivevar:` or `hiveconf:`, if the SQL reads it so."""

    @property
    def is_plain_variable(self) -> bool:
        return self.format is None


@dataclass(frozen=True)
class Unknown:
    """A value that only running the script would give. `reason` completes "The SQL depends on ..."."""

    reason: str
    file: str
    line: int


@dataclass(frozen=True)
class Origin:
    """Stands for no text. What follows it was read from this line."""

    file: str
    line: int


@dataclass(frozen=True)
class Count:
    """The number of the script's arguments, or the length of one. It is 0 if they are left out."""


Symbol = Date | Unknown | Origin | Count


@dataclass
class Symbols:
    """The symbols of one script, and what the script shows about the variables that it is given."""

    defaults: dict[Anchor, Date] = field(default_factory=dict)
    """The date that a variable has if it is not given, counted from the clock."""
    formats: dict[Anchor, str] = field(default_factory=dict)
    _characters: dict[Symbol, str] = field(default_factory=dict)
    _symbols: dict[str, Symbol] = field(default_factory=dict)

    def add(self, symbol: Symbol) -> str:
        if symbol not in self._characters:
            if (code := _FIRST + len(self._symbols)) > _LAST:
                raise InputError("it has too many values to follow.")
            self._characters[symbol], self._symbols[chr(code)] = chr(code), symbol
        return self._characters[symbol]

    def variable(self, key: str, name: str = "") -> str:
        return self.add(Date(Anchor("variable", key), name=name or key))

    def find(self, text: str) -> list[Symbol]:
        return [self._symbols[character] for character in SYMBOL.findall(text)]

    def substitute(self, text: str, text_of: Callable[[Symbol], str]) -> str:
        return SYMBOL.sub(lambda match: text_of(self._symbols[match[0]]), text)

    def plain(self, text: str) -> str:
        """Return the text without its `Origin` marks."""
        return self.substitute(text, lambda symbol: "" if isinstance(symbol, Origin) else self.add(symbol))

    def constant(self, text: str) -> str | None:
        """Return the text if all of it is known."""
        return None if SYMBOL.search(text := self.plain(text)) else text

    def date(self, text: str) -> Date | None:
        """Return the date or the variable that is the whole text."""
        symbol = self._symbols.get(self.plain(text).strip())
        return symbol if isinstance(symbol, Date) else None

    def assigned(self, name: str, value: str, kind: Literal["typed", "option"] = "typed") -> str:
        """Return a value as the variable `name` holds it. A typed date may be the business date."""
        bare = value.strip("'\"")
        if date := self.date(bare):
            return value.replace(bare, self.add(replace(date, name=name)))
        period = guess_period([bare]) if len(bare) < 20 and not is_open_end(bare) else None
        if period and (DATE_NAME.search(name) or not bare.isdigit()):
            day = period.start_time(bare).isoformat()
            return value.replace(bare, self.add(Date(Anchor(kind, day), (), period.pattern, name)))
        return value

    def with_default(self, given: str, default: str) -> str:
        """Return the value of a variable that is `given` if the script has an argument, or else `default`."""
        date, other = self.date(given), self.date(self.assigned("date", default))
        if not date or date.anchor.kind != "variable" or not self.plain(default):
            return given
        if not other or other.anchor.kind == "variable":
            return default if date.is_plain_variable and (other or self.constant(default)) else given
        if date.steps:
            date = replace(
                date, anchor=Anchor("variable", " ".join([date.anchor.key, *date.steps])), steps=()
            )
        if other.anchor == CLOCK:
            self.defaults.setdefault(date.anchor, other)
        if date.is_plain_variable and other.format:
            self.formats.setdefault(date.anchor, other.format)
        return self.add(replace(date, format=date.format or other.format))


def shifted(steps: tuple[str, ...], *more: str) -> tuple[str, ...]:
    """Return the steps one after another. Neighbouring days, or hours, are added up."""
    result: list[str] = []
    for step in (*steps, *more):
        amount, _, unit = step.partition(" ")
        if unit in ("day", "hour") and result and result[-1].partition(" ")[2] == unit:
            amount = f"{int(amount) + int(result.pop().split()[0]):+}"
        if amount not in ("+0", "-0"):
            result.append(f"{amount} {unit}")
    return tuple(result)
