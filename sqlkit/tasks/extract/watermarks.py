"""What a watermark is measured in: times, or whole numbers such as ids."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Column

Mark = Any
"""One watermark value: a datetime or an int, depending on the scale."""
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
_DURATION = re.compile(r"(\d{1,5}) *(second|minute|hour|day)s?")
_DAYS = Period("yyyy-MM-dd")


@dataclass(frozen=True)
class Window:
    """The marks from `first` on, and before `stop`. None is an open end."""

    first: Mark = None
    stop: Mark = None


class Scale(ABC):
    """The type of a watermark: how its values are parsed, rounded and written in SQL."""

    type: pa.DataType
    step: Any
    """The smallest difference between two marks."""

    @abstractmethod
    def distance(self, value: str | int) -> Any:
        """Parse the look_back setting."""

    @abstractmethod
    def span(self, value: object) -> Window:
        """Parse a user's bound. A day gives all of that day; a mark gives an empty window just after it."""

    @abstractmethod
    def parse(self, text: str) -> Mark:
        """Parse a mark from its `str`."""

    def floor(self, mark: Mark, grain: timedelta) -> Mark:
        return mark

    def ceiling(self, mark: Mark, grain: timedelta) -> Mark:
        return mark

    def in_source(self, mark: Mark) -> exp.Expr:
        return build.literal(mark)

    def in_warehouse(self, mark: Mark) -> exp.Expr:
        return build.literal(mark)

    def of_column(self, column: Column) -> exp.Expr:
        return build.column(column.name)


class NumberScale(Scale):
    type, step = pa.int64(), 1

    def distance(self, value: str | int) -> int:
        if not isinstance(value, int) or value < 0:
            raise InputError("the watermark is a number, so look_back is one too, as in: look_back = 1000.")
        return value

    def span(self, value: object) -> Window:
        if not re.fullmatch(r"-?[0-9]{1,18}", text := str(value).strip()):
            raise InputError(f"'{text}' is not a whole number, as the watermark is.")
        return Window(int(text) + 1, int(text) + 1)

    def parse(self, text: str) -> int:
        return int(text)


class TimeScale(Scale):
    type, step = pa.timestamp("us"), timedelta(microseconds=1)

    def distance(self, value: str | int) -> timedelta:
        if not (match := _DURATION.fullmatch("0 days" if value == 0 else str(value).strip())):
            raise InputError('write look_back as seconds, minutes, hours or days, as in: "3 days".')
        return timedelta(**{f"{match[2]}s": int(match[1])})

    def span(self, value: object) -> Window:
        text = str(value).strip()
        with suppress(ValueError, OverflowError, InputError):
            if ":" not in text:
                return days(_DAYS.start(text), _DAYS.start(text))
            if not (moment := datetime.fromisoformat(text)).tzinfo and 1000 <= moment.year < 9999:
                return Window(moment + self.step, moment + self.step)
        raise InputError(f"'{text}' is not a day like 2019-07-26, nor a time like 2019-07-26 10:00:00.")

    def parse(self, text: str) -> datetime:
        return datetime.fromisoformat(text)

    def floor(self, mark: datetime, grain: timedelta) -> datetime:
        return mark - (mark - datetime.min) % grain

    def ceiling(self, mark: datetime, grain: timedelta) -> datetime:
        return mark + (datetime.min - mark) % grain

    def in_source(self, mark: datetime) -> exp.Expr:
        # As text, a bare day sorts before every format of its midnight.
        return build.literal(str(mark).removesuffix(" 00:00:00"))

    def in_warehouse(self, mark: datetime) -> exp.Expr:
        return exp.cast(build.literal(str(mark)), exp.DType.TIMESTAMP)

    def of_column(self, column: Column) -> exp.Expr:
        cast = exp.TryCast if pa.types.is_string(column.type) else exp.Cast
        return cast(this=build.column(column.name), to=exp.DataType(this=exp.DType.TIMESTAMP))


def days(first: date, last: date) -> Window:
    return Window(
        datetime.combine(first, time()), None if last == date.max else datetime.combine(last + DAY, time())
    )
