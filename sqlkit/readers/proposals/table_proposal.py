"""Propose a table for a file: its names, types, partitions and buckets."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.readers.proposals.parsed_file import ParsedFile
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.periods import HOUR_PATTERNS, Period
from sqlkit.sql.scripts.table_file import TableFile
from sqlkit.sql.tables import Buckets, Column, Table, full_name

MAX_PARTITIONS = 1_000
"""Hive's own limit for the partitions that one statement may create."""
_MAX_NAME_LENGTH = 100
_MIN_ROWS_PER_PARTITION = 20
_ROWS_PER_BUCKET = 100_000
_PERIOD_NAMES = {"dt", "ds", "pt"}
_PERIODS = tuple(map(Period, ("yyyy-MM-dd", "yyyyMMdd", "yyyy-MM", "yyyyMM", "yyyy", *HOUR_PATTERNS)))
_TIME_NAME = re.compile(r"(^|_)(dt|ds|pt|date|day|month|year)$|日期|月份|年份")


@dataclass(frozen=True)
class TableLayout:
    partition_by: tuple[str, ...] = ()
    buckets: Buckets | None = None
    stored_as: str = "orc"


class TableProposal:
    """A proposed table for a parsed file. The Import page shows it as DDL that the user can edit."""

    def __init__(self, parsed: ParsedFile) -> None:
        self._parsed = parsed
        self.names = _column_names(parsed.headings)
        self.columns = {
            name: Column(name, guess.type, "" if heading.lower() == name else " ".join(heading.split())[:256])
            for name, heading, guess in zip(self.names, parsed.headings, parsed.guesses, strict=True)
        }

    @property
    def table_name(self) -> str:
        stem = PurePath(self._parsed.cells.name.removesuffix(".gz")).stem
        return _identifier(stem, "t_") or "imported"

    @property
    def bucketable(self) -> list[str]:
        kinds = (pa.types.is_integer, pa.types.is_string, pa.types.is_date)
        return [
            name for name, column in self.columns.items() if any(is_kind(column.type) for is_kind in kinds)
        ]

    @property
    def partitionable(self) -> dict[str, int]:
        """The columns that could partition the table, each with its number of distinct values."""
        return {
            name: len(values)
            for name, values in self._distinct.items()
            if len(self.names) > 1 and 0 < len(values) <= MAX_PARTITIONS and _are_partition_values(values)
        }

    @cached_property
    def layout(self) -> TableLayout:
        """Partition by a period that many rows share. If the partitions are large, also bucket by an id."""
        rows = self._parsed.cells.count
        periods = [
            (name, count)
            for name, count in self.partitionable.items()
            if self._period(name) and (name in _PERIOD_NAMES or 1 < count <= rows / _MIN_ROWS_PER_PARTITION)
        ]
        partition, count = min(periods, key=lambda period: period[0] not in _PERIOD_NAMES, default=("", 1))
        keys = [name for name in self.bucketable if name != partition]
        key = max(keys, key=lambda name: (name.endswith("id"), len(self._distinct[name])), default="")
        bucket_count = min(rows // count // _ROWS_PER_BUCKET, len(self._distinct[key]) // 10) if key else 0
        buckets = Buckets((key,), 2 ** bucket_count.bit_length()) if bucket_count else None
        return TableLayout((partition,) if partition else (), buckets)

    def table(self, name: str, layout: TableLayout) -> Table:
        if not re.fullmatch(r"(\w+\.)?[A-Za-z]\w*", name.strip(), re.ASCII):
            raise InputError(f"'{name}' cannot name a table. Use letters, digits and _, as in sales.orders.")
        period = self._period(layout.partition_by[0]) if layout.partition_by else None
        data_columns = [column for column in self.columns.values() if column.name not in layout.partition_by]
        if not data_columns:
            raise InputError("A table needs one column that is not a partition column.")
        partition_columns = [self.columns[column_name] for column_name in layout.partition_by]
        if period:
            partition_columns[0] = Column(
                partition_columns[0].name, pa.string(), partition_columns[0].comment
            )
        return Table(
            full_name(name),
            (*data_columns, *partition_columns),
            layout.partition_by,
            stored_as=layout.stored_as,
            properties={"sqlkit.partition.format": period.pattern} if period else {},
            buckets=layout.buckets,
        )

    @cached_property
    def _distinct(self) -> dict[str, pa.Array]:
        wanted = set(self.bucketable)
        contents = zip(self.names, self._parsed.columns, strict=True)
        return {name: _distinct_text(content) for name, (_, content) in contents if name in wanted}

    def _period(self, name: str) -> Period | None:
        column = self.columns[name]
        if pa.types.is_date(column.type):
            return _PERIODS[0]
        if not _TIME_NAME.search(name) and not _TIME_NAME.search(column.comment):
            return None
        values = [str(value).removesuffix(".0") for value in self._distinct[name].to_pylist()]
        return next((period for period in _PERIODS if all(map(period.matches, values))), None)


def read_ddl(text: str) -> Table:
    """Parse the DDL of a proposal, which the user may have edited."""
    tables = parse_tables(text, "The DDL")
    if len(tables) != 1:
        raise InputError(f"The DDL must be one CREATE TABLE, not {len(tables)}.")
    # A file of tables/ may hold a DROP or a SET, but here it would seem to have been run.
    if len(TableFile(text, "The DDL").statements) > 1:
        raise InputError("The DDL has a statement that is not a CREATE TABLE. Run that in the Workbench.")
    if tables[0].external:
        raise InputError("An import makes a managed table. Create an external one in the Workbench.")
    return tables[0]


def require_few_partitions(rows: pa.Table, table: Table) -> None:
    if (
        table.partition_by
        and (count := rows.group_by(list(table.partition_by)).aggregate([]).num_rows) > MAX_PARTITIONS
    ):
        raise InputError(
            f"By {', '.join(table.partition_by)} the file makes {count:,} partitions; "
            f"the limit for a new table is {MAX_PARTITIONS:,}. Choose a coarser column."
        )


def _distinct_text(content: Any) -> pa.Array:
    if isinstance(content, pa.Array):
        content = content.unique()
        if pa.types.is_string(content.type):
            return content
        content = content.to_pylist()
    # Replace half a Unicode character here. The load refuses it later, and says where it is.
    texts = {None if value is None else str(value).encode(errors="replace") for value in content}
    return pa.array(texts, pa.string())


def _are_partition_values(text: pa.Array) -> bool:
    """Return whether all values can name a partition: none is empty, padded or has a control character."""
    return (
        not text.null_count and not pc.any(pc.match_substring_regex(text, r"^$|^\s|\s$|[\x00-\x1f]")).as_py()
    )


def _column_names(headings: list[str]) -> list[str]:
    names: list[str] = []
    for number, heading in enumerate(headings, 1):
        # Beeline writes table.column.
        name = _identifier(re.sub(r"^[a-z]\w*\.(?=[a-z]\w*$)", "", heading), "c_") or f"c{number}"
        while name in names:
            name = f"{name}_{number}"
        names.append(name)
    return names


def _identifier(text: str, before_digit: str) -> str:
    """Return a name in lower-case ASCII, which every metastore accepts."""
    unaccented = "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c)
    )
    name = "_".join(re.findall(r"[a-z0-9]+", unaccented))[:_MAX_NAME_LENGTH]
    return f"{before_digit}{name}" if name[:1].isdigit() else name
