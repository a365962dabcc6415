"""The definition of a table: its columns, partitions, storage format and properties."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.periods import Period
from sqlkit.sql.types import SIZED_TEXT, arrow_type, format_type, hive_type, in_nanoseconds, parse_type

DEFAULT_DATABASE = "default"
# Hive's virtual column: the file that a row was read from.
FILE_COLUMN = "input__file__name"
# On a cluster, a table replaces the landing folder, and this column replaces FILE_COLUMN.
LANDED_FILE_COLUMN = "sqlkit_file"

PARTITION_FORMAT = "sqlkit.partition.format"
SENSITIVE = "sqlkit.sensitive.columns"
NANOSECONDS = "sqlkit.nanoseconds"
"""The table property that lists the columns whose timestamps have nine decimal places, not six."""
MAX_BUCKETS = 100_000
MAX_COLUMNS = 2_000
LAZY_SERDE = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
JSON_SERDE = "org.apache.hive.hcatalog.data.JsonSerDe"
# The SerDe property behind each part of ROW FORMAT DELIMITED. "colelction" is Hive 2's own typo.
TEXT_PROPERTIES = {
    "fields": "field.delim",
    "items": "colelction.delim",
    "map_keys": "mapkey.delim",
    "null": "serialization.null.format",
    "escape": "escape.delim",
}
_HOUR_NAME = re.compile(r"(\w+_|[dp])?(h|hh|hr|hours?)(_id|id)?")
_DEEP_SEPARATORS = (4, 5, 6, 7, 8, 11, *range(14, 27), *range(28, 32), *range(128, 256))


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    comment: str = ""
    declared: str = ""
    """The type as the DDL gives it, if it contains a char or a varchar. Arrow cannot express those."""

    @property
    def hive_type(self) -> exp.DataType:
        return parse_type(self.declared) if self.declared else hive_type(self.type)

    @property
    def formatted_type(self) -> str:
        """The type as DESCRIBE shows it."""
        return format_type(self.hive_type)

    @property
    def label(self) -> str:
        return self.comment or self.name


@dataclass(frozen=True)
class TextFormat:
    """A text table's `ROW FORMAT DELIMITED`, with Hive's defaults."""

    fields: str = "\x01"
    items: str = "\x02"
    map_keys: str = "\x03"
    null: str = "\\N"
    escape: str | None = None

    @property
    def separators(self) -> list[int]:
        """The byte that separates values at each level of nesting, starting with that between fields."""
        return [_byte(self.fields, 1), _byte(self.items, 2), _byte(self.map_keys, 3), *_DEEP_SEPARATORS]

    @property
    def escape_byte(self) -> int:
        return _byte(self.escape or "", ord("\\"))


@dataclass(frozen=True)
class Buckets:
    """`CLUSTERED BY (columns) SORTED BY (sorted_by) INTO count BUCKETS`."""

    columns: tuple[str, ...]
    count: int
    sorted_by: tuple[tuple[str, bool], ...] = ()
    """Each column's name, and whether its order is descending."""


