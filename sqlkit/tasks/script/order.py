"""Decide which dates a run of a script applies, and refuse those that would corrupt its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlkit.errors import RefusedError
from sqlkit.sql.periods import Period
from sqlkit.staging.checkpoints import Checkpoint

MAX_DATES_AT_ONCE = 1_000


@dataclass(frozen=True)
class AppliedDates:
    """The checkpoints of one task, by date and in order. Each date has one for each of its tables."""

    task: str
    period: Period | None
    checkpoints: Mapping[str, Sequence[Checkpoint]]

    @property
    def first(self) -> str:
        return min(self.checkpoints, default="")

    @property
    def last(self) -> str:
        return max(self.checkpoints, default="")

    def source(self, date: str) -> str:
        return next((checkpoint.source for checkpoint in self.checkpoints.get(date, ())), "")

    def oldest_to_replay(self, limit: int) -> str:
        """Return the earliest date that a stateful script can be rewound to. It may not be applied yet."""
        oldest = ""
        for date in sorted(self.checkpoints, reverse=True)[:limit]:
            writes = (write for checkpoint in self.checkpoints[date] for write in checkpoint.writes)
            if self.source(date) == "adoption" or any(w.differs and w.before.is_lost for w in writes):
                break
            oldest = date
        return oldest or (self.period.after(self.last) if self.period and self.last else "")

    def to_replay(self, requested: Sequence[str], limit: int) -> list[str]:
        """Return the requested dates of a stateful script, and the later ones that were applied."""
        assert self.period
        start = requested[0]
        if self.checkpoints and start < self.oldest_to_replay(limit):
            raise RefusedError(self._why_too_early(start, limit))
        dates = sorted({*requested, *(date for date in self.checkpoints if date > start)})
        begin = min(start, self.period.after(self.last)) if self.checkpoints else start
        if skipped := sorted(set(self.period.between(begin, dates[-1])).difference(dates)):
            raise RefusedError(
                f"{self.task} builds each {self.period.unit} on the one before, and {skipped[0]} was not "
                f"run. Run it from there: --from {skipped[0]} --to {dates[-1]}. If another job has built the "
                f"tables since, adopt them: sqlkit adopt {self.task} --through {skipped[-1]}"
            )
        return dates

    def require_after_first_load(self, start: str) -> None:
        if self.source(self.first) == "first load" and start < self.first:
            raise RefusedError(
                f"{start} is before the first load of {self.task}, {self.first}. {self.rebuild_advice(start)}"
            )

    def rebuild_advice(self, start: str = "") -> str:
        start = min(start or self.first, self.first) if self.source(self.first) != "adoption" else ""
        return (
            "To build its tables again from nothing, run: "
            f"sqlkit run {self.task} --rebuild --from {start or 'FIRST'} --to {self.last or 'LAST'}"
        )

    def _why_too_early(self, start: str, limit: int) -> str:
        adopted = max((date for date in self.checkpoints if self.source(date) == "adoption"), default="")
        if start <= adopted:
            cause = f"{self.task} adopted its tables through {adopted}, so their earlier rows are not known."
        elif start < self.first:
            cause = f"{self.task} builds each date on the one before, and began with {self.first}."
        else:
            cause = (
                f"{self.task} can be rewound only to {self.oldest_to_replay(limit)}: it keeps the rows of "
                f"{limit:,} dates (replay_dates under [limits]), unless its tables' columns change."
            )
        return f"{start} cannot be run now. {cause} {self.rebuild_advice(start)}"
