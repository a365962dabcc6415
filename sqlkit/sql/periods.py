"""Hours, days, months and years as partition values, and the time zones that sqlkit accepts."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache, cached_property
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from sqlkit.errors import InputError

Unit = Literal["hour", "day", "month", "year"]
UNITS: tuple[Unit, ...] = ("hour", "day", "month", "year")
"""From the shortest to the longest."""

MAX_RANGE = 40_000
_FIELDS = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H"}
_UNITS: dict[tuple[str, ...], Unit] = {
    ("yyyy",): "year",
    ("yyyy", "MM"): "month",
    ("yyyy", "MM", "dd"): "day",
    ("yyyy", "MM", "dd", "HH"): "hour",
}
# Only year-first formats: the others are ambiguous.
_ACCEPTED_FORMATS: dict[Unit, tuple[str, ...]] = {
    "day": ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"),
    "month": ("%Y-%m", "%Y%m", "%Y/%m", "%Y.%m", "%Y年%m月"),
    "year": ("%Y", "%Y年"),
}
_ANY_HOUR = re.compile(
    r"([0-9]{4})[-/.]?([0-9]{2})[-/.]?([0-9]{2})(?:[ T/_-]([0-9]{1,2})|([0-9]{2}))(?::00){0,2}"
)
HOUR = timedelta(hours=1)
_HOUR_COLUMN = "/HH"
_DIGITS: dict[Unit, int] = {"day": 8, "month": 6, "year": 4}
HOUR_PATTERNS = ("yyyyMMddHH", "yyyy-MM-dd-HH", "yyyy-MM-dd HH")
_COMMON_PATTERNS = ("yyyy-MM-dd", "yyyyMMdd", "yyyy/MM/dd", "yyyy-MM", "yyyyMM", "yyyy", *HOUR_PATTERNS)
_LIKELY_YEARS = range(1900, 2101)
_OPEN_END = re.compile(r"(9999|2999|2099|3000)(\D?(12|99|01)(\D?(31|30|99|01)(\D?(23|99|00))?)?)?")
_EXAMPLE = datetime(2019, 7, 26, 13)


@dataclass(frozen=True)
class Period:
    """The date format of a table's partitions, as a Hive pattern such as `yyyyMMdd`.

    Tasks and pages use it to read the dates that users type, and to list the partitions of a range.
    An hour is one on the wall clock, so every day has 24, whatever its time zone. A pattern that ends in
    `/HH` describes two partition columns: the day, and then the hour.
    """

    pattern: str

    def __post_init__(self) -> None:
        if self._fields not in _UNITS:
            raise InputError(
                f"'{self.pattern}' is not a partition format; "
                "use one like yyyyMMdd, yyyy-MM-dd, yyyy-MM, yyyy or yyyyMMddHH."
            )

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(re.findall("yyyy|MM|dd|HH|[A-Za-z%]", self.pattern))

    @cached_property
    def _strftime(self) -> str:
        return "".join(_FIELDS.get(piece, piece) for piece in self.pieces)

    @property
    def pieces(self) -> list[str]:
        """The pattern's fields and the text between them."""
        return [piece for piece in re.split("(yyyy|MM|dd|HH)", self.pattern) if piece]

    @property
    def regex(self) -> str:
        """A regular expression for this format, valid on every engine. It ignores month lengths."""
        fields = {"yyyy": "[1-9][0-9]{3}", "MM": "(0[1-9]|1[0-2])", "dd": "(0[1-9]|[12][0-9]|3[01])"}
        fields["HH"] = "([01][0-9]|2[0-3])"
        return f"^{''.join(fields.get(p) or ''.join(f'[{c}]' for c in p) for p in self.pieces)}$"

    @cached_property
    def unit(self) -> Unit:
        return _UNITS[self._fields]

    @property
    def has_hour_column(self) -> bool:
        return self.pattern.endswith(_HOUR_COLUMN)

    @property
    def of_first_column(self) -> "Period":
        """The format of the first partition column alone."""
        return Period(self.pattern.removesuffix(_HOUR_COLUMN))

    def format(self, day: date) -> str:
        """Return the period that holds a day or a time. A day gives its first hour."""
        return day.strftime(self._strftime)

    def start(self, value: str | int | date) -> date:
        """Return the first day of the period that `value` names, in any year-first format."""
        if self.unit == "hour":
            return self.start_time(value).date()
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
        if self.unit != "hour":
            return datetime.combine(self.start(value), datetime.min.time())
        text = self.format(value) if isinstance(value, date) else str(value).strip()
        with suppress(ValueError):
            if match := _ANY_HOUR.fullmatch(text):
                year, month, day, hour = map(int, filter(None, match.groups()))
                if year >= 1000:
                    return datetime(year, month, day, hour)
            # strptime takes single digits, and so could read a day as an hour.
            elif self.format(moment := datetime.strptime(text, self._strftime)) == text:
                return moment
        raise InputError(f"'{text}' is not an hour; write it like {self.format(_EXAMPLE)}.")

    def last_hour(self, value: str | int | date) -> datetime:
        """Return the last hour of the period that `value` names."""
        if self.unit == "hour":
            return self.start_time(value)
        return datetime.combine(self.end(value), time(23))

    def end(self, value: str | int | date) -> date:
        """Return the last day of the period that `value` names."""
        first = self.start(value)
        if self.unit in ("hour", "day"):
            return first
        if self.unit == "year" or first.month == 12:
            return date(first.year, 12, 31)
        return first.replace(month=first.month + 1) - timedelta(days=1)

    def after(self, value: str | int | date) -> str:
        """Return the next period."""
        return self.format(self.last_hour(value) + HOUR)

    def normalize(self, value: str | int | date) -> str:
        return self.format(self.start_time(value))

    def normalize_partition(self, value: str | int | date) -> str:
        """Like `normalize`, but also accept an open end that is not a date, such as 9999-99-99."""
        if not is_open_end(text := str(value).strip()):
            return self.normalize(value)
        with suppress(InputError):
            return self.normalize(value)
        nines = "".join("9" * len(piece) if piece in _FIELDS else piece for piece in self.pieces)
        return nines if re.sub(r"\D", "", nines) == re.sub(r"\D", "", text) else text

    def matches(self, value: str) -> bool:
        """Return whether `value` is a period in exactly this format."""
        try:
            return self.normalize(value) == value
        except InputError:
            return False

    def is_dated(self, value: str) -> bool:
        """Return whether a partition belongs on a calendar: it is in this format, and is not an open end."""
        return self.matches(value) and not is_open_end(value)

    def ends(self, value: str | int | date) -> tuple[str, str]:
        """Return the first and the last period that `value` names. They differ only for a day of hours."""
        if self.unit == "hour" and not isinstance(value, datetime):
            with suppress(InputError):
                return self.format(ISO_DAY.start(value)), self.format(ISO_DAY.last_hour(value))
        return (label := self.normalize_partition(value)), label

    def between(self, first: str | int | date, last: str | int | date) -> list[str]:
        """Return every period from `first` to `last`, both included."""
        start, end = self.start_time(self.ends(first)[0]), self.start_time(self.ends(last)[1])
        if start > end:
            raise InputError(f"The range starts at {self.format(start)}, after its end, {self.format(end)}.")
        months = range(start.year * 12 + start.month - 1, end.year * 12 + end.month)
        days, hours = range(start.toordinal(), end.toordinal() + 1), range((end - start) // HOUR + 1)
        steps = {"hour": hours, "day": days, "month": months, "year": months[::12]}[self.unit]
        if len(steps) > MAX_RANGE:
            raise InputError(f"The range holds {len(steps):,} {self.unit}s; the limit is {MAX_RANGE:,}.")
        layout = self._strftime
        if self.unit == "hour":
            return [(start + step * HOUR).strftime(layout) for step in steps]
        if self.unit == "day":
            return [date.fromordinal(step).strftime(layout) for step in steps]
        return [date(step // 12, step % 12 + 1, 1).strftime(layout) for step in steps]


ISO_DAY = Period("yyyy-MM-dd")
ISO_HOUR = Period("yyyy-MM-dd HH")


def is_open_end(label: str) -> bool:
    """Return whether a partition holds the rows that have not ended yet, as 9999-12-31 and 9999-99-99 do."""
    return bool(_OPEN_END.fullmatch(label))


def iso_range(first: str | int | date, last: str | int | date, formats: Iterable[Period]) -> tuple[str, str]:
    """Return the ends of a range of hours, days, months or years, each as an ISO hour or an ISO day."""
    formats = [ISO_DAY, Period("yyyy-MM"), Period("yyyy"), ISO_HOUR, *formats]
    (start, _), (_, end) = _iso_ends(first, formats), _iso_ends(last, formats)
    if ISO_HOUR.ends(start)[0] > ISO_HOUR.ends(end)[1]:
        raise InputError(f"The range starts at {start}, after its end, {end}.")
    return start, end


def _iso_ends(value: str | int | date, formats: Iterable[Period]) -> tuple[str, str]:
    for period in formats:
        with suppress(InputError):
            iso = ISO_HOUR if period.unit == "hour" else ISO_DAY
            return iso.format(period.start_time(value)), iso.format(period.last_hour(value))
    raise InputError(
        f"'{value}' is not a day, a month or a year, nor an hour; "
        "write it like 2019-07-26, 2019-07, 2019 or 2019072613."
    )


def guess_period(labels: Sequence[str]) -> Period | None:
    """Return the format that most of these partitions have, for a table that tables/ does not define."""
    labels = [label for label in labels if not is_open_end(label)]
    for period in map(Period, _COMMON_PATTERNS):
        fitting = sum(period.matches(label) and period.start(label).year in _LIKELY_YEARS for label in labels)
        if fitting > len(labels) * 0.8:
            return period
    return None


def is_on_clock(moment: datetime, zone: str) -> bool:
    """Return whether clocks in `zone` ever show this time. Summer time skips an hour."""
    earlier, later = (moment.replace(tzinfo=ZoneInfo(zone), fold=fold).utcoffset() for fold in (0, 1))
    return (earlier or timedelta()) >= (later or timedelta())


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
