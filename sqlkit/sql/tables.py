"""Tables as Hive DDL defines them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.parse import parse_script
from sqlkit.sql.periods import Period
from sqlkit.sql.types import SIZED_TEXT, hive_type, in_nanoseconds, parse_type, spelling
from sqlkit.sql.types import arrow_type as arrow_type
from sqlkit.sql.types import sql_type as sql_type
from sqlkit.sql.types import type_name as type_name

DEFAULT_DATABASE = "default"
# Hive's virtual column: the file that a row was read from.
FILE_COLUMN = "input__file__name"
# On a cluster, a table stands in for a landing folder, and this column for the one above.
LANDED_NAME = "sqlkit_file"

SENSITIVE = "sqlkit.sensitive.columns"
NANOSECONDS = "sqlkit.nanoseconds"
"""The table property that lists the columns whose timestamps have nine decimal places, not six."""
MAX_BUCKETS = 100_000
LAZY_SERDE = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
JSON_SERDE = "org.apache.hive.hcatalog.data.JsonSerDe"
# The SerDe property behind each part of ROW FORMAT DELIMITED. The missing letter is Hive 2's own.
TEXT_PROPERTIES = {
    "fields": "field.delim",
    "items": "colelction.delim",
    "map_keys": "mapkey.delim",
    "null": "serialization.null.format",
    "escape": "escape.delim",
}
_DEEP_SEPARATORS = (4, 5, 6, 7, 8, 11, *range(14, 27), *range(28, 32), *range(128, 256))
_FORMAT_CLASSES = {
    "json": "json",
    "orc": "orc",
    "parquet": "parquet",
    "avro": "avro",
    "rcfile": "rcfile",
    "columnarserde": "rcfile",
    "sequencefile": "sequencefile",
}


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    comment: str = ""
    declared: str = ""
    """The type in Hive's words, where `type` does not tell it: it has a char or a varchar in it."""

    @property
    def hive_type(self) -> exp.DataType:
        return parse_type(self.declared) if self.declared else hive_type(self.type)

    @property
    def spelling(self) -> str:
        """The type as DESCRIBE gives it."""
        return spelling(self.hive_type)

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
        """The byte that parts values at each level of nesting, the fields' first."""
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
    """Each column, and whether it descends."""


@dataclass(frozen=True)
class Table:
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
    """For one of sqlkit's own tables: the target that it is kept beside."""
    overwritable: bool = False
    """It may be written even if the stored table is external."""
    buckets: Buckets | None = None
    serde: str = ""
    """The class after ROW FORMAT SERDE, unless `stored_as` implies it."""
    serde_properties: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Those that `text_format` does not hold."""

    @property
    def file_columns(self) -> tuple[Column, ...]:
        """The columns that a data file holds: all but the partition columns."""
        return tuple(column for column in self.columns if column.name not in self.partition_by)

    @property
    def bucketing_version(self) -> int:
        return 2 if self.properties.get("bucketing_version") == "2" else 1

    def setting(self, name: str, default: str = "") -> str:
        """A SerDe's setting, which Hive takes from the table's properties first."""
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
        """How the first partition column spells its periods, if the DDL says."""
        pattern = self.properties.get("sqlkit.partition.format")
        return Period(pattern) if pattern else None

    def find(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        raise InputError(f"{self.short_name} has no column '{name}'; it has {', '.join(self.names)}.")


def full_name(name: str | exp.Table) -> str:
    """A table's name as `database.table`, in lower case."""
    text = name.strip() if isinstance(name, str) else ".".join(part.name for part in name.parts)
    return (text if "." in text else f"{DEFAULT_DATABASE}.{text}").lower()


def short_name(name: str) -> str:
    return name.removeprefix(f"{DEFAULT_DATABASE}.")


def with_properties(table: Table, properties: Mapping[str, str]) -> Table:
    """The table as `SET TBLPROPERTIES` leaves it. Some properties say how files are read."""
    merged = {**table.properties, **properties}
    external = merged.pop("EXTERNAL", str(table.external)).lower() == "true"
    if merged.get("bucketing_version", "1") not in ("1", "2"):
        raise InputError(f"bucketing_version is 1 or 2, not '{merged['bucketing_version']}'.")
    for name in ("skip.header.line.count", "skip.footer.line.count"):
        if not re.fullmatch("[0-9]{1,9}", merged.get(name, "0")):
            raise InputError(f"{name} is a number of lines, not '{merged[name]}'.")
    fine = {table.column(name.strip()).name for name in merged.get(NANOSECONDS, "").split(",") if name}
    return replace(
        table,
        columns=tuple(
            replace(c, type=in_nanoseconds(c.type)) if c.name in fine else c for c in table.columns
        ),
        text_format=replace(table.text_format, **_text_parts(merged)),
        external=external,
        properties=merged,
    )


