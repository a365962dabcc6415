"""Keep the parsed files of tables/ on disk, so that a command need not parse hundreds of them again."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import pyarrow as pa
import sqlglot

from sqlkit import sql
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.tables import Table

_MAX_REMEMBERED = 4096
_parsed: dict[str, list[Table]] = {}


def parse_table_files(texts: Mapping[str, str], state_folder: Path) -> dict[str, list[Table]]:
    """Return the tables of each file, given its text by its name. A file that was parsed before is not."""
    keys = {
        name: hashlib.sha256(f"{_parser_version()} {name} {text}".encode()).hexdigest()
        for name, text in texts.items()
    }
    found = {key: tables for key in keys.values() if (tables := _parsed.get(key)) is not None}
    path = state_folder / "cache" / "tables.msgpack"
    if len(found) < len(keys):
        with suppress(OSError, ValueError, msgspec.DecodeError):
            found |= msgspec.msgpack.decode(
                path.read_bytes(), type=dict[str, list[Table]], dec_hook=_decode_type
            )
    unread = {key: parse_tables(texts[name], name) for name, key in keys.items() if key not in found}
    current = {key: unread[key] if key in unread else found[key] for key in keys.values()}
    if unread:
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(msgspec.msgpack.encode(current, enc_hook=_encode_type))
    if len(_parsed) > _MAX_REMEMBERED:
        _parsed.clear()
    _parsed.update(current)
    return {name: current[key] for name, key in keys.items()}


@cache
def _parser_version() -> str:
    """Return what changes with an upgrade, even one that keeps the version number."""
    files = sorted(Path(sql.__file__).parent.rglob("*.py"))
    return f"{sqlglot.__version__} {hash(tuple(path.stat().st_mtime_ns for path in files))}"


def _encode_type(kind: pa.DataType) -> memoryview:
    return memoryview(pa.schema([("", kind)]).serialize())


def _decode_type(_: type, content: bytes) -> pa.DataType:
    return pa.ipc.read_schema(pa.py_buffer(content)).field(0).type
