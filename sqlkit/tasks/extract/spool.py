"""Rows on their way from a source to a work table.

They wait in a file, so that neither side waits for the other, and memory holds one chunk at most.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.staging.stage import Staging
from sqlkit.tasks.extract.source_table import MARK
from sqlkit.tasks.extract.watermarks import Mark

CHUNK_BYTES = 16_000_000
_TABLES_AT_ONCE = 32


class Spool:
    def __init__(self, staging: Staging, file: IO[bytes], label: str) -> None:
        self._staging, self._file, self._label = staging, file, f"{label}chunk"
        self._writer: pa.ipc.RecordBatchStreamWriter | None = None
        self.count = 0
        self.least: Mark = None
        self.greatest: Mark = None

    def add(self, rows: pa.Table) -> None:
        self._staging.engine.stop_if_cancelled()
        if not rows.num_rows:
            return
        self._writer = self._writer or pa.ipc.new_stream(self._file, rows.schema)
        self._writer.write_table(rows)
        if MARK in rows.column_names:
            least, greatest = pc.min_max(rows[MARK]).as_py().values()
            self.least = min(least, self.least) if self.count else least
            self.greatest = max(greatest, self.greatest) if self.count else greatest
        self.count += rows.num_rows

    def upload(self) -> str:
        """Upload all the rows into a work table, and return its name. There must be at least one row."""
        staging, label = self._staging, self._label
        tables = [staging.upload(f"{label}{number}", chunk) for number, chunk in enumerate(self._chunks())]
        while len(tables) > 1:
            group, tables = tables[:_TABLES_AT_ONCE], tables[_TABLES_AT_ONCE:]
            rows = build.union_all(build.select([exp.Star()], name) for name in group)
            tables.append(staging.stage(f"{label}{len(staging.created)}", build.select([exp.Star()], rows)))
        return tables[0]

    def _chunks(self) -> Iterator[pa.Table]:
        assert self._writer
        self._writer.close()
        self._file.seek(0)
        batches: list[pa.RecordBatch] = []
        for batch in pa.ipc.open_stream(self._file):
            batches.append(batch)
            if sum(b.nbytes for b in batches) >= CHUNK_BYTES:
                yield pa.Table.from_batches(batches)
                batches = []
        if batches:
            yield pa.Table.from_batches(batches)


@contextmanager
def spool_for(staging: Staging, label: str = "") -> Iterator[Spool]:
    # Not in the system's folder for temporary files, which may itself be memory.
    with tempfile.TemporaryFile(dir=staging.project.state_folder) as file:
        yield Spool(staging, file, label)
