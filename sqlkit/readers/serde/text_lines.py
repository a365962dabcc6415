"""Read the lines of a `ROW FORMAT DELIMITED` table as Hive's LazySimpleSerDe does."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.serde import hive_values
from sqlkit.readers.serde.read_warnings import ReadWarning, ValueSource
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import is_union

_SHORT_BOOLEANS = "hive.lazysimple.extended_boolean_literal"
_MORE_LEVELS = "hive.serialization.extend.nesting.levels"
_ALL_LEVELS = "hive.serialization.extend.additional.nesting.levels"
_ESCAPED = {b"r": b"\r", b"n": b"\n"}


class TextSerDe:
    def __init__(self, table: Table, settings: Mapping[str, str]) -> None:
        def is_set(name: str) -> bool:
            return table.setting(name).lower() == "true"

        text_format = table.text_format
        separators = text_format.separators
        levels = 24 if is_set(_MORE_LEVELS) else len(separators) if is_set(_ALL_LEVELS) else 8
        self._separators = [bytes([byte]) for byte in separators[:levels]]
        self._escape = b"" if text_format.escape is None else bytes([text_format.escape_byte])
        self._null = pa.scalar(text_format.null.encode(), pa.binary())
        self._short_booleans = settings.get(_SHORT_BOOLEANS, "").lower() == "true"
        self._width = len(table.file_columns)
        self._takes_rest = is_set("serialization.last.column.takes.rest")
        for column in table.file_columns:
            if _levels(column.type) >= levels:
                raise InputError(
                    f"{table.short_name}: {column.name} is nested more deeply than the {levels} delimiters "
                    f"of a text table allow. The SerDe property '{_ALL_LEVELS}'='true' gives it more."
                )

    def records(self, lines: pa.Array, source: ValueSource) -> pa.ListArray:
        fields = self._split(lines, 0, self._width - 1 if self._takes_rest else None)
        counts = fields.value_lengths()
        source.warn(ReadWarning.SHORT, pc.less(counts, self._width), lines)
        source.warn(ReadWarning.LONG, pc.greater(counts, self._width), lines)
        return fields

    def column(self, records: pa.ListArray, position: int, column: Column, source: ValueSource) -> pa.Array:
        return self._read(hive_values.items_at(records, position), column.hive_type, column.type, 1, source)

    def _read(
        self, texts: pa.Array, declared: exp.DataType, kind: pa.DataType, level: int, source: ValueSource
    ) -> pa.Array:
        texts = pc.if_else(pc.equal(texts, self._null), None, texts)
        if not pa.types.is_nested(kind):
            plain = self._unescape(texts) if pa.types.is_string(kind) else texts
            return hive_values.convert(plain, declared, kind, source, self._short_booleans)
        if is_union(kind):
            return self._union(texts, declared, kind, level, source)
        inner = declared.expressions
        if pa.types.is_struct(kind):
            parts = self._split(texts, level, kind.num_fields - 1 if self._takes_rest else None)
            fields = [
                self._read(hive_values.items_at(parts, n), inner[n].kind, field.type, level + 1, source)
                for n, field in enumerate(kind)
            ]
            return pa.StructArray.from_arrays(fields, fields=list(kind), mask=texts.is_null())
        # Empty text is an empty collection, and not one empty item.
        empty = pa.scalar([], pa.list_(pa.binary()))
        lists = pc.if_else(pc.equal(pc.binary_length(texts), 0), empty, self._split(texts, level))
        items, source = lists.flatten(), source.for_items(lists)
        if pa.types.is_list(kind):
            return hive_values.lists_like(
                lists, self._read(items, inner[0], kind.value_type, level + 1, source), kind
            )
        pairs = self._split(items, level + 1, 1)
        keys = self._read(
            hive_values.items_at(pairs, 0), inner[0], kind.key_type, level + 2, source.for_keys()
        )
        values = self._read(hive_values.items_at(pairs, 1), inner[1], kind.item_type, level + 2, source)
        return hive_values.maps_like(lists, keys, values, kind)

    def _union(
        self, texts: pa.Array, declared: exp.DataType, kind: pa.DataType, level: int, source: ValueSource
    ) -> pa.Array:
        pairs = self._split(texts, level, 1)
        numbers = pa.array([str(tag) for tag in range(len(declared.expressions))], pa.binary())
        tags = pc.if_else(pc.equal(pairs.value_lengths(), 2), hive_values.items_at(pairs, 0), None)
        tags = pc.index_in(tags, numbers).cast(pa.int8())
        source.warn(ReadWarning.BAD, pc.and_(tags.is_null(), texts.is_valid()), texts)
        contents = hive_values.items_at(pairs, 1)
        members = [
            self._read(
                pc.if_else(pc.equal(tags, n), contents, None), member, kind[n + 1].type, level + 1, source
            )
            for n, member in enumerate(declared.expressions)
        ]
        return pa.StructArray.from_arrays([tags, *members], fields=list(kind), mask=tags.is_null())

    def _split(self, texts: pa.Array, level: int, max_splits: int | None = None) -> pa.ListArray:
        """Split at the separator of this level of nesting, except where it is escaped."""
        separator = self._separators[level]
        parts = pc.split_pattern(texts, separator, max_splits=max_splits)
        if (
            not self._escape
            or not (escaped := pc.match_substring(texts, self._escape + separator)).true_count
        ):
            return parts
        pattern = re.compile(b"(%s)|%s." % (re.escape(separator), re.escape(self._escape)), re.DOTALL)

        def split(text: bytes) -> list[bytes]:
            ends = [match.start() for match in pattern.finditer(text) if match[1]][:max_splits]
            return [text[start + 1 : end] for start, end in zip([-1, *ends], [*ends, None], strict=True)]

        resplit = [text and split(text) for text in pc.if_else(escaped, texts, None).to_pylist()]
        return pc.if_else(escaped, pa.array(resplit, parts.type), parts)

    def _unescape(self, texts: pa.Array) -> pa.Array:
        if not self._escape or not (escaped := pc.match_substring(texts, self._escape)).true_count:
            return texts
        pair, escaped = re.compile(re.escape(self._escape) + b"(.)", re.DOTALL), escaped.fill_null(False)
        plain = [
            pair.sub(lambda match: _ESCAPED.get(match[1], match[1]), text)
            for text in texts.filter(escaped).to_pylist()
        ]
        return pc.replace_with_mask(texts, escaped, pa.array(plain, pa.binary()))


def _levels(kind: pa.DataType) -> int:
    """Return how many levels of delimiters a value of this type needs."""
    if pa.types.is_map(kind):
        return 2 + max(_levels(kind.key_type), _levels(kind.item_type))
    return 1 + max(_levels(kind.field(n).type) for n in range(kind.num_fields)) if kind.num_fields else 0
