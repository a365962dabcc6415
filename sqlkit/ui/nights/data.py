"""A view of who stayed out on which night, and the swipes behind it."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from sqlglot import exp

from sqlkit.engines import MissingError
from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.tasks.page_settings import NightPage
from sqlkit.tasks.view.task import ViewTask
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.queries import Fetch, column_text, equals

_TIME_LENGTH, _DAY_LENGTH = len("2017-03-01 06:00:00"), len("2017-03-01")


@dataclass(frozen=True)
class NightTrend:
    counts: dict[date, int]
    """How many stayed out, for each night that has swipes, in order."""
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
    def __init__(self, task: ViewTask, page: NightPage, fetch: Fetch) -> None:
        self.task, self.page, self._fetch = task, page, fetch
        name = page.swipes
        try:
            self.table = task.project.table(name)
            for name in (page.person, page.time, page.place, page.name, page.direction):
                self.table.column(name)
        except InputError as error:
            raise task.file.error(name, error) from None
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
        times = [self._time(row["latest"]) for row in rows if row["latest"]]
        counts = dict.fromkeys(map(self.night_of, times), 0)
        counts |= {self._time(row["night"]).date(): row["exit_count"] for row in rows if row["night"]}
        return NightTrend(dict(sorted(counts.items())), max(times)) if times else None

    def cases(self, span: DateRange) -> list[PersonOut]:
        """Everyone who stayed out on any of these nights, the most nights first."""
        rows = self._fetch(self._query("night_cases", span)).to_pylist()
        found = [
            PersonOut(r["person"], r["name"], r["nights_out"], self._time(r["night"]).date()) for r in rows
        ]
        return sorted(found, key=lambda case: (-case.nights_out, case.person or ""))

    def out_on_last_night(self, span: DateRange) -> exp.Select:
        """In the order in which they left, each with their nights out in `span`."""
        page = self.page
        names = {"person": page.person, "name": page.name, "swiped_at": page.time, "place": page.place}
        outputs = [*(build.named(build.column(a), b) for a, b in names.items()), build.column("nights_out")]
        on_night = build.column("night").eq(build.literal(str(span.last)))
        rows = build.select(outputs, self._query("night_cases", span), on_night)
        return rows.order_by(*build.columns([page.time, page.person]))

    def find(self, text: str, limit: int) -> dict[str, str | None]:
        rows = self._fetch(self._query("night_people", None, text=text.strip()).limit(limit)).to_pylist()
        return {row["person"]: row["name"] for row in rows}

    def swipes(self, person: str, span: DateRange) -> list[Swipe]:
        rows = self._fetch(self._query("night_swipes", span, person=person)).to_pylist()
        found = [
            Swipe(moment, self.night_of(moment), r["going_out"], bool(r["stayed_out"]), r["place"], r["name"])
            for r in rows
            for moment in [self._time(r["swiped_at"])]
        ]
        return sorted(found, key=lambda swipe: (swipe.time, swipe.stayed_out, not swipe.going_out))

    def _time(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            raise InputError(
                f"{self.task.file.origin}: [page] needs times like 2017-03-01 06:00:00, not '{text}'."
            ) from None

    def _query(self, name: str, span: DateRange | None, **values: object) -> exp.Query:
        """Each query names the table of swipes too, so that a cached answer ends when they change."""
        page = self.page
        moment, night = _start_of_text(page.time, _TIME_LENGTH), _start_of_text(page.night, _DAY_LENGTH)
        both = {
            "person": build.text(build.column(page.person)),
            "place": build.text(build.column(page.place)),
            "swiped_at": moment,
        }
        going_out = equals(self.table, page.direction, str(page.going_out))
        of_swipes = {**both, "name": column_text(self.table, page.name), "going_out": going_out}
        on_nights = in_hours = None
        if span:
            last_second = self.start_of(span.last + timedelta(1)) - timedelta(seconds=1)
            on_nights = _between(night, span.first, span.last)
            in_hours = _between(moment, self.start_of(span.first), last_second)
        tables = {
            "exits": _select({**both, "night": night}, self.task.target.name, on_nights),
            "swipes": _select(of_swipes, self.table.name, in_hours),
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
