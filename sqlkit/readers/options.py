"""What a load is told, and what it gives back."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.sql.tables import Table


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    header: bool = True
    """Use a header if a row names the table's columns. False reads text by the table's ROW FORMAT."""
    partition: Mapping[str, str] = field(default_factory=dict, hash=False)
    day_first: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    """For a file that is read with no table to go by. None has it found."""
    header_line: int | None = None
    columns: tuple[str, ...] | None = None
    """Read the file with no table to go by, and give its columns these names. '' leaves one out."""
    null: tuple[str, ...] | None = None
    """What means NULL in every column. None has the file's numbers and dates prove it."""
    quotes: bool | None = None
    skip_footer: int | None = None
    """How many rows at the end are no data. With 0, none is taken for a footer or for totals."""
    time_zone: str | None = None

    def __post_init__(self) -> None:
        try:
            # Unlike codecs.lookup, this refuses codecs such as base64 that do not give text.
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding: '{self.encoding}' is not known; try utf-8, gb18030, utf-16 or cp1252."
            ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes . or , but got '{self.decimal}'.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise InputError(
                f"A delimiter is one character, and no quote or line break: not {self.delimiter!r}."
            )
        if self.header_line is not None and (self.header_line < 1 or not self.header):
            raise InputError("--header-line counts from 1, and cannot go with --no-header.")
        if self.skip_footer is not None and self.skip_footer < 0:
            raise InputError(f"--skip-footer takes a number of rows, not {self.skip_footer}.")
        if self.null is not None:
            object.__setattr__(self, "null", tuple(marker.strip() for marker in self.null))
        try:
            _ = self.zone
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"--time-zone: '{self.time_zone}' is not known; try UTC or Asia/Shanghai."
            ) from None

    @property
    def zone(self) -> ZoneInfo | None:
        return None if self.time_zone is None else ZoneInfo(self.time_zone)


@dataclass(frozen=True)
class FileRows:
    rows: pa.Table
    notes: list[str] = field(default_factory=list)


def partition_from_options(table: Table, options: ReadOptions) -> dict[str, str]:
    """`options.partition` in the table's own spelling of names and values."""
    given: dict[str, str] = {}
    for spelt, value in options.partition.items():
        column = table.find(spelt.strip())
        if not table.partition_by:
            raise InputError(f"{table.short_name} has no partitions; leave out --partition.")
        if not column or column.name not in table.partition_by:
            columns = ", ".join(table.partition_by)
            raise InputError(f"--partition: {table.short_name} is partitioned by {columns}, not '{spelt}'.")
        if column.name in given:
            raise InputError(f"--partition names {column.name} twice.")
        if not str(value).strip():
            raise InputError(f"--partition: {column.name} needs a value.")
        from sqlkit.readers.values.partitions import given_value

        given[column.name] = given_value(table, column, str(value), options)
    return {name: given[name] for name in table.partition_by if name in given}
