"""The zipper's hooks. Each one calls the module that does the work."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Table
from sqlkit.sql.types import Fetch
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks.hooks import Fingerprints, FreshnessRules, HistoryTable, Key, Timeline, Write
from sqlkit.tasks.zipper import adoption, freshness, merge, repair, shadow
from sqlkit.tasks.zipper.config import ZipperConfig


class ZipperTask(ZipperConfig):
    """Merges each day's change rows, or each day's snapshot, into an SCD2 history table."""

    @property
    def written_tables(self) -> list[Table]:
        return [self.target, self.events, self.state]

    @property
    def column_writes(self) -> Sequence[Write]:
        times = [] if self.snapshots else build.columns(filter(None, (self.modified, self.created)))
        day = (
            build.call("to_date", build.call("coalesce", *times))
            if times
            else build.column(self.partition_column)
        )
        order = exp.Order(expressions=[exp.Ordered(this=day.copy(), nulls_first=True)])
        end = exp.Window(
            this=build.call("lead", day), partition_by=build.columns(self.key), order=order, over="OVER"
        )
        days = {self.start: day, self.end: end}
        days |= {name: days[repeated].copy() for name, repeated in self.repeats.items()}
        outputs = [*build.columns([*self.key, *self.attributes]), *map(build.named, days.values(), days)]
        # A version starts when one of these changes.
        version = build.columns([*self.key, *self.tracked, *self.deleted])
        return [Write(self.target.name, build.select(outputs, self.source.name, group_by=version))]

    def stage(self, staging: Staging, partitions: Sequence[str], rebuild: bool) -> StagingResult:
        return merge.Merge(self, staging).stage(partitions, rebuild)

    def shadow(self, staging: Staging, partitions: Sequence[str]) -> StagingResult:
        return shadow.stage(self, staging, partitions)

    def adopt(self, staging: Staging, through: str) -> StagingResult:
        return adoption.stage(self, staging, through)

    def repair(self, staging: Staging, keys: Sequence[Key]) -> StagingResult:
        return repair.Repair(self, staging).stage(keys)

    def find_damage(self, keys: Sequence[Key], fetch: Fetch) -> pa.Table:
        repair.require_existing_keys(self, keys, fetch)
        return fetch(repair.damaged_keys(self, keys))

    def require_repairable(self, keys: Sequence[Key] = ()) -> None:
        if wrong := next((key for key in keys if len(key) != len(self.key)), None):
            raise InputError(
                f"A key of {self.name} is {', '.join(self.key)}; '{', '.join(wrong)}' is not one."
            )

    @property
    def adoption_tables(self) -> list[Table]:
        return [self.adopted]

    @property
    def partition_table(self) -> Table:
        return self.events

    def freshness_rules(self, tables: Fingerprints, sources: Mapping[str, Table]) -> FreshnessRules:
        return freshness.ZipperFreshness(self, tables, sources[self.source.name])

    @property
    def history(self) -> HistoryTable:
        return self

    def timeline(self, tables: Fingerprints) -> Timeline:
        return freshness.timeline(self, tables)

    def has_inclusive_ends(
        self, engine: Engine, rows: exp.Query, dates: Period, open_end: str | None
    ) -> bool | None:
        return adoption.has_inclusive_ends(self, engine, rows, dates, open_end)
