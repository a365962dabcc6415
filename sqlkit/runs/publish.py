"""Write a staged step, and find out what a table holds after a write that may have been cut short."""

import filecmp
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import EngineError, RefusedError
from sqlkit.runs.records import Step, reversal
from sqlkit.sql import build
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Change, Version, view_mark
from sqlkit.staging.fingerprint import fingerprints, has_other_rows

_CALM_SECONDS = 1.0
_MOST_LOOKS = 30
# Readers skip hidden files, so none sees half of this one.
_INCOMING = ".sqlkit-incoming"


class Publisher:
    def __init__(self, engine: Engine, root: Path, target: str | None = None) -> None:
        """`target` is the table whose permission covers sqlkit's own tables beside it."""
        self._engine, self._root, self._target = engine, root, target

    def write(self, step: Step) -> None:
        if step.changes:
            self._engine.replace([change.replacement() for change in step.changes])
        for file in step.files:
            self._put(self._root / file.path, file.new)
        for view in step.views:
            self._engine.replace_view(view.name, view.query)

    def not_holding(self, side: Version, steps: Sequence[Step]) -> list[str]:
        """The tables and files that do not hold exactly their old, or their new, content."""
        changes = [change for step in steps for change in step.changes]
        if reshaped := [change.table.short_name for change in changes if not self._fits(change)]:
            return [f"the columns of {name}" for name in dict.fromkeys(reshaped)]
        found = fingerprints(
            self._engine,
            [(c.table, rows) for c in changes for rows in (c.current_rows(), c.expected_rows(side))],
        )
        pairs = zip(changes, found[::2], found[1::2], strict=True)
        tables = [change.table.short_name for change, stored, expected in pairs if stored != expected]
        files = [f.path for step in steps for f in step.files if not self._holds(f.path, getattr(f, side))]
        views = [
            short_name(view.name)
            for step in steps
            for view in step.views
            if view_mark(self._engine.view_text(view.name)) != view_mark(getattr(view, side))
        ]
        return list(dict.fromkeys([*tables, *files, *views]))

    def settle(self, step: Step, cut_short: bool) -> Version | Literal["restored", "disturbed"]:
        """What the step's targets hold. A half-made write is put back, unless another has written too."""
        if cut_short and step.changes and not self._engine.embedded:
            self._wait_for_calm(step)
        for file in step.files:
            (self._root / file.path).with_name(_INCOMING).unlink(missing_ok=True)
        for side in ("new", "old"):
            if not self.not_holding(side, [step]):
                return side
        for change in step.changes:
            known = [change.expected_rows("old"), change.expected_rows("new")]
            # An embedded write is one transaction, so a mixture is never its doing.
            if self._engine.embedded or has_other_rows(
                self._engine, change.table, change.current_rows(), known
            ):
                return "disturbed"
        if step.views or not all(
            self._holds(f.path, f.old) or self._holds(f.path, f.new) for f in step.files
        ):
            return "disturbed"
        try:
            self.write(reversal(step.number, [step]))
        except EngineError as error:
            raise EngineError(
                f"The write was cut short, and rows may be missing. Putting the old ones back failed too: "
                f"{str(error).rstrip('.')}. They are safe in {', '.join(step.old_copies)}."
            ) from None
        return "disturbed" if self.not_holding("old", [step]) else "restored"

    def _fits(self, change: Change) -> bool:
        """Whether the kept rows can stand for the stored ones, and be written in their place exactly."""
        engine, table = (
            self._engine,
            replace(change.table, kept_for=self._target if change.bookkeeping else None),
        )
        if not engine.embedded:
            return set(map(str.lower, engine.describe(table.name).names)) == set(map(str.lower, table.names))
        with suppress(RefusedError):
            engine.prepare(table, written=True)
            return True
        try:
            engine.prepare(table)
        except RefusedError:
            return False
        # A column that was added since is no obstacle while it is blank in the slice.
        stored = engine.describe(table.name)
        if not (extra := [name for name in stored.names if not table.find(name)]):
            return False
        filled = build.any_of([column.is_(exp.null()).not_() for column in build.columns(extra)])
        rows = build.select([build.literal(1)], change.slice.rows(stored), filled)
        return not engine.query(rows.limit(1)).num_rows

    def _wait_for_calm(self, step: Step) -> None:
        """A statement can outlive its link or its cancel, and land after we have looked."""
        # The repair may be what was cut short.
        for rows in (step.changes[0].new, step.changes[0].old):
            self._engine.stop_writing(rows)
        targets, before = [(change.table, change.current_rows()) for change in step.changes], None
        for _ in range(_MOST_LOOKS):
            if before == (before := fingerprints(self._engine, targets)):
                return
            time.sleep(_CALM_SECONDS)
        raise EngineError("The table is still being written.")

    def _holds(self, path: str, copy: str | None) -> bool:
        target = self._root / path
        if copy is None or not target.exists():
            return copy is None and not target.exists()
        return same_content(target, self._root / copy)

    def _put(self, target: Path, copy: str | None) -> None:
        if copy is None:
            target.unlink(missing_ok=True)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        hidden = target.with_name(_INCOMING)
        shutil.copyfile(self._root / copy, hidden)
        with hidden.open("r+b") as written:
            os.fsync(written.fileno())
        hidden.replace(target)


def same_content(one: Path, other: Path) -> bool:
    # filecmp remembers answers by size and time, which a quick rewrite can leave unchanged.
    filecmp.clear_cache()
    return filecmp.cmp(one, other, shallow=False)
