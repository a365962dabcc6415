"""The dates that a script derives from its business date, such as the day before."""

import re
from dataclasses import dataclass
from datetime import datetime

from dateutil.relativedelta import MO, SU, relativedelta

from sqlkit.errors import InputError

_FIELDS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
# A month or a day without its leading zero, and the quarter.
_NUMBERS = ("M", "d", "Q")
_FIELD = re.compile("|".join([*_FIELDS, *_NUMBERS]))
# A date is put into SQL as text, so its format may hold nothing that could end a string or a statement.
_FORMAT = re.compile(rf"(?!.*--)({_FIELD.pattern}|[-/_.: T0-9年月日])++")
_OFFSET = re.compile(r"([+-]?) ?([0-9]{1,5}) (hour|day|week|month|year)s?")
_MIDNIGHT = relativedelta(hour=0)
_ANCHORS = {
    "start of day": _MIDNIGHT,
    "start of week": _MIDNIGHT + relativedelta(weekday=MO(-1)),
    "start of month": _MIDNIGHT + relativedelta(day=1),
    "start of year": _MIDNIGHT + relativedelta(month=1, day=1),
    "end of week": relativedelta(weekday=SU),
    "end of month": relativedelta(day=31),
    "end of year": relativedelta(month=12, day=31),
}


@dataclass(frozen=True)
class DerivedDate:
    """Some steps from the business date, and a format. A week starts on Monday."""

    steps: tuple[relativedelta, ...]
    pattern: str

    @classmethod
    def read(cls, shift: str, pattern: str) -> "DerivedDate":
        if not _FORMAT.fullmatch(pattern):
            raise InputError(f"'{pattern}' is not a date format; use one like yyyy-MM-dd or yyyyMMddHH.")
        steps = (" ".join(step.lower().split()) for step in shift.split(",") if step.strip())
        return cls(tuple(map(_read_step, steps)), pattern)

    def at(self, start: datetime) -> str:
        """Return its value for the business date that begins at `start`."""
        moment = start
        try:
            for step in self.steps:
                moment += step
        except (OverflowError, ValueError) as error:
            raise InputError(f"A date derived from {start:%Y-%m-%d} is outside the calendar.") from error
        return _FIELD.sub(lambda field: _format_field(field[0], moment), self.pattern)


def _format_field(field: str, moment: datetime) -> str:
    numbers = {"M": moment.month, "d": moment.day, "Q": (moment.month + 2) // 3}
    return moment.strftime(_FIELDS[field]) if field in _FIELDS else str(numbers[field])


def _read_step(text: str) -> relativedelta:
    if text in _ANCHORS:
        return _ANCHORS[text]
    if not (offset := _OFFSET.fullmatch(text)):
        raise InputError(
            f'\'{text}\' is not a shift of a date. Write one like "-1 day" or "-1 month, start of month".'
        )
    return relativedelta(**{f"{offset[3]}s": int(offset[1] + offset[2])})
