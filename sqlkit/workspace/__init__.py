"""The Python API. The CLI and the pages are built on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.project.redaction import redacting_all
from sqlkit.workspace.comparing import Comparing
from sqlkit.workspace.copying import Copying
from sqlkit.workspace.scripting import Scripting
from sqlkit.workspace.signing import Signing

if TYPE_CHECKING:
    from sqlkit.runs.records import Run
    from sqlkit.tasks.base import When


class Workspace(Scripting, Comparing, Signing, Copying):
    """A workspace folder, on one of its connections. Edits to its files are seen by the next call."""

    def load(
        self,
        table: str,
        *files: str | PathLike[str],
        partition: Mapping[str, object] | None = None,
        append: bool = False,
        encoding: str = "utf-8",
        header: bool = True,
        day_first: bool | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        header_line: int | None = None,
        skip_footer: int | None = None,
        null: str | Sequence[str] | None = None,
        quotes: bool | None = None,
        time_zone: str | None = None,
        dry_run: bool = False,
        allow_shrink: bool = False,
    ) -> Run:
        """Replace the partitions that the files have rows for, or add to them."""
        from sqlkit.readers import ReadOptions

        given = {name: str(value) for name, value in (partition or {}).items()}
        options = ReadOptions(
            encoding,
            header,
            given,
            day_first,
            decimal,
            sheet,
            header_line=header_line,
            null=(null,) if isinstance(null, str) else None if null is None else tuple(null),
            quotes=quotes,
            skip_footer=skip_footer,
            time_zone=time_zone,
        )
        paths = [Path(file) for file in files]
        return self._result(
            self.runner().start_load(
                table, paths, options, append=append, dry_run=dry_run, allow_shrink=allow_shrink
            )
        )

    def run(
        self,
        task: str,
        value: When | None = None,
        *,
        start: When | None = None,
        end: When | None = None,
        dry_run: bool = False,
        allow_shrink: bool = False,
        rebuild: bool = False,
        downstream: bool = False,
        only: str | Iterable[str] = (),
    ) -> Run:
        """Run a task for one partition, or from `start` to `end`, both included.

        `only` keeps to partitions in these states, and `downstream` also rebuilds what depends on them.
        """
        flags = {
            "dry_run": dry_run,
            "allow_shrink": allow_shrink,
            "rebuild": rebuild,
            "downstream": downstream,
        }
        states = only.split(",") if isinstance(only, str) else list(only)
        return self._result(self.runner().start_run(task, value, start, end, only=states, **flags))

    def resume(self, run: int) -> Run:
        """Build what a failed or cancelled run left undone."""
        return self._result(self.runner().start_resume(run))

    def status(
        self, task: str, *, start: When | None = None, end: When | None = None
    ) -> list[dict[str, Any]]:
        """Each partition with its `state`, the `reason` for it, its `rows`, and `dimension_changed`."""
        from sqlkit.runs.freshness.status import stored_states, with_running
        from sqlkit.tasks import read_task

        found = read_task(self.project(), task)
        asked = None if start is None and end is None else found.partitions(None, start, end)
        self.runner().recover()
        with redacting_all(found.project):
            states = stored_states(found, self.engine(), self.ledger, asked)
        return list(map(asdict, with_running(found, self.ledger, states)))

    def confirm(self, run: int) -> Run:
        """Publish the rows of a dry run, unless its sources or its target have changed since."""
        return self._result(self.runner().start_confirm(run))

    def undo(self, run: int | None = None) -> Run:
        """Put back what a run replaced; by default, the latest write that still stands."""
        return self._result(self.runner().start_undo(run))

    def shadow(
        self, task: str, value: When | None = None, *, start: When | None = None, end: When | None = None
    ) -> Run:
        """Build partitions beside production, and compare the two. `comparison` has the figures."""
        return self._result(self.runner().start_shadow(task, value, start, end))

    def comparison(self, run: int) -> pa.Table:
        """A shadow's row counts and totals beside production's, by partition and group."""
        from sqlkit.runs.report import COMPARISON

        if (report := self.report(run)).run.action != "shadow":
            raise InputError(f"Run {run} is no shadow.")
        found = report.comparison()
        return pa.table({name: [getattr(each, name) for each in found] for name in COMPARISON})

    def adopt(self, task: str, through: When | None = None, *, dry_run: bool = False) -> Run:
        """Record what another job has built, up to a partition. No row of the target changes."""
        return self._result(self.runner().start_adopt(task, through, dry_run=dry_run))

    def repair(
        self, task: str, keys: Iterable[object] = (), *, dry_run: bool = False, allow_shrink: bool = False
    ) -> Run:
        """Mend a zipper's damaged keys, or only `keys`. A key of several columns is a tuple."""
        return self._result(
            self.runner().start_repair(task, _keys(keys), dry_run=dry_run, allow_shrink=allow_shrink)
        )

    def damage(self, task: str, keys: Iterable[object] = ()) -> pa.Table:
        """A zipper's damaged keys, each with a count of each kind of fault. It only reads."""
        from sqlkit.masking.columns import sensitive_in
        from sqlkit.masking.sources import require_visible
        from sqlkit.masking.values import masked
        from sqlkit.tasks import read_zipper
        from sqlkit.tasks.zipper.repair import damaged_keys, require_known

        zipper, chosen = read_zipper(self.project(), task), _keys(keys)
        require_visible(zipper.project, zipper.target, zipper.key if chosen else ())
        require_known(zipper, chosen, self._fetch_unmasked)
        rows = self._fetch_unmasked(damaged_keys(zipper, chosen))
        return masked(rows, set(sensitive_in(zipper.project, zipper.target)) & set(zipper.key))

    def pin(self, run: int, pinned: bool = True) -> Run:
        """Keep a run's rows for good, or let them expire again."""
        from sqlkit.runs.retention import pin

        self.project().require_operator()
        return pin(self.ledger, run, pinned)

    def restore_sql(self, run: int) -> str:
        """Statements that put back a run's old rows from any client."""
        from sqlkit.runs.restore_script import restore_script

        report = self.report(run)
        return restore_script(report, Workspace(self.root, report.run.connection).engine())

    def tasks(self) -> list[dict[str, Any]]:
        """A summary of each task; one whose files are wrong has an `error`."""
        from sqlkit.tasks import read_tasks

        blank = dict.fromkeys(("kind", "target", "partition", "format", "description", "error"))
        return [
            {"name": name, **blank, "error": str(task)}
            if isinstance(task, InputError)
            else {
                "name": name,
                **blank,
                "kind": task.kind,
                "target": task.stored_target.short_name,
                "partition": task.partition_column,
                "format": task.period.pattern if task.period else None,
                "description": task.spec.description,
            }
            for name, task in read_tasks(self.project()).items()
        ]

    def runs(self, limit: int | None = None) -> list[Run]:
        """Runs, loads and undos on every connection, the newest first."""
        from sqlkit.runs.undo import with_undo_refusals

        self.runner().recover()
        return with_undo_refusals(self.ledger.newest(limit), self.ledger)

    def doctor(self) -> list[dict[str, Any]]:
        """Try the connection. Each remark has a `subject`, a `status` and a `message`.

        Where a mapping would help, it also has a `proposal`: TOML for the task file that `file` names.
        """
        from sqlkit.admin.doctor import diagnose

        return list(map(asdict, diagnose(self.project(), self.connection)))

    def setup(self) -> list[dict[str, Any]]:
        """Create the missing tables, with a remark on each as `doctor` gives them."""
        from sqlkit.admin.setup import set_up

        return list(map(asdict, set_up(self.project(), self.connection)))

    def new(self, name: str, kind: str = "partition") -> list[str]:
        """Make a small task that runs as it is. Gives the files that were written."""
        from sqlkit.authoring import new_task

        return list(new_task(self.project(), name, kind).files)

    def import_script(
        self,
        name: str,
        file: str | PathLike[str],
        variables: Mapping[str, str] | None = None,
        partition_format: str | None = None,
    ) -> list[str]:
        """Make a task of an INSERT OVERWRITE script. Gives the files that were written."""
        from sqlkit.authoring import import_script

        return list(import_script(self.project(), name, Path(file), variables, partition_format).files)

    def validate(self) -> list[dict[str, Any]]:
        """The workspace's faults, each with its `file`, `line` and `message`."""
        from sqlkit.authoring import validate

        return list(map(asdict, validate(self.root, self.connection)))

    def schedules(self) -> list[dict[str, Any]]:
        from sqlkit.scheduler import listing

        return schedules(self.project())

    def pause(self, *tasks: str, paused: bool = True) -> list[str]:
        """Pause or unpause these tasks' schedules, or else all. Gives their names."""
        from sqlkit.scheduler import set_paused

        return set_paused(self.project(), tasks, paused)


def _keys(given: Iterable[object]) -> list[list[str]]:
    keys = [given] if isinstance(given, str) else given
    return [list(map(str, key)) if isinstance(key, tuple | list) else [str(key)] for key in keys]
