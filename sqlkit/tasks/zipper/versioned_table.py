"""What the history page and the damage check need to know of an SCD2 table, whichever task builds it."""

from typing import Annotated, Protocol, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Table
from sqlkit.tasks.base import Task


class ZipperPage(Struct, frozen=True, forbid_unknown_fields=True):
    """A task's `[page]`, for the history page."""

    name: str | None = None
    headcount_by: list[str] = []
    left: dict[str, list[str]] = {}
    """Columns, and their values that mean someone has left."""
    noun: Annotated[str, Meta(pattern=r"^[^\W_]+( [^\W_]+)*$", max_length=30)] | None = None
    """What a key is, such as "product"."""


Page = TypeVar("Page", bound=ZipperPage)


class VersionedTable(Protocol):
    """A zipper task is one. For a table that a script builds, the history page makes one."""

    target: Table
    rows: build.Source
    """The versions, with the columns of `target`."""
    key: list[str]
    tracked: list[str]
    untracked: list[str]
    attributes: list[str]
    start: str
    end: str
    dates: Period
    open_end: str
    inclusive_end: bool
    has_gaps: bool
    """A key can go and return, so a gap between its versions is not damage."""
    page: ZipperPage


def checked_page(task: Task, table: Table, page: Page) -> Page:
    """Return the settings with the table's own letter case, or raise an error at a wrong column."""
    return replace(
        page,
        name=next(iter(task.columns_of(table, [page.name])), None),
        headcount_by=task.columns_of(table, page.headcount_by),
        left=dict(zip(task.columns_of(table, page.left), page.left.values(), strict=True)),
    )
