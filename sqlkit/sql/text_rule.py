"""The rule for which strings a delimited text table can hold.

Hive writes a string into the table's file as it is. A line break or a delimiter in it would split the row
when the file is read, and the NULL marker would come back as NULL.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.tables import TextFormat

_LINE_BREAKS = "\n\r"


@dataclass(frozen=True)
class TextRule:
    """Finds the strings that a text table would give back changed, in Arrow arrays or with SQL.

    The file loader, INSERT and staging on a cluster all use it. Each turns off the parts that do not apply.
    """

    text_format: TextFormat
    line_breaks: bool = True
    delimiters: bool = True
    null_marker: bool = True

    def find(self, values: pa.Array) -> tuple[str, list[int]] | None:
        """Return an unstorable string and its position: its row, then its index in each list or map."""
        return next(self._find(values, chr(self.text_format.separators[0]), 0), None)

    def conditions(self, column: exp.Column) -> list[exp.Expr]:
        """Return SQL tests of which at least one is true if a string column holds an unstorable value."""
        # A cluster's table description gives the delimiter as a character, and never as a numeric code.
        forbidden = [*_LINE_BREAKS * self.line_breaks, *[self.text_format.fields] * self.delimiters]
        tests: list[exp.Expr] = [
            exp.StrPosition(this=column.copy(), substr=build.literal(text)) > 0 for text in forbidden
        ]
        return [*tests, column.eq(build.literal(self.text_format.null))] if self.null_marker else tests

    def _find(self, values: pa.Array, delimiters: str, depth: int) -> Iterator[tuple[str, list[int]]]:
        """`delimiters` has the delimiter of each level of nesting around `values`."""
        import pyarrow.compute as pc

        if pa.types.is_string(values.type):
            forbidden = _LINE_BREAKS * self.line_breaks + delimiters * self.delimiters
            pattern = "[" + "".join(rf"\x{{{ord(character):x}}}" for character in forbidden) + "]"
            bad = pc.match_substring_regex(values, pattern)
            if self.null_marker:
                bad = pc.or_(bad, pc.equal(values, self.text_format.null))
            if (index := pc.index(bad, True).as_py()) >= 0:
                yield values[index].as_py(), [index]
            return
        delimiters += item_separator(self.text_format, depth)
        if pa.types.is_struct(values.type):
            for field in values.flatten():
                yield from self._find(field, delimiters, depth + 1)
        elif pa.types.is_nested(values.type):
            if pa.types.is_map(values.type):
                key_delimiters = delimiters + item_separator(self.text_format, depth + 1)
                children = [(values.keys, key_delimiters, depth + 2), (values.items, delimiters, depth + 2)]
            else:
                children = [(values.values, delimiters, depth + 1)]
            offsets = values.offsets.to_pylist()
            for child, around, level in children:
                for text, (index, *inner) in self._find(child[offsets[0] : offsets[-1]], around, level):
                    row = bisect_right(offsets, offsets[0] + index) - 1
                    yield text, [row, offsets[0] + index - offsets[row], *inner]


def item_separator(text_format: TextFormat, depth: int) -> str:
    """Return the character between the items of a collection that is nested `depth` levels deep."""
    separators = text_format.separators
    return chr(separators[min(depth + 1, len(separators) - 1)])
