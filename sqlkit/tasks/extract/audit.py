"""Compare the rows from before an extract's look-back with the target.

That finds rows which came late, were changed with no new watermark or were deleted, and a watermark that a
wrong clock has pushed ahead.
"""

from dataclasses import replace

from sqlglot import exp

from sqlkit.checks.check import Check, CheckResult
from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.staging.stage import Staging, built_in_query
from sqlkit.tasks.extract.config import ExtractConfig
from sqlkit.tasks.extract.source_table import SourceTable, preference
from sqlkit.tasks.extract.spool import Spool
from sqlkit.tasks.extract.watermarks import SECOND, Mark, Window

_FAULT = "sqlkit_fault"
_MESSAGES = {
    "missed_rows": "Rows from before the look-back that the source has and the target lacks: {count}. "
    "Copy them with --from and --to, or with --rebuild.",
    "changed_rows": "Rows from before the look-back that differ from the source's: {count}. "
    "Copy them with --from and --to, or with --rebuild.",
    "deleted_rows": "Rows of the target that the source no longer has: {count}. --rebuild removes them.",
}
_UNREADABLE = (
    "The rows from before the look-back were not compared, since the source has a value there that the "
    "target cannot hold. A preview with --rebuild names it."
)


class Audit:
    def __init__(self, task: ExtractConfig, staging: Staging, spool: Spool) -> None:
        self._task, self._staging, self._spool = task, staging, spool
        named = (*task.key, *task.watermark)
        present = [column for column in task.copied if column in task.present or column.name in named]
        self._columns = [column for column in present if task.spec.audit is True or column.name in named]
        self.has_rows = False

    def read(self, source: SourceTable, earlier: Window) -> None:
        """Call it last: an unreadable row leaves the source in the middle of a result."""
        try:
            for rows in source.batches(earlier, self._columns):
                self._spool.add(rows)
        except InputError:
            self._staging.findings.append(
                CheckResult("not_compared", "warn", _UNREADABLE, 1, wording=_UNREADABLE)
            )
        else:
            self.has_rows = bool(self._spool.count)

    def compare(self, inputs: build.Source, stop: Mark, shared: bool) -> None:
        """`inputs` are the rows that the run has read, up to `stop`."""
        task, staging = self._task, self._staging
        # What is older than all that the source has was purged there, and is meant to stay.
        kept_since = Window(task.scale.floor(self._spool.least, SECOND))
        sees_all = stop is None and not shared
        values = {
            "key": build.columns(task.key),
            "preference": preference(self._columns),
            "row_hash": staging.engine.row_hash(self._columns),
            "is_later": exp.false()
            if stop is None
            else task.within(Window(task.scale.ceiling(stop, SECOND))),
            "is_expected": task.within(kept_since) if sees_all else exp.false(),
        }
        old = built_in_query("latest_rows").bind(values, {"input_rows": self._spool.upload()})
        sides = {"source_rows": old, "target_rows": task.target.name, "input_rows": inputs}
        faults = staging.stage("audit", packaged_query(__file__, "extract_audit").bind(values, sides))
        with staging.phase("check"):
            found = staging.fetch(build.select([build.column(_FAULT)], faults).distinct())[0].to_pylist()
        for name, message in _MESSAGES.items():
            if name not in found:
                staging.findings.append(CheckResult(name, "warn"))
                continue
            check = Check.from_condition(name, "warn", "", "", exp.true(), task.file.origin)
            keys = build.select(build.columns(task.key), faults, build.column(_FAULT).eq(name))
            staging.check([replace(check, message=message)], {}, {"new_rows": keys}, None, None)
