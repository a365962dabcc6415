"""The sections of task.toml that belong to a page: `[candles]` for prices, and `[page]` for the others.

The kinds ignore these sections, and no run depends on them. They are defined here and not in ui/, because
`sqlkit validate`, `sqlkit tasks` and QA's price rules read them too.
"""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

from sqlkit.errors import InputError
from sqlkit.tasks.base import Task
from sqlkit.tasks.zipper.in_scripts import find_histories


class Candles(Struct, frozen=True, forbid_unknown_fields=True):
    """The columns of a table of daily prices."""

    id: str
    name: str
    day: str
    open: str
    high: str
    low: str
    close: str
    volume: str
    factor: str | None = None
    traded: str | None = None


class NightPage(Struct, frozen=True, forbid_unknown_fields=True):
    """The columns that the page of night exits reads."""

    swipes: str
    """The table of every swipe. It and the view both have `person`, `time` and `place`."""
    person: str
    time: str
    place: str
    night: str
    """The view's column with the day on which a night starts."""
    name: str
    direction: str
    going_out: int | str = 1
    first_hour: Annotated[int, Meta(ge=0, le=23)] = 6
    """The hour at which one night ends and the next begins."""


class _PriceSettings(Struct):
    candles: Candles | None = None


class _NightSettings(Struct):
    page: NightPage | None = None


def read_candles(task: Task) -> Candles | None:
    """Return the task's `[candles]`, if it has any. A wrong one raises an error with its line."""
    if candles := task.file.convert(_PriceSettings).candles:
        task.columns_of(task.target, astuple(candles))
        if not task.period or task.period.unit != "year":
            raise task.file.error("candles", "a table of prices must be partitioned by year.")
    return candles


def read_night_page(task: Task) -> NightPage | None:
    """Return the `[page]` of a view, if it has one. A wrong one raises an error with its line."""
    return task.file.convert(_NightSettings).page if task.is_view else None


def validate_page_settings(task: Task) -> None:
    read_candles(task)
    read_night_page(task)
    find_histories(task)


def page_settings_error(task: Task) -> str | None:
    try:
        validate_page_settings(task)
    except InputError as error:
        return str(error)
    return None
