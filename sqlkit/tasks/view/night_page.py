"""The `[page]` of a view of night exits."""

from typing import Annotated

from msgspec import Meta, Struct


class NightPage(Struct, frozen=True, forbid_unknown_fields=True):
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
    """When one night ends and the next begins."""
