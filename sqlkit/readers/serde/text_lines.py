"""Lines of a `ROW FORMAT DELIMITED` table, as Hive's LazySimpleSerDe reads them."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.serde import hive_values, nesting
from sqlkit.readers.serde.read_warnings import Place, ReadWarning
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import is_union

_SHORT_BOOLEANS = "hive.lazysimple.extended_boolean_literal"
_MORE_LEVELS = "hive.serialization.extend.nesting.levels"
_ALL_LEVELS = "hive.serialization.extend.additional.nesting.levels"
_ESCAPED = {b"r": b"\r", b"n": b"\n"}


class TextReader:
    def __init__(self, table: Table, settings: Mapping[str, str]) -> None:
        def is_set(name: str) -> bool:
            return table.setting(name).lower() == "true"

        form = table.text_format
        marks = form.separators
        levels = 24 if is_set(_MORE_LEVELS) else len(marks) if is_set(_ALL_LEVELS) else 8
        self._separators = [bytes([mark]) for mark in marks[:levels]]
        self._escape = b"" if form.escape is None else bytes([form.escape_byte])
        self._null = pa.scalar(form.null.encode(), pa.binary())
        self._short_booleans = settings.get(_SHORT_BOOLEANS, "").lower() == "true"
        self._width = len(table.file_columns)
        self._takes_rest = is_set("serialization.last.column.takes.rest")
        for column in table.file_columns:
            if _levels(column.type) >= levels:
                raise InputError(
                    f"{table.short_name}: {column.name} is nested more deeply than the {levels} delimiters "
                    f"of a text table allow. The SerDe property '{_ALL_LEVELS}'='true' gives it more."
                )

    def records(self, lines: pa.Array, place: Place) -> pa.ListArray:
        fields = self._split(lines, 0, self._width - 1 if self._takes_rest else None)
        counts = fields.value_lengths()
        place.note(ReadWarning.SHORT, pc.less(counts, self._width), lines)
        place.note(ReadWarning.LONG, pc.greater(counts, self._width), lines)
        return fields

    def column(self, records: pa.ListArray, position: int, column: Column, place: Place) -> pa.Array:
        return self._read(nesting.items_at(records, position), column.hive_type, column.type, 1, place)

    def _read(
        self, texts: pa.Array, declared: exp.DataType, kind: pa.DataType, level: int, place: Place
    ) -> pa.Array:
        texts = pc.if_else(pc.equal(texts, self._null), None, texts)
        if not pa.types.is_nested(kind):
            plain = self._unescaped(texts) if pa.types.is_string(kind) else texts
            return hive_values.convert(plain, declared, kind, place, self._short_booleans)
        if is_union(kind):
            return self._union(texts, declared, kind, level, place)
        inner = declared.expressions
        if pa.types.is_struct(kind):
            parts = self._split(texts, level, kind.num_fields - 1 if self._takes_rest else None)
            fields = [
                self._read(nesting.items_at(parts, n), inner[n].kind, field.type, level + 1, place)
                for n, field in enumerate(kind)
            ]
            return pa.StructArray.from_arrays(fields, fields=list(kind), mask=texts.is_null())
        # No text is no items, and not one empty item.
        empty = pa.scalar([], pa.list_(pa.binary()))
        lists = pc.if_else(pc.equal(pc.binary_length(texts), 0), empty, self._split(texts, level))
        items, place = lists.flatten(), place.within(lists)
        if pa.types.is_list(kind):
            return nesting.lists_like(
                lists, self._read(items, inner[0], kind.value_type, level + 1, place), kind
            )
        pairs = self._split(items, level + 1, 1)
        keys = self._read(nesting.items_at(pairs, 0), inner[0], kind.key_type, level + 2, place.of_keys())
        values = self._read(nesting.items_at(pairs, 1), inner[1], kind.item_type, level + 2, place)
        return nesting.maps_like(lists, keys, values, kind)

    def _union(
        self, texts: pa.Array, declared: exp.DataType, kind: pa.DataType, level: int, place: Place
    ) -> pa.Array:
        pairs = self._split(texts, level, 1)
        numbers = pa.array([str(tag) for tag in range(len(declared.expressions))], pa.binary())
        tags = pc.if_else(pc.equal(pairs.value_lengths(), 2), nesting.items_at(pairs, 0), None)
        tags = pc.index_in(tags, numbers).cast(pa.int8())
        place.note(ReadWarning.BAD, pc.and_(tags.is_null(), texts.is_valid()), texts)
        held = nesting.items_at(pairs, 1)
        members = [
            self._read(pc.if_else(pc.equal(tags, n), held, None), member, kind[n + 1].type, level + 1, place)
            for n, member in enumerate(declared.expressions)
        ]
        return pa.StructArray.from_arrays([tags, *members], fields=list(kind), mask=tags.is_null())

    def _split(self, texts: pa.Array, level: int, most: int | None = None) -> pa.ListArray:
        mark = self._separators[level]
        parts = pc.split_pattern(texts, mark, max_splits=most)
        if not self._escape or not (hidden := pc.match_substring(texts, self._escape + mark)).true_count:
            return parts
        marks = re.compile(b"(%s)|%s." % (re.escape(mark), re.escape(self._escape)), re.DOTALL)

        def split(text: bytes) -> list[bytes]:
            ends = [found.start() for found in marks.finditer(text) if found[1]][:most]
            return [text[start + 1 : end] for start, end in zip([-1, *ends], [*ends, None], strict=True)]

        redone = [text and split(text) for text in pc.if_else(hidden, texts, None).to_pylist()]
        return pc.if_else(hidden, pa.array(redone, parts.type), parts)

    def _unescaped(self, texts: pa.Array) -> pa.Array:
        if not self._escape or not (escaped := pc.match_substring(texts, self._escape)).true_count:
            return texts
        pair, escaped = re.compile(re.escape(self._escape) + b"(.)", re.DOTALL), escaped.fill_null(False)
        plain = [
            pair.sub(lambda found: _ESCAPED.get(found[1], found[1]), text)
            for text in texts.filter(escaped).to_pylist()
        ]
        return pc.replace_with_mask(texts, escaped, pa.array(plain, pa.binary()))


def _levels(kind: pa.DataType) -> int:
    """How many delimiters a value needs."""
    if pa.types.is_map(kind):
        return 2 + max(_levels(kind.key_type), _levels(kind.item_type))
    return 1 + max(_levels(kind.field(n).type) for n in range(kind.num_fields)) if kind.num_fields else 0
