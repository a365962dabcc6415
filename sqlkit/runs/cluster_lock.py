"""Workspaces that publish to one cluster table take turns. A claim is an empty table in the work database."""

import hashlib
import time
from collections.abc import Iterable

import pyarrow as pa

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.runs.retention import CLAIM
from sqlkit.sql.tables import Column, Table, short_name

PATIENCE_SECONDS = 60.0
_LOOK_SECONDS = 1.0


def claim_names(prefix: str, tables: Iterable[str]) -> dict[str, str]:
    """For each table, in the order in which they must be claimed. `prefix` starts a run's work tables."""
    digests = {table: hashlib.sha256(table.encode()).hexdigest()[:12] for table in sorted(tables)}
    return {table: f"{prefix.rstrip('_')}{CLAIM}{digest}" for table, digest in digests.items()}


def claim(engine: Engine, table: str, ours: str) -> None:
    """Ours is made before we look, so of two that come at once, at least one sees the other."""
    deadline, mark = time.monotonic() + PATIENCE_SECONDS, ours[ours.rindex(CLAIM) :]
    while True:
        engine.create(Table(ours, (Column("claim", pa.string()),), comment=f"sqlkit is writing {table}"))
        others = sorted(name for name in engine.work_tables() if name.endswith(mark) and name != ours)
        if not others:
            return
        if time.monotonic() > deadline:
            raise RefusedError(
                f"Another workspace is writing {short_name(table)}, or was cut off while it did. Try again "
                f"later, or let it settle with `sqlkit runs`. If it is gone for good, drop {others[0]}."
            )
        if others[0] < ours:
            engine.drop([ours])
        time.sleep(_LOOK_SECONDS)
