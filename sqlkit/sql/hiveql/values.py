"""`Value`, a translated expression with its Hive type, and the helpers that make literals and name types."""

from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
from sqlglot import Dialect, exp

from sqlkit.sql.hiveql.refusals import Refusal
from sqlkit.sql.types import format_type, hive_type

VOID, BOOLEAN, STRING, BINARY = pa.null(), pa.bool_(), pa.string(), pa.binary()
INT, BIGINT, FLOAT, DOUBLE = pa.int32(), pa.int64(), pa.float32(), pa.float64()
DATE, TIMESTAMP, NANOSECONDS = pa.date32(), pa.timestamp("us"), pa.timestamp("ns")
PRIMITIVE_TYPES = {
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
_NAMES = {kind: name for name, kind in PRIMITIVE_TYPES.items()} | {NANOSECONDS: "timestamp_ns"}
UNKNOWN_TYPE = "?"
TYPE = "sqlkit_type"
"""The key in a node's `meta` for the type that Hive gives it, once it is translated."""
# Names and strings are quoted by sqlglot, as in every other statement.
_GENERATOR = Dialect.get_or_raise("duckdb").generator()
_DUCKDB_NAMES = {VOID: '"NULL"', STRING: "VARCHAR", BINARY: "BLOB"}


@dataclass(frozen=True)
class Value:
    """An expression in the engine's SQL, with its Hive type. Every translation step returns one."""

    sql: str
    """Bracketed where needed, so it is safe as the operand of any operator."""
    type: pa.DataType
    literal: str | int | Decimal | float | None = None
    is_column: bool = False
    declared: str = ""
    """The Hive type if it contains a char or a varchar, or UNKNOWN_TYPE if it may contain one."""

    @property
    def char_length(self) -> int:
        """The length of a char, or 0 for another type. A char is stored without its padding."""
        return int(self.declared[5:-1]) if self.declared.startswith("char(") else 0


def quote(name: str) -> str:
    return _GENERATOR.sql(exp.Identifier(this=name, quoted=True))


def text(value: str) -> Value:
    if "\0" in value:
        raise Refusal("a string holds a NUL character, which SQL cannot carry")
    return Value(_GENERATOR.sql(exp.Literal.string(value)), STRING, value)


def number(value: int | Decimal | float, kind: pa.DataType | None = None) -> Value:
    """Return a numeric literal. Without `kind`, it has the narrowest type that Hive allows for it."""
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
    formatted = format(value, "f") if isinstance(value, Decimal) else str(value)
    return Value(f"'{formatted}'::{duckdb_name(kind)}", kind, value)


def null(kind: pa.DataType = VOID) -> Value:
    return Value("NULL" if kind == VOID else f"NULL::{duckdb_name(kind)}", kind)


def typed_null(value: Value, kind: pa.DataType) -> Value:
    """Give a void value the type `kind`. It is still evaluated, because assert_true() is void too."""
    return null(kind) if value.sql == "NULL" else Value(f"CAST({value.sql} AS {duckdb_name(kind)})", kind)


def family(kind: pa.DataType) -> str:
    """Return a type's name without its digits or its members, such as "decimal" or "map"."""
    tests = {"decimal": pa.types.is_decimal, "map": pa.types.is_map, "array": pa.types.is_list}
    matching = (name for name, test in tests.items() if test(kind))
    return _NAMES.get(kind) or next(matching, "struct" if pa.types.is_struct(kind) else str(kind))


def hive_name(kind: pa.DataType) -> str:
    return family(kind) if kind in _NAMES or "null" in str(kind) else format_type(hive_type(kind))


def duckdb_name(kind: pa.DataType) -> str:
    match family(kind):
        case "decimal":
            return f"DECIMAL({kind.precision}, {kind.scale})"
        case "array":
            return f"{duckdb_name(kind.value_type)}[]"
        case "map":
            return f"MAP({duckdb_name(kind.key_type)}, {duckdb_name(kind.item_type)})"
        case "struct":
            return f"STRUCT({', '.join(f'{quote(field.name)} {duckdb_name(field.type)}' for field in kind)})"
    return _DUCKDB_NAMES.get(kind) or _NAMES[kind].upper()
