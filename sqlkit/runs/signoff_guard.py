"""Refuse writes to partitions that are signed off."""

from collections.abc import Iterable, Sequence

from sqlkit.checks.check import CheckResult
from sqlkit.errors import RefusedError
from sqlkit.project import Project
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Step
from sqlkit.runs.signoff import SIGNED_OFF, SignOff
from sqlkit.sql.slices import partition_label
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import StagingResult


class SignoffGuard:
    """Compares changes with the sign-offs: once for the gate, and again just before publishing.

    It reads the ledger each time, since someone may sign between a preview and its confirmation.
    """

    def __init__(self, ledger: Ledger, connection: str) -> None:
        self._ledger, self._connection = ledger, connection

    def active_signoffs(self, table: str) -> list[SignOff]:
        return [signoff for signoff in self._ledger.signoffs(self._connection, table) if signoff.is_active]

    def findings(self, target: str, staged: StagingResult, lands_files: bool) -> list[CheckResult]:
        """Return a blocking result for the gate. In a divisible step it blocks only the signed partitions."""
        table_signoffs = self.active_signoffs(target) if staged.views or lands_files else []
        overlaps = [(signoff, [""]) for signoff in table_signoffs]
        for change in staged.changes:
            # An extract reads its last days again each time, which matters only if they would change.
            only_if_changed = not staged.divisible and change.is_by_partition
            differing = {diff.partition for diff in change.diffs if diff.differs}
            for signoff, labels in self._overlaps(change):
                if labels := [label for label in labels if label in differing or not only_if_changed]:
                    overlaps.append((signoff, labels))
        if not overlaps:
            return []
        labels = sorted({label for _, covered in overlaps for label in covered})
        message, by_partition = _refusal(overlaps[0][0]), staged.divisible and "" not in labels
        return [
            CheckResult(SIGNED_OFF, "block", message, len(labels), labels * by_partition, wording=message)
        ]

    def require_not_signed_off(self, target: str, steps: Iterable[Step]) -> None:
        for step in steps:
            signed = [signoff for change in step.changes for signoff, _ in self._overlaps(change)]
            _refuse(signed + (self.active_signoffs(target) if step.files or step.views else []))

    def _overlaps(self, change: Change) -> list[tuple[SignOff, list[str]]]:
        signed = [] if change.bookkeeping else self.active_signoffs(change.name)
        if (partitions := change.slice.partitions) is None:
            return [(signoff, [""]) for signoff in signed]
        # The partitions of a landing table are files, which a sign-off's range does not name.
        covered = (
            (signoff, [partition_label(p) for p in partitions if change.of_files or signoff.covers_stored(p)])
            for signoff in signed
        )
        return [(signoff, labels) for signoff, labels in covered if labels]


def require_not_signed_off(project: Project, connection: str, table: str) -> None:
    """Refuse a change that is made without a run, such as dropping the table."""
    _refuse(SignoffGuard(Ledger(project.state_folder), connection).active_signoffs(table))


def _refuse(signed: Sequence[SignOff]) -> None:
    if signed:
        raise RefusedError(_refusal(signed[0]))


def _refusal(signoff: SignOff) -> str:
    return (
        f"{signoff.title} was signed off by {signoff.user} on {signoff.time:%Y-%m-%d}. "
        "Reopen it first, on the QA page or with `sqlkit reopen`."
    )
