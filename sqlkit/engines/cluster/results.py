"""What a cluster sends back, as typed Arrow."""

import base64
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pyarrow as pa
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlkit.errors import EngineError, InputError
from sqlkit.sql.types import arrow_type

_FIELD_NAME = re.compile(r"(?<=[<,])\s*([^\s<>,:`()]+):")
# Hive leaves a map's keys unquoted unless they are text.
_TEXT_OR_BARE_KEY = re.compile(r'("(?:[^"\\]|\\.)*")|([\w.+-]+)(?=:)')


@lru_cache(maxsize=1024)
def parse_result_type(spelt: str, dialect: str) -> pa.DataType:
    """A type that sqlkit has no other for, such as an interval, is text."""
    if re.search(r"\.\.\. \d+ more fields", spelt):
        raise EngineError("Spark shortened a struct's type. Raise spark.sql.debug.maxToStringFields.")
    if dialect == "hive":
        spelt = _FIELD_NAME.sub(r"`\1`:", spelt)
    with suppress(SqlglotError, InputError, ValueError):
        return arrow_type(exp.DataType.build(spelt, dialect=dialect))
    return pa.string()


def to_arrow(names: Sequence[str], types: Sequence[pa.DataType], rows: Sequence[Sequence[Any]]) -> pa.Table:
    columns = []
    for number, (name, kind) in enumerate(zip(names, types, strict=True)):
        try:
            columns.append(pa.array([_value(row[number], kind) for row in rows], kind))
        except (ValueError, ArithmeticError) as error:
            raise EngineError(f"The engine sent a value of {name} that is no {kind}: {error}.") from None
    return pa.Table.from_arrays(columns, names=list(names))


def _value(sent: Any, kind: pa.DataType) -> Any:
    if sent is None:
        return None
    if pa.types.is_string(kind):
        return sent if isinstance(sent, str) else json.dumps(sent, default=str, ensure_ascii=False)
    if pa.types.is_nested(kind):
        return _nested(_parsed(sent) if isinstance(sent, str) else sent, kind)
    if pa.types.is_floating(kind):
        return float(sent)
    if pa.types.is_integer(kind):
        return int(sent)
    if pa.types.is_decimal(kind):
        return Decimal(sent)
    if not isinstance(sent, str):
        return sent
    if pa.types.is_boolean(kind):
        return sent == "true"
    if pa.types.is_binary(kind):
        return base64.b64decode(sent)
    return date.fromisoformat(sent) if pa.types.is_date(kind) else datetime.fromisoformat(sent)


def _nested(sent: Any, kind: pa.DataType) -> Any:
    if pa.types.is_map(kind):
        return [(_value(key, kind.key_type), _value(item, kind.item_type)) for key, item in sent.items()]
    if pa.types.is_list(kind):
        return [_value(item, kind.value_type) for item in sent]
    if isinstance(sent, dict):
        by_name = {name.lower(): item for name, item in sent.items()}
        sent = [by_name.get(field.name.lower()) for field in kind]
    return {field.name: _value(item, field.type) for field, item in zip(kind, sent, strict=True)}


def _parsed(text: str) -> Any:
    quoted = _TEXT_OR_BARE_KEY.sub(lambda found: found[1] or f'"{found[2]}"', text)
    # Numbers stay text until their type is known, so that no digit is lost.
    return json.loads(quoted, parse_float=str, strict=False)
