"""The verbs that judge a table, and sign it off."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlkit.errors import InputError
from sqlkit.workspace.profiling import Profiling

if TYPE_CHECKING:
    from sqlkit.qa.signoff import SignoffManager
    from sqlkit.qa.table_range import TableRange
    from sqlkit.runs.signoff import SignOff
    from sqlkit.tasks.base import When


class Signing(Profiling):
    def check(
        self,
        table: str,
        value: When | None = None,
        *,
        start: When | None = None,
        end: When | None = None,
        report: str | PathLike[str] | None = None,
    ) -> list[dict[str, Any]]:
        """Each check of a table or of a task's target, the worst first. `report` is an HTML file to write."""
        from sqlkit.qa.report import report_html
        from sqlkit.qa.review import review, status

        subject, signatures = self.judged(table, value, start, end)
        found = review(subject, signatures)
        if report is not None:
            Path(report).write_text(report_html(subject, signatures, found), encoding="utf-8")
        return [
            {
                "check": each.check,
                "status": status(each.severity, each.count),
                "message": each.message,
                "count": each.count,
                "columns": list(each.columns),
                "partitions": list(each.partitions),
            }
            for each in found.results
        ]

    def sign(
        self,
        table: str,
        value: When | None = None,
        *,
        start: When | None = None,
        end: When | None = None,
        waive: Mapping[str, str] | None = None,
        note: str = "",
    ) -> dict[str, Any]:
        """Check a range and close it to writes. `waive` gives a reason for each blocking check that fails."""
        from sqlkit.qa.review import review

        self.runner().recover()
        subject, signatures = self.judged(table, value, start, end)
        before = signatures.fingerprints()
        return _described(signatures.sign(before, review(subject, signatures).results, waive or {}, note), [])

    def reopen(
        self,
        table: str,
        value: When | None = None,
        *,
        start: When | None = None,
        end: When | None = None,
        reason: str,
    ) -> list[int]:
        """Open a range to writes again. Gives the ids of the sign-offs that held it."""
        return [each.id for each in self.judged(table, value, start, end)[1].reopen(reason)]

    def signoffs(self, table: str) -> list[dict[str, Any]]:
        """A table's sign-offs, the newest first. `changed` lists the partitions that differ by now."""
        signatures = self.judged(table, None, None, None)[1]
        drift = signatures.drift()
        return [_described(each, drift.get(each.id, [])) for each in signatures.signoffs()]

    def judged(
        self, table: str, value: When | None, start: When | None, end: When | None
    ) -> tuple[TableRange, SignoffManager]:
        """It is not part of the public API."""
        from sqlkit.qa.signoff import SignoffManager

        if value is not None and (start, end) != (None, None):
            raise InputError("Give either one partition, or the ends of a range.")
        subject = self.subject(table, start, end) if value is None else self.subject(table, value, value)
        return subject, SignoffManager(subject, self.engine(), self.ledger)


def _described(signoff: SignOff, changed: list[str]) -> dict[str, Any]:
    import msgspec

    return {
        "id": signoff.id,
        "state": "changed" if changed else signoff.state,
        "start": signoff.first,
        "end": signoff.last,
        **{
            name: getattr(signoff, name)
            for name in ("user", "time", "rows", "fingerprint", "note", "waivers")
        },
        "changed": changed,
        "results": list(map(msgspec.structs.asdict, signoff.results)),
        "reopenings": list(map(msgspec.structs.asdict, signoff.reopenings)),
    }
