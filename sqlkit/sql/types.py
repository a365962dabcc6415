"""Convert Hive's types between text, sqlglot's `DataType` and Arrow."""

import re
from collections.abc import Callable
from functools import lru_cache

import pyarrow as pa
from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError

from sqlkit.errors import InputError
from sqlkit.sql.parsing.grammar import HiveQLParser

Fetch = Callable[[exp.Query], pa.Table]
"""A function that runs a query and returns its rows."""
UNION_TAG = "sqlkit_tag"
"""A union is stored as a struct with this field and one for each member: field0, field1 and so on."""
SIZED_TEXT = {exp.DType.CHAR: 255, exp.DType.VARCHAR: 65_535}
"""The types that have a length, each with the maximum that Hive allows."""

_ARROW_TYPES = {
    exp.DType.TEXT: pa.string(),
    exp.DType.VARCHAR: pa.string(),
    exp.DType.CHAR: pa.string(),
    exp.DType.BOOLEAN: pa.bool_(),
    exp.DType.TINYINT: pa.int8(),
    exp.DType.SMALLINT: pa.int16(),
    exp.DType.INT: pa.int32(),
    exp.DType.BIGINT: pa.int64(),
    exp.DType.FLOAT: pa.float32(),
    exp.DType.DOUBLE: pa.float64(),
    exp.DType.DATE: pa.date32(),
    exp.DType.TIMESTAMP: pa.timestamp("us"),
    exp.DType.TIMESTAMP_NS: pa.timestamp("ns"),
    exp.DType.BINARY: pa.binary(),
    exp.DType.VARBINARY: pa.binary(),
}


def is_number(arrow: pa.DataType) -> bool:
    """Return whether the type is an integer, a floating-point number or a decimal."""
    return bool(pa.types.is_integer(arrow) or pa.types.is_floating(arrow) or pa.types.is_decimal(arrow))


def is_widening(old: pa.DataType, new: pa.DataType) -> bool:
    """Return whether `new` is another type of number that holds every value of `old` exactly."""
    if pa.types.is_integer(old) and pa.types.is_integer(new):
        return bool(old.bit_width < new.bit_width)
    if pa.types.is_integer(old) and pa.types.is_decimal(new):
        return bool(new.precision - new.scale >= len(str(2 ** (old.bit_width - 1))))
    if pa.types.is_decimal(old) and pa.types.is_decimal(new):
        return bool(
            old != new and new.scale >= old.scale and new.precision - new.scale >= old.precision - old.scale
        )
    return bool(
        new == pa.float64() and (old == pa.float32() or (pa.types.is_integer(old) and old.bit_width < 64))
    )


def union_of(members: list[pa.DataType]) -> pa.DataType:
    return pa.struct([(UNION_TAG, pa.int8()), *((f"field{n}", kind) for n, kind in enumerate(members))])


def is_union(arrow: pa.DataType) -> bool:
    return pa.types.is_struct(arrow) and arrow.num_fields > 1 and arrow.field(0).name == UNION_TAG


def in_nanoseconds(arrow: pa.DataType) -> pa.DataType:
    """Return the same type, with nine decimal places in each of its timestamps."""
    kind = sql_type(arrow)
    for part in kind.find_all(exp.DataType):
        if part.this == exp.DType.TIMESTAMP:
            part.set("this", exp.DType.TIMESTAMP_NS)
    return arrow_type(kind)


def parse_type(text: str) -> exp.DataType:
    return _parse_cached(text).copy()


def arrow_type(sql: exp.DataType) -> pa.DataType:
    inner = sql.expressions
    if sql.this == exp.DType.DECIMAL:
        precision, scale, *_ = [*map(_size, inner), 0] if inner else [10, 0]
        if not 0 <= scale <= precision <= 38 or not precision:
            raise InputError(f"decimal({precision},{scale}) is not a valid type; the maximum is 38 digits.")
        return pa.decimal128(precision, scale)
    if sql.this == exp.DType.ARRAY and len(inner) == 1:
        return pa.list_(arrow_type(inner[0]))
    if sql.this == exp.DType.MAP and len(inner) == 2:
        if pa.types.is_nested(key := arrow_type(inner[0])):
            raise InputError("the keys of a map must have a primitive type.")
        return pa.map_(key, arrow_type(inner[1]))
    if sql.this == exp.DType.STRUCT and inner:
        return pa.struct(map(_field, inner))
    if sql.this == exp.DType.UNION and 0 < len(inner) < 128:
        return union_of([arrow_type(member) for member in inner])
    if sql.this not in _ARROW_TYPES:
        raise InputError(f"the type {sql.sql('hive').lower()} is not supported.")
    return _ARROW_TYPES[sql.this]


