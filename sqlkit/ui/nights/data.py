"""The data of the Night exits page: a view of who stayed out on which night, and its table of swipes."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from sqlglot import exp

from sqlkit.engines import MissingError
from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.types import Fetch
from sqlkit.tasks.page_settings import NightPage
from sqlkit.tasks.view.task import ViewTask
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.queries import column_text, equals

_TIME_LENGTH, _DAY_LENGTH = len("2017-03-01 06:00:00"), len("2017-03-01")


@dataclass(frozen=True)
class NightTrend:
    counts: dict[date, int]
    """The number of people who stayed out, for each night that has swipes, in order."""
    latest_swipe: datetime


@dataclass(frozen=True)
class PersonOut:
    person: str
    name: str | None
    nights_out: int
    last_night: date


@dataclass(frozen=True)
class Swipe:
    time: datetime
    night: date
    going_out: bool | None
    stayed_out: bool
    place: str | None
    name: str | None


class NightExits:
    """Reads the view and the swipes for the Night exits page. A night has the date on which it starts."""

    def __init__(self, task: ViewTask, page: NightPage, fetch: Fetch) -> None:
        self.task, self.page, self._fetch = task, page, fetch
        name = page.swipes
        try:
            self.table = task.project.table(name)
            for name in (page.person, page.time, page.place, page.name, page.direction):
                self.table.column(name)
        except InputError as error:
            raise task.file.error(name, error) from error
        returned = {name.lower() for name in task.select.query.named_selects}
        for name in (page.person, page.time, page.place, page.night):
            if name.lower() not in returned and not task.select.query.is_star:
                raise task.file.error(name, f"{task.select.origin} returns no column named {name}.")

    def view_exists(self) -> bool:
        try:
            self._fetch(build.select([exp.Star()], self.task.target.name).limit(0))
        except MissingError:
            return False
        return True

    def start_of(self, night: date) -> datetime:
        return datetime.combine(night, time(self.page.first_hour))

    def night_of(self, moment: datetime) -> date:
        return (moment - timedelta(hours=self.page.first_hour)).date()

    def trend(self) -> NightTrend | None:
        query = self._query("night_counts", None, first_hour=f"{self.page.first_hour:02}")
        rows = self._fetch(query).to_pylist()
        times = [self._parse_time(row["latest"]) for row in rows if row["latest"]]
        counts = dict.fromkeys(map(self.night_of, times), 0)
        counts |= {self._parse_time(row["night"]).date(): row["exit_count"] for row in rows if row["night"]}
        return NightTrend(dict(sorted(counts.items())), max(times)) if times else None

    def people_out(self, span: DateRange) -> list[PersonOut]:
        """Return everyone who stayed out on any of these nights, those with the most nights first."""
        rows = self._fetch(self._query("night_cases", span)).to_pylist()
        people = [
            PersonOut(r["person"], r["name"], r["nights_out"], self._parse_time(r["night"]).date())
            for r in rows
        ]
        return sorted(people, key=lambda row: (-row.nights_out, row.person or ""))

    def out_on_last_night(self, span: DateRange) -> exp.Select:
        """Return the query for who stayed out on the last night, with their nights out in all of `span`."""
        page = self.page
        names = {"person": page.person, "name": page.name, "swiped_at": page.time, "place": page.place}
        outputs = [*(build.named(build.column(a), b) for a, b in names.items()), build.column("nights_out")]
        on_night = build.column("night").eq(build.literal(str(span.last)))
        rows = build.select(outputs, self._query("night_cases", span), on_night)
        return rows.order_by(*build.columns([page.time, page.person]))

    def find(self, text: str, limit: int) -> dict[str, str | None]:
        """Return the ids and latest names of the people whose id or any past name contains `text`."""
        rows = self._fetch(self._query("night_people", None, text=text.strip()).limit(limit)).to_pylist()
        return {row["person"]: row["name"] for row in rows}

    def swipes(self, person: str, span: DateRange) -> list[Swipe]:
        rows = self._fetch(self._query("night_swipes", span, person=person)).to_pylist()
        swipes = [
            Swipe(moment, self.night_of(moment), r["going_out"], bool(r["stayed_out"]), r["place"], r["name"])
            for r in rows
            for moment in [self._parse_time(r["swiped_at"])]
        ]
        return sorted(swipes, key=lambda swipe: (swipe.time, swipe.stayed_out, not swipe.going_out))

    def _parse_time(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError as error:
            message = f"[page] needs times like 2017-03-01 06:00:00, not '{text}'."
            raise InputError(message, file=self.task.file.origin) from error

    def _query(self, name: str, span: DateRange | None, **values: object) -> exp.Query:
        """Bind a packaged query. Each names the swipes table, so its cached rows expire when that changes."""
        page = self.page
        moment, night = _start_of_text(page.time, _TIME_LENGTH), _start_of_text(page.night, _DAY_LENGTH)
        shared = {
            "person": build.text(build.column(page.person)),
            "place": build.text(build.column(page.place)),
            "swiped_at": moment,
        }
        going_out = equals(self.table, page.direction, str(page.going_out))
        swipe_columns = {**shared, "name": column_text(self.table, page.name), "going_out": going_out}
        on_nights = in_hours = None
        if span:
            last_second = self.start_of(span.last + timedelta(1)) - timedelta(seconds=1)
            on_nights = _between(night, span.first, span.last)
            in_hours = _between(moment, self.start_of(span.first), last_second)
        tables = {
            "exits": _select({**shared, "night": night}, self.task.target.name, on_nights),
            "swipes": _select(swipe_columns, self.table.name, in_hours),
        }
        return packaged_query(__file__, name).bind(values, tables)


def _start_of_text(column: str, length: int) -> exp.Expr:
    return exp.Substring(
        this=build.text(build.column(column)), start=build.literal(1), length=build.literal(length)
    )


def _between(text: exp.Expr, first: date, last: date) -> exp.Expr:
    return exp.Between(this=text.copy(), low=build.literal(str(first)), high=build.literal(str(last)))


def _select(outputs: dict[str, exp.Expr], table: str, where: exp.Expr | None) -> exp.Select:
    return build.select([build.named(value.copy(), name) for name, value in outputs.items()], table, where)
