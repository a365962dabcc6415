"""The `[schedule]` of a task file, or of sqlkit.toml: when it fires, and for which days or hours."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Meta, Struct

from sqlkit.project import Project
from sqlkit.project.config_files import TomlFile
from sqlkit.sql.periods import HOUR, ISO_DAY, Period

_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)
_RULES = ("yesterday", "today", "current month", "last month", "current year", "last year")
_HOUR_RULES = {"current hour": 0, "previous hour": 1, "last hour": 1}
_LAST_DAYS = re.compile(r"last ([1-9][0-9]{0,2}) days")
_LAST_HOURS = re.compile(r"last ([1-9][0-9]{0,2}) hours")
_UNITS = {"month": Period("yyyy-MM"), "year": Period("yyyy")}
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    """A cron schedule. It is checked when task.toml is read, and the scheduler fires it."""

    cron: str
    timezone: str = "UTC"
    partition: str | None = None
    """Which days or hours a firing builds. `rule` gives the default."""
    downstream: bool = False
    webhook_secret: str | list[str] | None = None
    """The names of the secrets that hold the URLs for alerts."""
    late_after_minutes: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    """How long after a firing's due time its tables must be ready."""
    webhook: str | None = None
    """Declared only so that it can be refused with advice."""

    def __post_init__(self) -> None:
        if self.webhook is not None or not all(re.fullmatch(r"[\w.-]+", s) for s in self.webhook_secrets):
            raise ValueError(
                f"the URL of a `{'webhook_secret' if self.webhook is None else 'webhook'}` does not belong "
                "in this file. Put it in an environment variable or in .streamlit/secrets.toml, and name "
                'that here, as in: webhook_secret = "ALERTS_URL"'
            )
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError) as error:
            raise ValueError(
                f"'{self.timezone}' is not a `timezone`; name one such as Asia/Shanghai or UTC"
            ) from error
        if not ((rule := self.rule(None)) in _RULES or _LAST_DAYS.fullmatch(rule) or self.names_hours):
            raise ValueError(
                f"`partition` must be one of {', '.join((*_RULES, *_HOUR_RULES))}, "
                "or such as last 7 days or last 6 hours"
            )
        # A sixth field is seconds to some programs, and the year to others.
        if len(self._cron.split()) != 5:
            raise ValueError('`cron` takes minute, hour, day, month and weekday, as in "0 20 * * *"')
        try:
            next(self.times_after(datetime(2000, 1, 1, tzinfo=UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"`cron` is wrong: {str(error).lower() or 'it would never fire'}") from error

    def rule(self, period: Period | None) -> str:
        """Return `partition`, or its default for a task with this format."""
        if self.partition is not None:
            return " ".join(self.partition.lower().replace("_", " ").split())
        # With a cron that skips some hours, the previous hour would leave gaps.
        is_hourly = period and period.unit == "hour" and self._cron.split()[1] in ("*", "*/1", "0-23")
        return "previous hour" if is_hourly else "yesterday"

    @property
    def webhook_secrets(self) -> list[str]:
        names = self.webhook_secret or []
        return [names] if isinstance(names, str) else names

    @property
    def names_hours(self) -> bool:
        return _hours_back(self.rule(None)) is not None

    @property
    def description(self) -> str:
        return CronSim(self._cron, datetime.min).explain()

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """Yield the later firing times. They are in UTC, as Python compares local times by the wall clock."""
        times = (time.astimezone(UTC) for time in CronSim(self._cron, self.local(moment)))
        # In an hour that is repeated, cronsim gives the first 02:30 even after the second 02:10.
        return (time for time in times if time > moment)

    def span(self, due: datetime, period: Period | None) -> tuple[datetime, datetime]:
        """Return wall-clock times in the first and the last hour that the firing at `due` covers."""
        rule, clock = self.rule(period), self.local(due).replace(tzinfo=None)
        if (hours := _hours_back(rule)) is None:
            first, last = self._days(due, rule)
            return ISO_DAY.start_time(first), min(ISO_DAY.last_hour(last), clock)
        # When clocks change, cover a skipped hour too, and wait for the end of one that is repeated.
        earlier = self.local(due.astimezone(UTC) - hours * HOUR).replace(tzinfo=None)
        return min(earlier, clock - hours * HOUR), clock - min(hours, 1) * HOUR

    def _days(self, due: datetime, rule: str) -> tuple[date, date]:
        today = self._day_of(due)
        which, _, unit = rule.partition(" ")
        if unit in _UNITS:
            start = _UNITS[unit].start(today)
            return (start, today) if which == "current" else (_UNITS[unit].start(start - _DAY), start - _DAY)
        if which == "today":
            return today, today
        count = _LAST_DAYS.fullmatch(rule)
        return today - _DAY * (int(count[1]) if count else 1), today - _DAY

    @property
    def _cron(self) -> str:
        return _SHORTHANDS.get(self.cron.strip().lower(), self.cron)

    def _day_of(self, due: datetime) -> date:
        """Return a firing's local day. If clocks jump from 23:00 to midnight, that of 23:30 keeps its day."""
        before, at = self.local(due - _SECOND), self.local(due)
        if before.utcoffset() == at.utcoffset():
            return at.date()
        return min(at.date(), next(CronSim(self._cron, before.replace(tzinfo=None))).date())


def _hours_back(rule: str) -> int | None:
    return int(match[1]) if (match := _LAST_HOURS.fullmatch(rule)) else _HOUR_RULES.get(rule)


def workspace_schedule(project: Project, connection: str) -> Schedule | None:
    """Return the schedule of all tasks. Like `run --all`, it rebuilds what it makes stale by default."""
    own = project.connection(connection).schedule
    if (settings := project.settings.schedule if own is None else own) is None:
        return None
    file = TomlFile(project.root / "sqlkit.toml", "sqlkit.toml")
    return file.convert(Schedule, {"downstream": True, **settings})


def require_valid_partition_rule(schedule: Schedule | None, period: Period | None, file: TomlFile) -> None:
    if schedule and schedule.partition and not period:
        raise file.error("partition", "this task has no partitions, so its schedule takes no rule for them.")
