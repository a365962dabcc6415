"""Which write? Find the run that last changed a partition, and whether its rows are still that run's."""

from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.engines import ConnectError, Engine
from sqlkit.errors import EngineError
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run
from sqlkit.sql import build
from sqlkit.sql.slices import PeriodColumns
from sqlkit.staging.changes import Change
from sqlkit.staging.diff import Diff
from sqlkit.staging.fingerprint import fingerprints
from sqlkit.table_range import TableRange


@dataclass(frozen=True)
class LastWrite:
    run: Run | None = None
    """The last run that changed the partition, and has not been undone."""
    is_overwritten: bool = False
    """Something outside the workspace has changed the rows since."""


def last_write(source: TableRange, partition: str, ledger: Ledger, engine: Engine) -> LastWrite:
    project = source.project
    stored, partition = project.stored(source.table), partition if source.table.partition_by else ""
    runs = [run for run in ledger.newest(None, stored.name, project.connection_name) if run.is_in_effect]
    for run in sorted(runs, key=lambda run: -run.write_order):
        for step in reversed(ledger.published_steps(run.id)):
            for change in (change for change in step.changes if change.name == stored.name):
                if diffs := _diffs_of(change, partition):
                    columns = PeriodColumns.of(stored)
                    return LastWrite(run, _is_overwritten(run, change, diffs, columns, partition, engine))
    return LastWrite()


def _diffs_of(change: Change, partition: str) -> list[Diff]:
    """Return the change's diffs that cover a partition, if they have a difference."""

    def covers(label: str) -> bool:
        return f"{label}/".startswith(f"{partition}/") or f"{partition}/".startswith(f"{label}/")

    in_slice = change.slice.partitions is None or any(covers("/".join(p)) for p in change.slice.partitions)
    diffs = [diff for diff in change.diffs if (covers(diff.partition) if diff.partition else in_slice)]
    return diffs if any(diff.differs for diff in diffs) else []


def _is_overwritten(
    run: Run, change: Change, diffs: list[Diff], columns: PeriodColumns, partition: str, engine: Engine
) -> bool:
    if change.slice.keys:
        return False

    def rows(copy: str | None) -> exp.Query:
        where = columns.label.eq(build.literal(partition)) if partition else None
        return build.select([exp.Star()], change.slice.rows(change.table, copy), where)

    try:
        if run.keeps_rows:
            stored, published = fingerprints(
                engine, [(change.table, rows(None)), (change.table, rows(change.new))]
            )
            return stored != published
    except ConnectError:
        raise
    except EngineError:
        # The reading account may not see work tables. The ledger still has the row count.
        pass
    if change.is_by_partition == bool(partition):
        with suppress(EngineError):
            count = engine.query(build.select([build.count()], rows(None)))[0][0].as_py()
            return bool(count != sum(diff.after for diff in diffs))
    return False