def length_of(sql: exp.DataType) -> int | None:
    """Return the length of a char or a varchar, or None for any other type."""
    if sql.this not in SIZED_TEXT or not sql.expressions:
        return None
    if not 0 < (length := _size(sql.expressions[0])) <= SIZED_TEXT[sql.this]:
        name = sql.this.value.lower()
        raise InputError(f"a {name} is 1 to {SIZED_TEXT[sql.this]:,} characters long, not {length:,}.")
    return length


def sql_type(arrow: pa.DataType) -> exp.DataType:
    """Return the type in which an engine stores such values."""
    inner: list[exp.Expr]
    if pa.types.is_decimal(arrow):
        inner = [exp.DataTypeParam(this=exp.Literal.number(n)) for n in (arrow.precision, arrow.scale)]
        return exp.DataType(this=exp.DType.DECIMAL, expressions=inner)
    if pa.types.is_map(arrow):
        kind, inner = exp.DType.MAP, [sql_type(arrow.key_type), sql_type(arrow.item_type)]
    elif pa.types.is_list(arrow):
        kind, inner = exp.DType.ARRAY, [sql_type(arrow.value_type)]
    elif pa.types.is_struct(arrow):
        kind = exp.DType.STRUCT
        inner = [exp.ColumnDef(this=exp.to_identifier(f.name), kind=sql_type(f.type)) for f in arrow]
    else:
        return exp.DataType(this=next(kind for kind, known in _ARROW_TYPES.items() if known == arrow))
    return exp.DataType(this=kind, expressions=inner, nested=True)


def hive_type(arrow: pa.DataType) -> exp.DataType:
    """Return the type for Hive's DDL. Unlike `sql_type`, it has unions and only one kind of timestamp."""
    kind = sql_type(arrow)
    for part in list(kind.find_all(exp.DataType)):
        if part.this == exp.DType.TIMESTAMP_NS:
            part.set("this", exp.DType.TIMESTAMP)
        elif part.this == exp.DType.STRUCT and part.expressions[0].name == UNION_TAG:
            part.set("this", exp.DType.UNION)
            part.set("expressions", [member.kind for member in part.expressions[1:]])
    return kind


def type_name(arrow: pa.DataType) -> str:
    """Return the type as text that `parse_type` can read back."""
    kind = sql_type(arrow)
    return kind.sql("hive", identify=True) if pa.types.is_nested(arrow) else kind.sql("hive").lower()


def format_type(kind: exp.DataType, quoted: bool = False) -> str:
    """Format a type as DESCRIBE does. `quoted` quotes unusual field names, so `parse_type` can read them."""
    if kind.this == exp.DType.STRUCT:
        names = [
            f.name if not quoted or re.fullmatch(r"\w+", f.name) else f.this.sql("hive", identify=True)
            for f in kind.expressions
        ]
        inner = [f"{n}:{format_type(f.kind, quoted)}" for n, f in zip(names, kind.expressions, strict=True)]
        return f"struct<{','.join(inner)}>"
    if kind.args.get("nested"):
        name = "uniontype" if kind.this == exp.DType.UNION else kind.this.value.lower()
        return f"{name}<{','.join(format_type(part, quoted) for part in kind.expressions)}>"
    if length := length_of(kind):
        return f"{kind.this.value.lower()}({length})"
    return type_name(arrow_type(kind)).replace(" ", "")


@lru_cache(maxsize=1024)
def _parse_cached(text: str) -> exp.DataType:
    hive = Dialect.get_or_raise("hive")
    try:
        (kind,) = HiveQLParser(dialect=hive).parse_into(exp.DataType, hive.tokenize(text), text)
    except (SqlglotError, ValueError):
        kind = None
    if not isinstance(kind, exp.DataType):
        raise InputError(f"'{text}' is not one of Hive's types.")
    return kind


def _field(definition: exp.Expr) -> tuple[str, pa.DataType]:
    if not isinstance(definition, exp.ColumnDef) or definition.kind is None:
        raise InputError("each field of a struct needs a name and a type, as in struct<home:string>.")
    return definition.name, arrow_type(definition.kind)


def _size(parameter: exp.Expr) -> int:
    if not parameter.name.isdecimal():
        raise InputError(f"the size of a type is a whole number, not {parameter.name}.")
    return int(parameter.name)
