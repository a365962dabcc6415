"""The record of a run that leads others: it adds up theirs."""

from collections import Counter

from sqlkit.project import Settings
from sqlkit.runs.journal import Journal
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import PROBLEMS, Run, RunState, now


def journal_of(ledger: Ledger, run: Run, settings: Settings) -> Journal:
    return (BackfillJournal if run.is_parent else Journal)(ledger, run, settings)


class BackfillJournal(Journal):
    def finish(self, state: RunState, cause: str = "") -> None:
        run, ledger = self.run, self.ledger
        for part in ledger.parts(run.id) if state != "preview" else ():
            if part.state == "preview":
                Journal(ledger, part, self.settings).finish("discarded", "The preview was discarded.")
        parts = ledger.parts(run.id)
        # After a resume, a partition's last outcome holds.
        last = {
            (p.name, o.partition): o.status for p in parts for s in ledger.steps(p.id) for o in s.outcomes
        }
        run.outcomes = dict(Counter(last.values()))
        failed = [part for part in {p.name: p for p in parts}.values() if not part.ok]
        counted = [part for part in parts if part.write_order or part.can_confirm]
        run.added, run.changed, run.removed = (
            sum(getattr(part, name) for part in counted) for name in ("added", "changed", "removed")
        )
        troubled = failed or any(status in run.outcomes for status in PROBLEMS)
        broken = not counted and any(part.state == "failed" for part in parts)
        if any(part.active or part.state == "unknown" for part in parts):
            state = "unknown"
        elif (state == "done" and troubled) or (state == "preview" and broken):
            state = "failed"
        run.state, run.finished, run.phase = state, now(), ""
        run.timings = dict(sum((Counter(part.timings) for part in parts), Counter()))
        run.expires = min((part.expires for part in counted if part.expires), default=None)
        if not cause and failed:
            cause = failed[0].problem
        run.message = f"{cause} {self._sum_up(parts, counted, bool(cause))}".strip()
        with ledger.transaction():
            # A bare undo takes the latest write, which must be the whole and not its last part.
            if any(part.write_order > run.write_order for part in parts):
                run.write_order = ledger.count_write(run.connection, [])
            self.save()

    def _sum_up(self, parts: list[Run], counted: list[Run], has_cause: bool) -> str:
        run = self.run
        if run.state == "unknown":
            return ""
        if not counted:
            if has_cause:
                return "Nothing was written."
            return (
                "No change: these partitions are up to date." if parts else "No partition is in that state."
            )
        verb = "Would write" if run.state == "preview" else "Restored" if run.undoes else "Wrote"
        tables = list(dict.fromkeys(part.short_target for part in counted))
        what = tables[0] if len(tables) == 1 else f"{len(tables)} tables"
        return f"{verb} {what}: {run.added:,} added, {run.changed:,} changed, {run.removed:,} removed."
