"""The chosen night, and the nights that lead up to it."""

from datetime import timedelta

from sqlkit.ui import url_widgets
from sqlkit.ui.nights.data import Trend
from sqlkit.ui.rollup.data.metrics import Span

_LENGTHS = {str(count): f"{count} nights" for count in (7, 30, 90)}


def choose(trend: Trend) -> Span:
    # The latest night may not be over, and would count everyone who is out for the day.
    night = url_widgets.day("Night of", "night", list(trend.counts)[-2:][0], width=160)
    length = int(url_widgets.segments("Looking back", "nights", _LENGTHS, "30"))
    return Span(night - timedelta(length - 1), night)
