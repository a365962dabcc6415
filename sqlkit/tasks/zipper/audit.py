"""Whether a zipper's tables still hold what its runs left there, and what its snapshots hold."""

from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.changes import Change
from sqlkit.staging.fingerprint import fingerprints
from sqlkit.staging.stage import Staging
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.config import ZipperConfig


def fingerprint(task: ZipperConfig, staging: Staging) -> str:
    """Of the whole target, as it is stored."""
    table = task.stored_target
    return fingerprints(staging.engine, [(table, staging.project.apply_overlays(Slice().rows(table)))])[0]


def fingerprint_after(task: ZipperConfig, staging: Staging, before: str, change: Change) -> str:
    """A fingerprint is a sum, so the rows outside the change need not be read again."""
    with staging.phase("diff"):
        sets = [
            (task.stored_target, change.expected_rows("old")),
            (task.stored_target, change.expected_rows("new")),
        ]
        parts = (map(int, each.split(":")) for each in (before, *fingerprints(staging.engine, sets)))
    return ":".join(str(whole - old + new) for whole, old, new in zip(*parts, strict=True))


def sides(task: ZipperConfig, stored: build.Source, recorded: build.Source) -> dict[str, build.Source]:
    """The tables of the check `edited_outside`."""
    mapping = task.project.mapping(task.target)
    if mapping.reshapes:
        # A mapping may give a value back in another spelling.
        written = (build.named(mapping.stored_value(c), mapping.stored_name(c.name)) for c in mapping.present)
        recorded = mapping.view(build.select(written, recorded))
    return {"stored_rows": versions.dated(task, stored), "recorded_rows": versions.dated(task, recorded)}
