"""A zipper, all keys at once."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.tasks.zipper.versions import first_day_after
from sqlkit.ui.queries import Fetch, column_text, count_rows, display_value, equals

OTHERS = "All others"
_MOST_POINTS = 500


@dataclass(frozen=True)
class Census:
    by_member: dict[str, int]
    left: int

    @property
    def headcount(self) -> int:
        return sum(self.by_member.values())


@dataclass(frozen=True)
class Curves:
    days: list[date]
    by_member: dict[str, list[int]]


class Headcount:
    """Counts the keys that have not left, by their value in one column."""

    def __init__(self, task: ZipperTask, fetch: Fetch, column: str | None) -> None:
        self._task, self._fetch, self._column = task, fetch, column
        table = task.target
        gone = [
            exp.Coalesce(this=build.is_in(column_text(table, name), values), expressions=[exp.false()])
            for name, values in task.left.items()
        ]
        self._values: dict[str, Any] = {
            "value": column_text(table, column)
            if column
            else exp.cast(build.literal("Everyone"), exp.DType.TEXT),
            "employed": exp.not_(exp.paren(exp.or_(*gone))) if gone else exp.true(),
            "start": column_text(table, task.start),
            "end": first_day_after(task) if task.inclusive_end else column_text(table, task.end),
            "open_end": task.open_end,
        }

    def on(self, day: date) -> Census:
        rows = self._fetch(self._query("people_on_day", holds=self._holds(day))).to_pylist()
        by_member = {display_value(row["member"]): row["headcount"] for row in rows if row["headcount"]}
        vanished = count_rows(self._fetch, self._vanished(day)) if self._task.snapshots else 0
        return Census(by_member, vanished + sum(row["known"] - row["headcount"] for row in rows))

    def over_time(self, most_members: int) -> Curves:
        """A curve for each of the commonest values, and one for the rest."""
        members = self._fetch(self._query("commonest_values").limit(most_members))["member"].to_pylist()
        number: exp.Expr = build.literal(0)
        if self._column and members:
            tests = (equals(self._task.target, self._column, member) for member in members)
            cases = [exp.If(this=test, true=build.literal(n)) for n, test in enumerate(tests)]
            number = exp.Case(ifs=cases, default=build.literal(len(members)))
        level, by_day = [0] * (len(members) + 1), {}
        for step in self._fetch(self._query("headcount_steps", member_number=number)).to_pylist():
            level[step["member_number"]] += step["move"]
            by_day[step["move_day"]] = list(level)
        days = list(filter(self._task.dates.matches, by_day))
        days = days[:: -(len(days) // _MOST_POINTS + 1)][::-1]
        names = [*map(display_value, members), OTHERS]
        curves = {name: [by_day[day][n] for day in days] for n, name in enumerate(names)}
        return Curves(list(map(self._task.dates.start, days)), {n: c for n, c in curves.items() if any(c)})

    def everyone(self, day: date, with_leavers: bool) -> exp.Select:
        task, columns = self._task, build.columns(self._task.target.names)
        query = build.select(columns, task.target.name, self._holds(day))
        if not with_leavers:
            query = query.where(self._values["employed"].copy())
        elif task.snapshots:
            query = build.select(columns, build.union_all([query, self._vanished(day)]))
        return query.order_by(*build.columns(task.key))

    def _holds(self, day: date) -> exp.Expr:
        task, spelt = self._task, build.literal(self._task.dates.format(day))
        start, end = (column_text(task.target, name) for name in (task.start, task.end))
        return exp.and_(start <= spelt, end >= spelt if task.inclusive_end else end > spelt)

    def _vanished(self, day: date) -> exp.Select:
        task, columns = self._task, build.columns(self._task.target.names)
        values = {"columns": columns, "key": build.columns(task.key), "day": task.dates.format(day)}
        return build.select(columns, self._query("vanished_people", holds=self._holds(day), **values))

    def _query(self, name: str, **more: object) -> exp.Query:
        return packaged_query(__file__, name).bind(
            {**self._values, **more}, {"versions": self._task.target.name}
        )