@dataclass(frozen=True)
class Table:
    """A table's definition, whether it comes from tables/, from a script or from an engine's DESCRIBE.

    Tasks, readers and engines all describe tables to each other with it. `ddl` parses and generates its
    DDL.
    """

    name: str
    """`database.table`, in lower case."""
    columns: tuple[Column, ...]
    """Every column, the partition columns last."""
    partition_by: tuple[str, ...] = ()
    comment: str = ""
    stored_as: str = "orc"
    """`textfile`, `json`, `orc`, `parquet` and so on."""
    text_format: TextFormat = TextFormat()
    external: bool = False
    location: str | None = None
    properties: Mapping[str, str] = field(default_factory=dict, hash=False)
    kept_for: str | None = None
    """For one of sqlkit's own tables: the name of the target table that it belongs to."""
    overwritable: bool = False
    """It may be written even if the stored table is external."""
    buckets: Buckets | None = None
    serde: str = ""
    """The class after ROW FORMAT SERDE, unless `stored_as` implies it."""
    serde_properties: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The SerDe properties that are not part of `text_format`."""
    file_classes: tuple[str, str] | None = None
    """The classes after INPUTFORMAT and OUTPUTFORMAT, such as LZO's, unless `stored_as` implies them."""

    @property
    def file_columns(self) -> tuple[Column, ...]:
        """The columns that a data file holds: all but the partition columns."""
        return tuple(column for column in self.columns if column.name not in self.partition_by)

    @property
    def bucketing_version(self) -> int:
        return 2 if self.properties.get("bucketing_version") == "2" else 1

    def setting(self, name: str, default: str = "") -> str:
        """Return a SerDe setting. As in Hive, a table property takes precedence over a SerDe property."""
        return self.properties.get(name, self.serde_properties.get(name, default))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def short_name(self) -> str:
        return short_name(self.name)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((column.name, column.type) for column in self.columns)

    @property
    def period(self) -> Period | None:
        """The date format of the first partition column, or of the first two, if the DDL declares one."""
        pattern = self.properties.get(PARTITION_FORMAT)
        return Period(pattern) if pattern else None

    @property
    def as_whole(self) -> "Table":
        """The table with its partition columns as ordinary ones, for reading all its rows as one set."""
        return replace(self, partition_by=()) if self.partition_by else self

    def find(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        raise InputError(f"{self.short_name} has no column '{name}'; it has {', '.join(self.names)}.")


def has_undeclared_hours(table: Table) -> bool:
    """Return whether its second partition column is named like an hour, though its format does not say so."""
    named = len(table.partition_by) > 1 and _HOUR_NAME.fullmatch(table.partition_by[1].lower())
    return bool(named) and not (table.period and table.period.has_hour_column)


def full_name(name: str | exp.Table) -> str:
    """Return a table's name as `database.table`, in lower case."""
    text = name.strip() if isinstance(name, str) else ".".join(part.name for part in name.parts)
    return (text if "." in text else f"{DEFAULT_DATABASE}.{text}").lower()


def short_name(name: str) -> str:
    return name.removeprefix(f"{DEFAULT_DATABASE}.")


def is_cluster_location(location: str) -> bool:
    """Return whether a LOCATION is written as a cluster's is: a URI, an absolute path, or a variable."""
    return bool(re.match(r"/|[\w+.-]+:|\$\{", location))


def with_properties(table: Table, properties: Mapping[str, str]) -> Table:
    """Return the table as it is after `SET TBLPROPERTIES`. Some properties change how files are read."""
    merged = {**table.properties, **properties}
    external = merged.pop("EXTERNAL", str(table.external)).lower() == "true"
    if merged.get("bucketing_version", "1") not in ("1", "2"):
        raise InputError(f"bucketing_version is 1 or 2, not '{merged['bucketing_version']}'.")
    for name in ("skip.header.line.count", "skip.footer.line.count"):
        if not re.fullmatch("[0-9]{1,9}", merged.get(name, "0")):
            raise InputError(f"{name} is a number of lines, not '{merged[name]}'.")
    in_nanos = {table.column(name.strip()).name for name in merged.get(NANOSECONDS, "").split(",") if name}
    return replace(
        table,
        columns=tuple(
            replace(c, type=in_nanoseconds(c.type)) if c.name in in_nanos else c for c in table.columns
        ),
        text_format=replace(table.text_format, **text_format_fields(merged)),
        external=external,
        properties=merged,
    )


def sensitive_columns(table: Table) -> list[str]:
    """Return the columns marked sensitive. An unknown name is an error, as a typo would unmask data."""
    names = [name.strip() for name in table.properties.get(SENSITIVE, "").split(",")]
    for name in (name for name in names if name and not table.find(name)):
        raise InputError(f"{table.short_name} has no column '{name}', which its {SENSITIVE} names.")
    return [table.column(name).name for name in names if name]


def with_nanoseconds(table: Table, names: Iterable[str]) -> Table:
    """Return the table with nine decimal places in the timestamps of these columns."""
    current = filter(None, table.properties.get(NANOSECONDS, "").split(","))
    updated = ",".join(dict.fromkeys([*current, *names]))
    return with_properties(table, {NANOSECONDS: updated}) if updated else table


@lru_cache(maxsize=256)
def parse_columns(pairs: tuple[tuple[str, str], ...]) -> tuple[Column, ...]:
    """Build columns from pairs of a name and a `type_name`."""
    return tuple(column_of(name, parse_type(kind)) for name, kind in pairs)


def column_of(name: str, kind: exp.DataType, comment: str = "") -> Column:
    sized = any(part.this in SIZED_TEXT and part.expressions for part in kind.find_all(exp.DataType))
    arrow = arrow_type(kind)
    return Column(name, arrow, comment, format_type(kind, quoted=True) if sized else "")


def text_format_fields(properties: Mapping[str, str]) -> dict[str, str]:
    """Return the fields of `TextFormat` that these SerDe or table properties set."""
    parts = {part: properties[name] for part, name in TEXT_PROPERTIES.items() if name in properties}
    if "fields" not in parts and properties.get("serialization.format", "1") != "1":
        parts["fields"] = properties["serialization.format"]
    return parts


def _byte(delimiter: str, default: int) -> int:
    """Return a delimiter's byte: its value if it is a number, or else the low byte of its first character."""
    if re.fullmatch("[+-]?[0-9]{1,9}", delimiter) and -128 <= int(delimiter) < 128:
        return int(delimiter) % 256
    return delimiter.encode("utf-16-le")[0] if delimiter else default
