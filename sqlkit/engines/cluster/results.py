"""Convert a cluster's result rows to typed Arrow."""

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
from sqlkit.project.redaction import redact_message
from sqlkit.sql.types import arrow_type

_FIELD_NAME = re.compile(r"(?<=[<,])\s*([^\s<>,:`()]+):")
# Hive leaves a map's keys unquoted unless they are text.
_TEXT_OR_BARE_KEY = re.compile(r'("(?:[^"\\]|\\.)*")|([\w.+-]+)(?=:)')


@lru_cache(maxsize=1024)
def parse_result_type(type_text: str, dialect: str) -> pa.DataType:
    """Return the Arrow type for an engine's type name. An unsupported one, such as an interval, is text."""
    if re.search(r"\.\.\. \d+ more fields", type_text):
        raise EngineError("Spark shortened a struct's type. Raise spark.sql.debug.maxToStringFields.")
    if dialect == "hive":
        type_text = _FIELD_NAME.sub(r"`\1`:", type_text)
    with suppress(SqlglotError, InputError, ValueError):
        return arrow_type(exp.DataType.build(type_text, dialect=dialect))
    return pa.string()


def to_arrow(names: Sequence[str], types: Sequence[pa.DataType], rows: Sequence[Sequence[Any]]) -> pa.Table:
    columns = []
    for number, (name, kind) in enumerate(zip(names, types, strict=True)):
        try:
            columns.append(pa.array([_convert(row[number], kind) for row in rows], kind))
        except (ValueError, ArithmeticError) as error:
            reason = redact_message(str(error))
            raise EngineError(
                f"The engine sent a value of {name} that is not of type {kind}: {reason}."
            ) from error
    return pa.Table.from_arrays(columns, names=list(names))


def _convert(sent: Any, kind: pa.DataType) -> Any:
    if sent is None:
        return None
    if pa.types.is_string(kind):
        return sent if isinstance(sent, str) else json.dumps(sent, default=str, ensure_ascii=False)
    if pa.types.is_nested(kind):
        return _convert_nested(_parse_json(sent) if isinstance(sent, str) else sent, kind)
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


def _convert_nested(sent: Any, kind: pa.DataType) -> Any:
    if pa.types.is_map(kind):
        return [(_convert(key, kind.key_type), _convert(item, kind.item_type)) for key, item in sent.items()]
    if pa.types.is_list(kind):
        return [_convert(item, kind.value_type) for item in sent]
    if isinstance(sent, dict):
        by_name = {name.lower(): item for name, item in sent.items()}
        sent = [by_name.get(field.name.lower()) for field in kind]
    return {field.name: _convert(item, field.type) for field, item in zip(kind, sent, strict=True)}


def _parse_json(text: str) -> Any:
    quoted = _TEXT_OR_BARE_KEY.sub(lambda match: match[1] or f'"{match[2]}"', text)
    # Numbers stay text until their type is known, so that no digit is lost.
    return json.loads(quoted, parse_float=str, strict=False)
