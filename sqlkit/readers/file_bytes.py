"""A file's bytes and text, unpacked and within the limits."""

import codecs
import gzip
import os
import zlib
from pathlib import Path

from sqlkit.errors import InputError

MB = 2**20
MAX_BYTES = 1024 * MB
"""The most that a file may hold, on disk or unpacked."""
MAX_VALUES = 200_000_000
THREADS = min(4, os.cpu_count() or 1)
_CHUNK = MB // 16
_SMALL = 16 * MB


def check_size(name: str, size: int, limit: int, what: str = "a file") -> None:
    if size > limit:
        raise InputError(f"{name} holds more than {limit // MB:,} MB, the limit for {what}. Split it.")


def check_count(name: str, count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(f"{name} holds more than {MAX_VALUES:,} values, the limit for a file. Split it.")


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path.name} is not a file.")
        check_size(path.name, path.stat().st_size, MAX_BYTES)
        with path.open("rb") as file:
            if not file.peek(2).startswith(b"\x1f\x8b"):
                return path.read_bytes()
            with gzip.open(file) as unpacked:
                if len(data := unpacked.read(_SMALL)) < _SMALL:
                    check_size(path.name, len(data), MAX_BYTES, "an unpacked file")
                    return data
                # Seeking unpacks without keeping, so a refusal takes no memory.
                check_size(path.name, unpacked.seek(MAX_BYTES + 1), MAX_BYTES, "an unpacked file")
                unpacked.seek(0)
                return unpacked.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path.name} is a damaged or incomplete gzip file.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def to_utf8(data: bytes, name: str, encoding: str, advice: str = "") -> bytes:
    """`data` as valid UTF-8, without a byte-order mark."""
    same = codecs.lookup(encoding).name == "utf-8"
    starts = range(0, len(data), _CHUNK)
    # In pieces, since a str can take four times the room of its bytes.
    pieces = codecs.iterdecode((data[start : start + _CHUNK] for start in starts), encoding)
    try:
        recoded = [piece.encode() for piece in pieces if not same]
    except UnicodeError:
        raise _not_text(name, _bad_line(data, encoding), encoding, advice) from None
    text = data if same else b"".join(recoded)
    if (nul := text.find(b"\0")) >= 0:
        raise _not_text(name, text.count(b"\n", 0, nul) + 1, encoding, advice, ", or has a NUL character")
    return text.removeprefix(codecs.BOM_UTF8)


def _bad_line(data: bytes, encoding: str) -> int:
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        return data[: error.start].decode(encoding, "replace").count("\n") + 1
    except UnicodeError:
        pass
    return 1


def _not_text(name: str, line: int, encoding: str, advice: str, other: str = "") -> InputError:
    advice = advice or (
        "Name its encoding with --encoding, such as gb18030 (Chinese Windows), cp1252 (Western) or utf-16."
    )
    return InputError(f"{name}, line {line}: this is not {encoding.upper()} text{other}. {advice}")
