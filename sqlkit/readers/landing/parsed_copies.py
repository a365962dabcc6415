"""A cache of landing files as they were parsed, so that a nightly reload parses only the new ones."""

import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
import pyarrow as pa


class ParsedCopy(msgspec.Struct, array_like=True):
    name: str
    checksum: int
    """Nothing is synced to disk, so a crash can leave a file with holes."""
    unknown_keys: list[str]


class ParsedCopies:
    """A folder of Arrow streams. Any of them may be missing or damaged, and is then not used."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, copy: ParsedCopy) -> pa.Array | None:
        with suppress(OSError):
            content = (self._folder / Path(copy.name).name).read_bytes()
            if zlib.crc32(content) == copy.checksum:
                return pa.ipc.open_stream(content).read_next_batch().column(0)
        return None

    def write(self, name: str, rows: pa.Array, unknown_keys: Collection[str]) -> ParsedCopy | None:
        sink, batch = pa.BufferOutputStream(), pa.record_batch([rows], ["row"])
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(content := sink.getvalue())
            return ParsedCopy(name, zlib.crc32(content), sorted(unknown_keys))
        return None

    def keep_only(self, copies: Iterable[ParsedCopy]) -> None:
        names = {copy.name for copy in copies}
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path.name not in names:
                    path.unlink()