def sensitive_columns(table: Table) -> list[str]:
    """A misspelt name is an error: it would leave the column bare."""
    listed = [name.strip() for name in table.properties.get(SENSITIVE, "").split(",")]
    for name in (name for name in listed if name and not table.find(name)):
        raise InputError(f"{table.short_name} has no column '{name}', which its {SENSITIVE} names.")
    return [table.column(name).name for name in listed if name]


def with_nanoseconds(table: Table, names: Iterable[str]) -> Table:
    """The table, with room for nine decimal places in the timestamps of these columns."""
    known = filter(None, table.properties.get(NANOSECONDS, "").split(","))
    listed = ",".join(dict.fromkeys([*known, *names]))
    return with_properties(table, {NANOSECONDS: listed}) if listed else table


@lru_cache(maxsize=256)
def parse_columns(pairs: tuple[tuple[str, str], ...]) -> tuple[Column, ...]:
    """Columns from their names and `type_name`s."""
    return tuple(column_of(name, parse_type(kind)) for name, kind in pairs)


def column_of(name: str, kind: exp.DataType, comment: str = "") -> Column:
    sized = any(part.this in SIZED_TEXT and part.expressions for part in kind.find_all(exp.DataType))
    arrow = arrow_type(kind)
    return Column(name, arrow, comment, spelling(kind, quoted=True) if sized else "")


def parse_tables(text: str, origin: str) -> list[Table]:
    tables = []
    for tree in parse_script(text, origin):
        if isinstance(tree, exp.Create) and tree.kind in ("DATABASE", "SCHEMA"):
            continue
        if not (isinstance(tree, exp.Create) and tree.kind == "TABLE" and isinstance(tree.this, exp.Schema)):
            start = " ".join(tree.sql("hive").split()[:6])
            raise InputError(f"'{start} …' is not a CREATE TABLE with a list of columns.", file=origin)
        # A task may well read such a table on a cluster, where only its columns matter.
        for handler in list(tree.find_all(exp.StorageHandlerProperty)):
            handler.pop()
        try:
            tables.append(table_of(tree))
        except InputError as error:
            raise InputError(f"table {tree.this.this.name}: {error}", file=origin) from error
    return tables


def table_of(create: exp.Create, columns: Iterable[Column] | None = None) -> Table:
    """What a CREATE TABLE defines. `columns` are for one that lists none, having AS SELECT or LIKE."""
    clauses = create.args.get("properties") or exp.Properties()

    def text_of(kind: type[exp.Expr]) -> str:
        found = clauses.find(kind)
        return found.this.name if found else ""

    partitioned = clauses.find(exp.PartitionedByProperty)
    partition_columns = _columns(partitioned.this.expressions) if partitioned else []
    own = list(_columns(create.this.expressions) if columns is None else columns)
    names = [column.name.lower() for column in own + partition_columns]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"the column {repeated} is defined twice.")
    if nested := next((c for c in partition_columns if pa.types.is_nested(c.type)), None):
        raise InputError(f"the partition column {nested.name} must have a primitive type.")
    if clauses.find(exp.StorageHandlerProperty):
        raise InputError("STORED BY is not supported: such a table lives in another system.")
    serde = text_of(exp.RowFormatSerdeProperty)
    stored_as = _stored_as(serde, clauses.find(exp.FileFormatProperty))
    settings = _pairs(clauses.find(exp.SerdeProperties))
    if serde == JSON_SERDE or serde.endswith(".LazySimpleSerDe") or stored_as not in ("textfile", "json"):
        serde = ""
    is_lazy = not serde and stored_as != "json"
    parts = _text_parts(settings) if is_lazy else {}
    held = {*TEXT_PROPERTIES.values(), "serialization.format", "line.delim"} if is_lazy else set()
    _require_newline(settings.get("line.delim"))
    table = Table(
        name=full_name(create.this.this if isinstance(create.this, exp.Schema) else create.this),
        columns=(*own, *partition_columns),
        partition_by=tuple(column.name for column in partition_columns),
        comment=text_of(exp.SchemaCommentProperty),
        stored_as=stored_as,
        text_format=TextFormat(**parts, **_delimited(clauses.find(exp.RowFormatDelimitedProperty))),
        external=clauses.find(exp.ExternalProperty) is not None,
        location=text_of(exp.LocationProperty) or None,
        serde=serde,
        serde_properties={name: value for name, value in settings.items() if name not in held},
    )
    if clustered := clauses.find(exp.ClusteredByProperty):
        table = replace(table, buckets=_buckets(clustered, table))
    table = with_properties(table, _pairs(clauses))
    if table.period and not table.partition_by:
        raise InputError("it has a partition format, but no PARTITIONED BY.")
    return table


