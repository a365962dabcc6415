"""The options and the result of reading a file."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import pyarrow as pa

from sqlkit.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file: the options of `sqlkit load` and of the Import page.

    None means that the reader works the option out from the file, and refuses the file if it is ambiguous.
    """

    encoding: str = "utf-8"
    header: bool = True
    """Use a header if a row names the table's columns. False reads text by the table's ROW FORMAT."""
    partition: Mapping[str, str] = field(default_factory=dict, hash=False)
    day_first: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    """Applies only when the file is read without a table."""
    header_line: int | None = None
    columns: tuple[str, ...] | None = None
    """Read the file without a table, and give its columns these names. The name '' leaves a column out."""
    null: tuple[str, ...] | None = None
    """The texts that mean NULL in every column. By default, those found in number and date columns."""
    quotes: bool | None = None
    skip_footer: int | None = None
    """How many rows at the end are not data. 0 turns off the detection of footers and totals."""
    time_zone: str | None = None

    def __post_init__(self) -> None:
        try:
            # Unlike codecs.lookup, this refuses codecs such as base64 that do not give text.
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"--encoding: '{self.encoding}' is not known; try utf-8, gb18030, utf-16 or cp1252."
            ) from error
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes . or , but got '{self.decimal}'.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise InputError(
                f"A delimiter is one character, and not a quote or a line break. Got {self.delimiter!r}."
            )
        if self.header_line is not None and (self.header_line < 1 or not self.header):
            raise InputError("--header-line counts from 1, and cannot go with --no-header.")
        if self.skip_footer is not None and self.skip_footer < 0:
            raise InputError(f"--skip-footer takes a number of rows, not {self.skip_footer}.")
        if self.null is not None:
            object.__setattr__(self, "null", tuple(marker.strip() for marker in self.null))
        try:
            _ = self.zone
        except (KeyError, ValueError, OSError) as error:
            raise InputError(
                f"--time-zone: '{self.time_zone}' is not known; try UTC or Asia/Shanghai."
            ) from error

    @property
    def zone(self) -> ZoneInfo | None:
        return None if self.time_zone is None else ZoneInfo(self.time_zone)


@dataclass(frozen=True)
class FileRows:
    """The rows that were read, with notes for the user on what was skipped, converted or doubtful."""

    rows: pa.Table
    notes: list[str] = field(default_factory=list)
