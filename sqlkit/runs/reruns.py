"""Reruns: partitions whose SQL, sources and stored rows are all as an earlier run left them.

The stored rows and the new ones are then both the SELECT's answer, so a difference is the SELECT's own doing.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sqlkit.checks.check import CheckResult
from sqlkit.runs.freshness.builds import BuildRecorder, builds_of
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import NOT_REPEATABLE, Build
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import StagingResult
from sqlkit.tasks import Task
from sqlkit.tasks.select_task import SelectTask

_CAUSE = (
    "The SELECT is not repeatable: it gave other rows, though its SQL and its sources have not changed. "
    "Look for ties in the ORDER BY of a row_number or a LIMIT, an unsorted collect_list, or a sum of doubles "
    "that is rounded."
)


class Reruns:
    """Those of one step. `Staging` asks for them, and keeps the stored rows where only noise differs."""

    def __init__(self, task: Task, recorder: BuildRecorder, ledger: Ledger) -> None:
        self._task, self._recorder, self._ledger = task, recorder, ledger
        self._found: set[str] = set()

    def among(self, change: Change) -> set[str]:
        """The reruns among the partitions that `change` would change."""
        task = self._task
        if not isinstance(task, SelectTask) or change.name != task.stored_target.name:
            return set()
        earlier = builds_of(task, self._ledger)
        if not (built := [d.partition for d in change.diffs if d.differs and d.partition in earlier]):
            return set()
        # The record that today's sources and the stored rows would make.
        standing = self._recorder.builds(StagingResult(built, [change.reversed()]))
        same = [build for build in standing if any(self._is(build, e) for e in earlier[build.partition])]
        adopted = self._adopted() if same else []
        self._found = {b.partition for b in same if not any(self._is(b, each) for each in adopted)}
        return self._found

    def findings(self, changes: Sequence[Change]) -> list[CheckResult]:
        diffs = (diff for change in changes if change.is_user_data for diff in change.diffs)
        partitions = [diff.partition for diff in diffs if diff.differs and diff.partition in self._found]
        if not partitions:
            return []
        where = list(filter(None, partitions))
        return [CheckResult(NOT_REPEATABLE, "warn", _CAUSE, len(partitions), where, wording=_CAUSE)]

    def _is(self, standing: Build, earlier: Build) -> bool:
        same = replace(earlier, recipe=standing.recipe) == standing
        return same and (earlier.recipe == standing.recipe or self._task.has_recipe(earlier.recipe))

    def _adopted(self) -> list[Build]:
        """An adoption records rows that the SELECT never gave."""
        runs = self._ledger.newest(None, self._task.stored_target.name, self._task.project.connection_name)
        steps = (step for run in runs if run.action == "adopt" for step in self._ledger.steps(run.id))
        return [build for step in steps for build in step.builds]
