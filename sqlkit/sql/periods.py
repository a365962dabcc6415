"""Days, months and years as partition values, and the time zones that sqlkit accepts."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from sqlkit.errors import InputError

Unit = Literal["day", "month", "year"]

MAX_RANGE = 40_000
_FIELDS = {"yyyy": "%Y", "MM": "%m", "dd": "%d"}
_UNITS: dict[tuple[str, ...], Unit] = {
    ("yyyy",): "year",
    ("yyyy", "MM"): "month",
    ("yyyy", "MM", "dd"): "day",
}
# Only year-first formats: the others are ambiguous.
_ACCEPTED_FORMATS: dict[Unit, tuple[str, ...]] = {
    "day": ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"),
    "month": ("%Y-%m", "%Y%m", "%Y/%m", "%Y.%m", "%Y年%m月"),
    "year": ("%Y", "%Y年"),
}
_DIGITS: dict[Unit, int] = {"day": 8, "month": 6, "year": 4}
_COMMON_PATTERNS = ("yyyy-MM-dd", "yyyyMMdd", "yyyy/MM/dd", "yyyy-MM", "yyyyMM", "yyyy")
_LIKELY_YEARS = range(1900, 2101)
_OPEN_END = re.compile(r"(9999|2999|2099|3000)(\D?(12|99|01)(\D?(31|30|99|01))?)?")
_EXAMPLE = date(2019, 7, 26)


@dataclass(frozen=True)
class Period:
    """The date format of a table's partitions, as a Hive pattern such as `yyyyMMdd`.

    Tasks and pages use it to read the dates that users type, and to list the partitions of a range.
    """

    pattern: str

    def __post_init__(self) -> None:
        if self._fields not in _UNITS:
            raise InputError(
                f"'{self.pattern}' is not a partition format; "
                "use one like yyyyMMdd, yyyy-MM-dd, yyyy-MM or yyyy."
            )

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(re.findall("yyyy|MM|dd|[A-Za-z%]", self.pattern))

    @cached_property
    def _strftime(self) -> str:
        return "".join(_FIELDS.get(piece, piece) for piece in self.pieces)

    @property
    def pieces(self) -> list[str]:
        """The pattern's fields and the text between them."""
        return [piece for piece in re.split("(yyyy|MM|dd)", self.pattern) if piece]

    @property
    def regex(self) -> str:
        """A regular expression for this format, valid on every engine. It ignores month lengths."""
        fields = {"yyyy": "[1-9][0-9]{3}", "MM": "(0[1-9]|1[0-2])", "dd": "(0[1-9]|[12][0-9]|3[01])"}
        return f"^{''.join(fields.get(p) or ''.join(f'[{c}]' for c in p) for p in self.pieces)}$"

    @cached_property
    def unit(self) -> Unit:
        return _UNITS[self._fields]

    def format(self, day: date) -> str:
        return day.strftime(self._strftime)

    def start(self, value: str | int | date) -> date:
        """Return the first day of the period that `value` names, in any year-first format."""
        text = self.format(value) if isinstance(value, date) else str(value).strip()
        # strptime would read 2019111 as the first of November.
        if not text.isdigit() or len(text) == _DIGITS[self.unit]:
            for layout in (self._strftime, *_ACCEPTED_FORMATS[self.unit]):
                with suppress(ValueError):
                    if (day := datetime.strptime(text, layout).date()).year >= 1000:
                        return day
        raise InputError(f"'{text}' is not a {self.unit}; write it like {self.format(_EXAMPLE)}.")

    def start_time(self, value: str | int | date) -> datetime:
        """Return the moment at which the period that `value` names begins."""
        return datetime.combine(self.start(value), datetime.min.time())

    def end(self, value: str | int | date) -> date:
        """Return the last day of the period that `value` names."""
        first = self.start(value)
        if self.unit == "day":
            return first
        if self.unit == "year" or first.month == 12:
            return date(first.year, 12, 31)
        return first.replace(month=first.month + 1) - timedelta(days=1)

    def normalize(self, value: str | int | date) -> str:
        return self.format(self.start(value))

    def matches(self, value: str) -> bool:
        """Return whether `value` is a period in exactly this format."""
        try:
            return self.normalize(value) == value
        except InputError:
            return False

    def between(self, first: str | int | date, last: str | int | date) -> list[str]:
        """Return every period from `first` to `last`, both included."""
        start, end = self.start(first), self.start(last)
        if start > end:
            raise InputError(f"The range starts at {self.format(start)}, after its end, {self.format(end)}.")
        months = range(start.year * 12 + start.month - 1, end.year * 12 + end.month)
        steps = {"day": range(start.toordinal(), end.toordinal() + 1), "month": months, "year": months[::12]}[
            self.unit
        ]
        if len(steps) > MAX_RANGE:
            raise InputError(f"The range holds {len(steps):,} {self.unit}s; the limit is {MAX_RANGE:,}.")
        layout = self._strftime
        if self.unit == "day":
            return [date.fromordinal(step).strftime(layout) for step in steps]
        return [date(step // 12, step % 12 + 1, 1).strftime(layout) for step in steps]


ISO_DAY = Period("yyyy-MM-dd")


def is_open_end(label: str) -> bool:
    """Return whether a partition holds the rows that have not ended yet, as 9999-12-31 and 9999-99-99 do."""
    return bool(_OPEN_END.fullmatch(label))


def days_of(value: str | int | date, other_formats: Iterable[Period] = ()) -> tuple[date, date]:
    """Return the first and the last day of the day, month or year that `value` names."""
    for period in (ISO_DAY, Period("yyyy-MM"), Period("yyyy"), *other_formats):
        with suppress(InputError):
            return period.start(value), period.end(value)
    raise InputError(f"'{value}' is not a day, a month or a year; write it like 2019-07-26, 2019-07 or 2019.")


def guess_period(labels: Sequence[str]) -> Period | None:
    """Return the format that most of these partitions have, for a table that tables/ does not define."""
    for period in map(Period, _COMMON_PATTERNS):
        fitting = sum(period.matches(label) and period.start(label).year in _LIKELY_YEARS for label in labels)
        if fitting > len(labels) * 0.8:
            return period
    return None


@cache
def is_timezone(name: str) -> bool:
    """Return whether Java and DuckDB agree on this zone.

    Abbreviations such as EST are left out: their rules differ between versions of the tz database.
    """
    return name in ("UTC", "GMT", "PRC", "Japan", "Singapore", "Hongkong") or (
        "/" in name and name in available_timezones()
    )


@cache
def standard_offset(name: str) -> int:
    """Return the zone's seconds ahead of UTC in winter, which Java uses for all times before 1900."""
    return int(
        min(
            datetime(2037, month, 1, tzinfo=ZoneInfo(name)).utcoffset() or timedelta() for month in (1, 7)
        ).total_seconds()
    )