def _columns(definitions: Iterable[exp.Expr]) -> list[Column]:
    columns = []
    for definition in definitions:
        if not isinstance(definition, exp.ColumnDef) or definition.kind is None:
            raise InputError(f"the column {definition.name} has no type.")
        notes = [
            c.kind.name for c in definition.constraints if isinstance(c.kind, exp.CommentColumnConstraint)
        ]
        columns.append(column_of(definition.name, definition.kind, "".join(notes)))
    return columns


def _pairs(clause: exp.Expr | None) -> dict[str, str]:
    return {
        p.name: p.text("value") for p in (clause.expressions if clause else ()) if type(p) is exp.Property
    }


def _stored_as(serde: str, clause: exp.FileFormatProperty | None) -> str:
    given = clause.this if clause else exp.var("textfile")
    name = given.text("input_format") if isinstance(given, exp.InputOutputFormat) else given.name
    classes = f"{serde.rpartition('.')[2]} {name.rpartition('.')[2]}".lower()
    other = "textfile" if name.endswith(".TextInputFormat") else name.lower() if name.isalpha() else name
    found = next((kind for mark, kind in _FORMAT_CLASSES.items() if mark in classes), other)
    is_hives = clause and clause.args.get("hive_format") and "." not in found
    if is_hives and found not in ("textfile", "iceberg", *_FORMAT_CLASSES.values()):
        raise InputError(f"STORED AS takes TEXTFILE, ORC, PARQUET, AVRO, SEQUENCEFILE or RCFILE, not {name}.")
    return found


def _text_parts(properties: Mapping[str, str]) -> dict[str, str]:
    parts = {part: properties[name] for part, name in TEXT_PROPERTIES.items() if name in properties}
    if "fields" not in parts and properties.get("serialization.format", "1") != "1":
        parts["fields"] = properties["serialization.format"]
    return parts


def _delimited(clause: exp.RowFormatDelimitedProperty | None) -> dict[str, str]:
    renamed = {"collection_items": "items", "escaped": "escape"}
    given = {renamed.get(k, k): v.name for k, v in (clause.args if clause else {}).items() if v is not None}
    _require_newline(given.pop("lines", None))
    # Hive takes an empty delimiter for none.
    return {part: text for part, text in given.items() if text or part in ("null", "escape")}


def _byte(delimiter: str, usual: int) -> int:
    """A delimiter is one byte: the number that it spells, or else the low byte of its first character."""
    if re.fullmatch("[+-]?[0-9]{1,9}", delimiter) and -128 <= int(delimiter) < 128:
        return int(delimiter) % 256
    return delimiter.encode("utf-16-le")[0] if delimiter else usual


def _require_newline(terminator: str | None) -> None:
    if terminator not in (None, "\n", "10"):
        raise InputError("Hive's lines can only be terminated by '\\n'.")


def _buckets(clause: exp.ClusteredByProperty, table: Table) -> Buckets:
    def known(name: str) -> str:
        if (found := table.column(name).name) in table.partition_by:
            raise InputError(f"the partition column {found} cannot be one to cluster or sort by.")
        return found

    count = clause.text("buckets")
    if not count.isdecimal() or not 0 < int(count) <= MAX_BUCKETS:
        raise InputError(f"a table has 1 to {MAX_BUCKETS:,} buckets, not {count or 'none'}.")
    order = clause.args.get("sorted_by") or ()
    return Buckets(
        tuple(known(column.name) for column in clause.expressions),
        int(count),
        tuple((known(item.this.name), bool(item.args.get("desc"))) for item in order),
    )
