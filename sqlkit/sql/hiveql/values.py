"""An expression on its way to DuckDB, with the type that Hive gives it."""

from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
from sqlglot import Dialect, exp

from sqlkit.sql.types import format_type, hive_type

VOID, BOOLEAN, STRING, BINARY = pa.null(), pa.bool_(), pa.string(), pa.binary()
INT, BIGINT, FLOAT, DOUBLE = pa.int32(), pa.int64(), pa.float32(), pa.float64()
DATE, TIMESTAMP, NANOSECONDS = pa.date32(), pa.timestamp("us"), pa.timestamp("ns")
PLAIN_TYPES = {
    "void": VOID,
    "boolean": BOOLEAN,
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": INT,
    "bigint": BIGINT,
    "float": FLOAT,
    "double": DOUBLE,
    "string": STRING,
    "binary": BINARY,
    "date": DATE,
    "timestamp": TIMESTAMP,
}
_NAMES = {kind: name for name, kind in PLAIN_TYPES.items()} | {NANOSECONDS: "timestamp_ns"}
UNSURE = "?"
TYPE = "sqlkit_type"
"""The key in a node's `meta` for the type that Hive gives it, once it is translated."""
# Names and strings are quoted by sqlglot, as in every other statement.
_SPELLING = Dialect.get_or_raise("duckdb").generator()
_IN_DUCKDB = {VOID: '"NULL"', STRING: "VARCHAR", BINARY: "BLOB"}


class Refusal(Exception):
    """Hive would reject this, or its answer is not known. Whoever knows the place adds it."""


@dataclass(frozen=True)
class Value:
    sql: str
    """It can stand beside any operator without brackets."""
    type: pa.DataType
    literal: str | int | Decimal | float | None = None
    is_column: bool = False
    declared: str = ""
    """The type in Hive's words if it has a char or a varchar in it, or UNSURE if it may have."""

    @property
    def padded(self) -> int:
        """The length of a char, which is held without its padding."""
        return int(self.declared[5:-1]) if self.declared.startswith("char(") else 0


def quoted(name: str) -> str:
    return _SPELLING.sql(exp.Identifier(this=name, quoted=True))


def text(value: str) -> Value:
    if "\0" in value:
        raise Refusal("a string holds a NUL character, which SQL cannot carry")
    return Value(_SPELLING.sql(exp.Literal.string(value)), STRING, value)


def number(value: int | Decimal | float, kind: pa.DataType | None = None) -> Value:
    """With no `kind`, the narrowest type that Hive has for such a literal."""
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        value = Decimal(value)
    if isinstance(value, Decimal):
        whole, _, fraction = format(value.copy_abs(), "f").partition(".")
        scale = len(fraction.rstrip("0"))
        if (digits := len(whole.lstrip("0")) + scale) > 38:
            raise Refusal("a number has at most 38 digits")
        kind = kind or pa.decimal128(max(digits, 1), scale)
    kind = kind or (DOUBLE if isinstance(value, float) else INT if -(2**31) <= value < 2**31 else BIGINT)
    if kind == INT and value >= 0:
        return Value(str(value), kind, value)
    spelt = format(value, "f") if isinstance(value, Decimal) else str(value)
    return Value(f"'{spelt}'::{in_duckdb(kind)}", kind, value)


def null(kind: pa.DataType = VOID) -> Value:
    return Value("NULL" if kind == VOID else f"NULL::{in_duckdb(kind)}", kind)


def typed_null(value: Value, kind: pa.DataType) -> Value:
    """A value of no type as one of `kind`. It is still evaluated, since assert_true() has no type."""
    return null(kind) if value.sql == "NULL" else Value(f"CAST({value.sql} AS {in_duckdb(kind)})", kind)


def family(kind: pa.DataType) -> str:
    """A type's name without its digits or its members."""
    tests = {"decimal": pa.types.is_decimal, "map": pa.types.is_map, "array": pa.types.is_list}
    found = (name for name, test in tests.items() if test(kind))
    return _NAMES.get(kind) or next(found, "struct" if pa.types.is_struct(kind) else str(kind))


def in_hive(kind: pa.DataType) -> str:
    return family(kind) if kind in _NAMES or "null" in str(kind) else format_type(hive_type(kind))


def in_duckdb(kind: pa.DataType) -> str:
    match family(kind):
        case "decimal":
            return f"DECIMAL({kind.precision}, {kind.scale})"
        case "array":
            return f"{in_duckdb(kind.value_type)}[]"
        case "map":
            return f"MAP({in_duckdb(kind.key_type)}, {in_duckdb(kind.item_type)})"
        case "struct":
            return f"STRUCT({', '.join(f'{quoted(field.name)} {in_duckdb(field.type)}' for field in kind)})"
    return _IN_DUCKDB.get(kind) or _NAMES[kind].upper()
