"""The dates that the Sales page compares with. This does not import Streamlit."""

from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from sqlkit.ui.date_range import DateRange


@dataclass(frozen=True)
class Comparison:
    """Another range of days, and how the chosen dates map onto it."""

    span: DateRange
    name: str
    """As in "up 5% from the year before"."""
    months: int = 0
    days: int = 0

    @classmethod
    def period_before(cls, span: DateRange) -> "Comparison":
        name = "the day before" if span.days == 1 else f"the {span.days:,} days before"
        return cls(span.before, name, days=-span.days)

    @classmethod
    def year_before(cls, span: DateRange) -> "Comparison":
        first, last = _shift(span.first, -12), _shift(span.last + timedelta(1), -12) - timedelta(1)
        return cls(DateRange(min(first, last), last), "the year before", months=-12)

    @classmethod
    def chosen(cls, span: DateRange, other: DateRange) -> "Comparison":
        if span.first.day != other.first.day or min(span.days, other.days) <= 31:
            return cls(other, str(other), days=(other.first - span.first).days)
        # Month stands against month, whatever their lengths.
        months = (other.first.year - span.first.year) * 12 + other.first.month - span.first.month
        return cls(other, str(other), months=months)

    def counterpart(self, part: DateRange) -> DateRange:
        """Return the days that stand against a part of the chosen dates. There may be none."""
        first, end = (
            _shift(day, self.months) + timedelta(self.days) for day in (part.first, part.last + timedelta(1))
        )
        return DateRange(max(first, self.span.first), min(end - timedelta(1), self.span.last))


def _shift(day: date, months: int) -> date:
    """Move a day by months. One that its new month lacks, such as 29 February, becomes the next 1st."""
    moved = day + relativedelta(months=months)
    return moved if moved.day == day.day else moved + timedelta(1)
