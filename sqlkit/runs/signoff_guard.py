"""Keep writes out of what is signed off."""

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
    """Asks the ledger each time, since someone may sign between a preview and its confirmation."""

    def __init__(self, ledger: Ledger, connection: str) -> None:
        self._ledger, self._connection = ledger, connection

    def standing(self, table: str) -> list[SignOff]:
        return [each for each in self._ledger.signoffs(self._connection, table) if each.is_active]

    def findings(self, target: str, staged: StagingResult, lands_files: bool) -> list[CheckResult]:
        """For the gate. Where partitions can be published apart, only the signed ones are held back."""
        whole = self.standing(target) if staged.views or lands_files else []
        hits = [(signoff, [""]) for signoff in whole]
        for change in staged.changes:
            # An extract reads its last days again each time, which matters only if they would change.
            looks_back = not staged.divisible and change.slice.partitions is not None
            differing = {diff.partition for diff in change.diffs if diff.differs}
            for signoff, labels in self._hits(change):
                if labels := [label for label in labels if label in differing or not looks_back]:
                    hits.append((signoff, labels))
        if not hits:
            return []
        labels = sorted({label for _, found in hits for label in found})
        message, apart = _refusal(hits[0][0]), staged.divisible and "" not in labels
        return [CheckResult(SIGNED_OFF, "block", message, len(labels), labels * apart, wording=message)]

    def require_not_signed_off(self, target: str, steps: Iterable[Step]) -> None:
        for step in steps:
            hit = [signoff for change in step.changes for signoff, _ in self._hits(change)]
            _refuse(hit + (self.standing(target) if step.files or step.views else []))

    def _hits(self, change: Change) -> list[tuple[SignOff, list[str]]]:
        signed = [] if change.bookkeeping else self.standing(change.name)
        if (partitions := change.slice.partitions) is None:
            return [(signoff, [""]) for signoff in signed]
        # A table that stands for a landing folder has partitions that its users do not see.
        found = (
            (each, [partition_label(p) for p in partitions if change.of_files or each.covers(p[0])])
            for each in signed
        )
        return [(signoff, labels) for signoff, labels in found if labels]


def require_not_signed_off(project: Project, connection: str, table: str) -> None:
    """For what would change a stored table without a run, such as dropping it."""
    _refuse(SignoffGuard(Ledger(project.state_folder), connection).standing(table))


def _refuse(signed: Sequence[SignOff]) -> None:
    if signed:
        raise RefusedError(_refusal(signed[0]))


def _refusal(signoff: SignOff) -> str:
    return (
        f"{signoff.title} was signed off by {signoff.user} on {signoff.time:%Y-%m-%d}. "
        "Reopen it first, on the QA page or with `sqlkit reopen`."
    )
