"""How far a zipper has been built."""

from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.engines import Engine
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.task_states import TaskStates
from sqlkit.sql import build
from sqlkit.tasks.hooks import PartitionStatus
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.state import ZipperState, read_state
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui.queries import Fetch, column_text

DAMAGED = "damaged"
FAULTS = {
    "doubled": "Doubled rows",
    "empty_versions": "Empty versions",
    "overlapping": "Overlaps",
    "open_rows": "Open rows",
    "gaps": "Gaps",
    "unreadable": "Unreadable rows",
}


@dataclass(frozen=True)
class Progress:
    state: ZipperState
    last_day: date | None
    """The last day that the versions speak for; None if none can be read."""
    has_rows: bool
    is_own: bool
    """sqlkit made every version, and their number is still the same."""


def progress(task: ZipperTask, fetch: Fetch) -> Progress:
    state, start = read_state(fetch, task.state), column_text(task.target, task.start)
    is_day = exp.RegexpLike(this=start, expression=build.literal(task.dates.regex))
    ends = [
        build.named(exp.Max(this=build.when(is_day, start)), "latest"),
        build.named(build.count(), "total"),
    ]
    [(latest, count)] = (row.values() for row in fetch(build.select(ends, task.target.name)).to_pylist())
    days = [task.period.end(state.through)] if state.through else []
    if latest:
        # February 30 passes for a day in SQL.
        days.append(task.dates.start(latest) if task.dates.matches(latest) else date(int(latest[:4]), 1, 1))
    is_own = not state.adopted_through and count == state.versions
    return Progress(state, max(days) if latest else None, count > 0, is_own)


def damage(task: ZipperTask, fetch: Fetch) -> dict[str, int]:
    """How many keys are damaged (`DAMAGED`), and how many have each kind of fault."""
    least = {**dict.fromkeys(FAULTS, 1), "open_rows": 2}
    keys = [
        exp.Count(this=build.when(build.column(name) >= n, build.literal(1))) for name, n in least.items()
    ]
    outputs = map(build.named, [build.count(), *keys], [DAMAGED, *FAULTS])
    return dict(fetch(build.select(outputs, versions.damage_counts(task, task.target.name))).to_pylist()[0])


def delivered(task: ZipperTask, fetch: Fetch, since: str = "") -> dict[str, int]:
    """The source's partitions in order, each with its number of change rows."""
    day = column_text(task.source, task.partition_column)
    counts = fetch(build.select([day, build.count()], task.source.name, day >= build.literal(since), [day]))
    pairs = zip(counts[0].to_pylist(), counts[1].to_pylist(), strict=True)
    return dict(sorted(pair for pair in pairs if pair[0] and task.period.matches(pair[0])))


def due(task: ZipperTask, engine: Engine, workspace: Workspace) -> list[PartitionStatus]:
    """The days that a merge has work for, as `status` has them: never merged, corrected since, or failed."""
    with engine.session():
        survey = TaskStates(
            task, TableFingerprints(engine, task.project, workspace.ledger, trust_metadata=True)
        )
        states = survey.states(survey.expected, count_rows=False)
        return [each for each in states if survey.has_work(each)]
