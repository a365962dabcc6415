"""Stage some days of a zipper's source, and learn all that a merge needs to know of them in one query."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.changes import Outcome
from sqlkit.staging.stage import Staging
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.config import CREATED, MODIFIED, ZipperConfig
from sqlkit.tasks.zipper.state import ZipperState

_SOURCE_HASH = "sqlkit_source_hash"
# Two values of these types are equal exactly if their texts are.
_PLAIN_KEY_TYPES = (pa.types.is_string, pa.types.is_integer, pa.types.is_date)


@dataclass(frozen=True)
class _Day:
    """One row of delivery_summary.sql."""

    partition_day: str
    row_count: int
    event_hashes: int | None
    source_hashes: int | None
    suspects: int
    key_days: int
    earliest: str | None
    latest: str | None


class Deliveries:
    """The source's rows of `days`, in the work table `rows`. `Merge` and a shadow create it."""

    def __init__(self, task: ZipperConfig, staging: Staging, days: list[str], state: ZipperState) -> None:
        self._task, self._staging, self.days, self._state = task, staging, days, state
        read = Slice.of_partitions(task.partition_column, days)
        copied = build.columns([*task.key, *task.attributes, task.partition_column])
        source_rows = build.select(copied, task.source.name, read.condition(task.source))
        staging.check_casts(source_rows, task.events, task.partition_column, days)
        source_hash = (
            staging.engine.row_hash(task.source.columns) if task.hashes_its_source else build.literal(0)
        )
        rows = versions.change_rows(task, read, build.named(source_hash, _SOURCE_HASH))
        # Change rows are stored as they are, so these serve as the new events too.
        self.rows = staging.stage("input", rows, task.file.origin, scratch=task.snapshots)
        names = ["missing_key", *([] if task.snapshots else ["unreadable_time"]), "mistyped_rows"]
        names += ["undated_deletes"] if task.deleted and not task.snapshots else []
        self._checks = [versions.check(task, name) for name in names]
        self._values = {**versions.sql_values(task, state), "partitions": days, **_key_tests(task)}
        self._summary = self._summarize()
        if not task.snapshots:
            hashes = {day: f"{d.row_count}:{d.event_hashes}" for day, d in self._summary.items()}
            staging.facts.note_fingerprints(task.events, read, self.rows, hashes)

    @property
    def source_fingerprints(self) -> dict[str, str]:
        return {day: f"{each.row_count}:{each.source_hashes}" for day, each in self._summary.items()}

    def check(self) -> tuple[list[str], list[Outcome]]:
        """Check the change rows. Return the days before the first blocked one, and the others' outcomes."""
        task, staging, days = self._task, self._staging, self.days
        checks: list[Check] = self._checks
        if not any(day.suspects for day in self._summary.values()):
            staging.pass_checks(checks)
            checks = []
        checks = [*checks, *(check for check in task.checks if not check.reads_result)]
        tables = {"input_rows": self.as_input}
        findings = staging.check(checks, self._values, tables, task.partition_column, days)
        blocked = {
            day: f.message for f in findings if f.stops_run(allow_shrink=True) for day in f.partitions or days
        }
        return split_at_block(days, blocked)

    @property
    def as_input(self) -> exp.Query:
        """The rows as checks see them in `input_rows`."""
        names = versions.change_rows(self._task, Slice()).named_selects
        return build.select(build.columns(names), self.rows)

    def latest(self, days: list[str]) -> str:
        """Return the last day on which a row of these days takes effect, or ''."""
        return max((each.latest or "" for each in self._of(days)), default="")

    def begin_after(self, latest: str, days: list[str]) -> bool:
        return all((each.earliest or "") > latest for each in self._of(days))

    def are_daily(self, days: list[str]) -> bool:
        """Return whether it is certain that no key has two rows on one day."""
        chosen = self._of(days)
        apart = all((first.latest or "") < (second.earliest or "") for first, second in pairwise(chosen))
        return apart and all(each.key_days == each.row_count for each in chosen)

    def _of(self, days: list[str]) -> list[_Day]:
        return [self._summary[day] for day in days if day in self._summary]

    def _summarize(self) -> dict[str, _Day]:
        task, staging, zero = self._task, self._staging, build.literal(0)
        conditions = [check.file.bind(self._values).args["where"].this for check in self._checks]
        values = {
            **self._values,
            "event_hash": zero if task.snapshots else staging.engine.row_hash(task.events.columns),
            "source_hash": build.column(_SOURCE_HASH),
            "is_suspect": exp.or_(*map(exp.paren, conditions)),
            "key_days": self._count_of_key_days() or exp.Max(this=zero.copy()),
            "last_day": last_effect(task, self._state),
        }
        with staging.phase("check"):
            query = versions.query(task, "delivery_summary").bind(values, {"input_rows": self.rows})
            days = [_Day(*row.values()) for row in staging.fetch(query).to_pylist()]
        return {day.partition_day: day for day in days}

    def _count_of_key_days(self) -> exp.Expr | None:
        """Return the count of distinct keys and days. It is costly, so not for a first load."""
        task = self._task
        types = [task.target.column(name).type for name in task.key]
        if not (self._state.latest and all(any(test(kind) for test in _PLAIN_KEY_TYPES) for kind in types)):
            return None
        time = build.call("coalesce", *build.columns(map(task.working_name, (MODIFIED, CREATED))))
        day = exp.func("substring", time, build.literal(1), build.literal(10))
        # Keys that run together alike only make the count too low, which is safe.
        pair = exp.Concat(expressions=[day, *map(build.text, build.columns(task.key))])
        return exp.Count(this=exp.Distinct(expressions=[pair]))


def last_effect(task: ZipperConfig, state: ZipperState) -> exp.Expr:
    values = {"day": build.column(task.partition_column), "full_extract": state.full_extract or ""}
    return versions.query(task, "last_effect").bind(values).selects[0].unalias()


def _key_tests(task: ZipperConfig) -> dict[str, Any]:
    keys, blank = build.columns(task.key), build.literal("")
    texts = [exp.func("coalesce", exp.func("trim", build.text(key)), blank) for key in keys]
    padded = (text.neq(build.text(key)).and_(text.neq(blank)) for text, key in zip(texts, keys, strict=True))
    return {"no_key": exp.or_(*(text.eq(blank) for text in texts)), "padded_key": exp.or_(*padded)}


def split_at_block(days: list[str], blocked: dict[str, str]) -> tuple[list[str], list[Outcome]]:
    if not blocked:
        return days, []
    first = min(blocked)
    stopped = [
        Outcome(day, "blocked", blocked[day])
        if day in blocked
        else Outcome(day, "skipped", f"{first} is blocked")
        for day in days
        if day >= first
    ]
    return [day for day in days if day < first], stopped
