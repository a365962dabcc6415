"""Split delimited text into fields, and detect whether its quotes are syntax or part of the values."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sqlkit.errors import InputError
from sqlkit.output.text import pluralize
from sqlkit.readers.cells import RowLocation, first_true, quote_value
from sqlkit.readers.evidence import Evidence, flags
from sqlkit.readers.file_bytes import MAX_VALUES, MB, check_count
from sqlkit.readers.values.null_markers import NULL_WORDS

MAX_COLUMNS = 16_384
QUOTED = "\0"
"""Marks a NULL marker that was quoted, since parsers do not report that. `to_utf8` refuses it in a file."""
_BATCH_ROWS = 50_000
# hive -e, mysql -B and sqlite3 use these delimiters, and do not quote.
_OFTEN_UNQUOTED = "\t|\x01"
_QUOTED_CELL = r'"(?:[^"]++|"")*+"'
_NO_QUOTES_ADVICE = "If quotes are just text in this file, give --no-quotes."
csv.field_size_limit(max(csv.field_size_limit(), 16 * MB))


@dataclass(frozen=True)
class DelimitedText:
    """UTF-8 text with its delimiter and quoting. Arrow splits regular text, and the csv module the rest."""

    name: str
    data: bytes
    delimiter: str
    quoted: bool = True
    spaced: bool = False
    """Whether a space follows each delimiter."""
    skipped: int = 0
    """How many lines of the file come before `data`."""
    quotes_all: bool = False
    """Whether every text is quoted, so that a row with only "" in it is blank."""

    def rows(self, strict: bool = True) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the first line, the last line and the cells of each row that is not blank."""
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        end, blank = self.skipped, QUOTED * self.quotes_all
        try:
            for row in reader:
                start, end = end + 1, self.skipped + reader.line_num
                if "".join(row).replace(blank, "").strip():
                    yield start, end, row
        except csv.Error as error:
            problem = (
                "a cell is longer than 16 MB; a quote may have been left open"
                if "limit" in str(error)
                else 'a quoted cell does not end with its quote. Close it, and write a quote inside it as ""'
            )
            raise InputError(f"{problem}. {_NO_QUOTES_ADVICE}", file=self.name, line=end + 1) from error

    def end_of_rows(self) -> int:
        """Return where the last complete row ends, in a text that may stop anywhere. 0 if there is none."""
        end = self.data.rfind(b"\n") + 1 or self.data.rfind(b"\r", 0, -1) + 1
        if not self.quoted or b'"' not in self.data:
            return end
        if not self.spaced and replace(self, data=self.data[:end])._well_quoted():
            return end
        opening = rf"(?<![^{self._ends}]){' *' * self.spaced}"
        cell = rf'{opening}{_QUOTED_CELL}(?=[^"])|(?!{opening}")[^{self._ends}]++|\x{ord(self.delimiter):02x}'
        rows = re.match(rf"(?:(?:{cell})*+(?:\r\n|\n|\r(?=[^\n])))*+".encode(), self.data)
        return rows.end() if rows else 0

    def locate(self, index: int) -> RowLocation:
        return RowLocation(next(islice(self.rows(), index, None))[0])

    def is_unquoted(self, width: int) -> bool:
        """Return whether the quotes are text: no CSV writer puts them so, and the rows fit without them."""
        if self.delimiter not in _OFTEN_UNQUOTED or self.quotes_all or not self._has(rf'(^|[{self._ends}])"'):
            return False
        if self._consists_of(rf'"(?:[^"]|"")*"|="[^"]*"|[^"{self._ends}]*'):
            return False
        enclosed = re.findall(rf'(?<![^{self._ends}])"[^"\r\n]*"(?![^{self._ends}])'.encode(), self.data)
        return 2 * len(enclosed) <= self.lines and all(
            len(row) == width for _, _, row in replace(self, quoted=False).rows()
        )

    def mark_quoted_nulls(self, null: str, evidence: Evidence) -> "DelimitedText":
        """Put `QUOTED` before each quoted NULL marker, and remove the padding after closing quotes."""
        if not self.quoted or self.spaced or not self.delimiter.isascii():
            return self
        text, ends = self, self._ends
        padding = " \t".replace(self.delimiter, "")
        if self._has(f'"[{padding}]+([{ends}]|$)') and not self._well_quoted():
            padded = rf"(?<![^{ends}])({_QUOTED_CELL})[{padding}]*".encode()
            text = replace(self, data=re.sub(padded, rb"\1", self.data))
        markers = "|".join("".join(rf"\x{b:02x}" for b in word.encode()) for word in ("", null, *NULL_WORDS))
        has_quoted = text._has(f'(^|[{ends}])"({markers})"([{ends}]|$)')
        mark = rf"\x{ord(self.delimiter):02x}"
        bare = rf"(^|[{ends}])({markers.strip('|')})([{ends}]|$)|{mark}([{ends}]|$)|(^|[\r\n]){mark}"
        has_bare = evidence.gather(
            "bare", lambda: flags(bare=text._matches(bare)), has_quoted and self.quotes_all
        )
        if not has_quoted or (self.quotes_all and not has_bare):
            # If no marker is bare, the quotes distinguish nothing, and marking is slow.
            return text
        wanted = f'"(?:{markers})"(?![^{ends}])'
        until = f'((?:[^"]++|(?<=[^{ends}])"|(?!{wanted}){_QUOTED_CELL})*+)(?:({wanted})|.*)'
        opening = f'"{QUOTED}'.encode()
        pattern = re.compile(until.encode(), re.DOTALL)
        return replace(
            text, data=pattern.sub(lambda m: m[1] + opening + m[2][1:] if m[2] else m[0], text.data)
        )

    def columns(self, width: int, expected: str, footer: int) -> tuple[list[pa.Array], dict[int, InputError]]:
        """Return the cells as columns, and an error for each row with a wrong number of fields.

        Such a row is refused at once, unless it is among the last `footer` rows, where it may be part of a
        footer.
        """
        if width > MAX_COLUMNS:
            raise InputError(f"{self.name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
        if self.lines * width > MAX_VALUES:
            # Blank lines, and those inside a quoted cell, are not rows.
            check_count(self.name, self.data.count(self.delimiter.encode()) + self.lines)
        if not self.spaced and self.delimiter.isascii() and self._well_quoted():
            with suppress(pa.ArrowInvalid):
                return self._columns_by_arrow(width), {}
        # Arrow cannot report the line of an error, and cannot read rows of uneven length.
        uneven: dict[int, InputError] = {}
        rows, chunks = self._rows_of_width(width, expected, footer, uneven), []
        while batch := list(islice(rows, _BATCH_ROWS)):
            chunks.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
        parts = ([chunk[i] for chunk in chunks] for i in range(width))
        return [pa.chunked_array(part, pa.string()).combine_chunks() for part in parts], uneven

    def check_stray_quotes(self, columns: list[pa.Array]) -> list[str]:
        """Note or refuse a quoted cell whose lines look like rows: a stray quote may have joined them."""
        if not self.quoted or self.quotes_all or len(columns[0]) >= self.lines or b'"' not in self.data:
            return []
        for column in columns:
            cells = column.filter(multiline := pc.match_substring_regex(column, r"[\r\n]"))
            gaps = pc.multiply(pc.count_substring_regex(cells, r"[\r\n]+"), len(columns) - 1)
            if (index := first_true(pc.equal(pc.count_substring(cells, self.delimiter), gaps))) is None:
                continue
            row = self.locate(pc.indices_nonzero(multiline)[index].as_py())
            problem = f"a quote makes one cell of several lines that look like rows. {_NO_QUOTES_ADVICE}"
            if self.delimiter in _OFTEN_UNQUOTED or self.name.lower().removesuffix(".gz").endswith(".tsv"):
                raise InputError(
                    f"{problem} If it is one cell, give --quotes.", file=self.name, line=row.line
                )
            return [f"{self.name}, {row}: {problem}"]
        return []

    @cached_property
    def lines(self) -> int:
        return max(map(self.data.count, (b"\n", b"\r"))) + (not self.data.endswith((b"\n", b"\r")))

    @property
    def _ends(self) -> str:
        """The characters that end a cell, for use in a regex class."""
        return rf"\x{ord(self.delimiter):02x}\r\n"

    def _has(self, pattern: str) -> bool:
        """Search for a pattern about quotes. Most files have no quote, and are not searched."""
        return b'"' in self.data and self._matches(pattern)

    def _matches(self, pattern: str) -> bool:
        return bool(pc.match_substring_regex(pa.array([self.data], pa.large_binary()), pattern)[0].as_py())

    def _consists_of(self, cell: str) -> bool:
        return self._has(rf"\A(?:{cell})(?:[{self._ends}](?:{cell}))*\z")

    def _well_quoted(self) -> bool:
        """Return whether every quoted cell is closed. Arrow would read on past an unclosed quote."""
        if not self.quoted or b'"' not in self.data:
            return True
        return self._consists_of(f'"(?:[^"]|"")*"|[^"{self._ends}][^{self._ends}]*|')

    def _columns_by_arrow(self, width: int) -> list[pa.Array]:
        names = [str(number) for number in range(width)]
        read = pyarrow.csv.read_csv(
            pa.BufferReader(self.data),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, quote_char=self.quoted and '"', newlines_in_values=self.quoted
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        blank = None
        for column in read.columns:
            empty = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(["", QUOTED * self.quotes_all]))
            blank = empty if blank is None else pc.and_(blank, empty)
            if not pc.any(blank).as_py():
                break
        else:
            read = read.filter(pc.invert(blank))
        return [column.combine_chunks() for column in read.columns]

    def _rows_of_width(
        self, width: int, expected: str, footer: int, uneven: dict[int, InputError]
    ) -> Iterator[list[str]]:
        first = None
        for index, (line, end, row) in enumerate(self.rows()):
            if len(row) < width or "".join(row[width:]).replace(QUOTED, "").strip():
                hint = f" Quote a value that holds {self.delimiter!r}." if self.quoted and row[width:] else ""
                text = quote_value(self.delimiter.join(row).replace(QUOTED, ""))
                hint = f" {_NO_QUOTES_ADVICE}" if end > line else hint
                problem = f"{text} has {pluralize(len(row), 'field')}, but {expected}.{hint}"
                uneven[index] = InputError(problem, file=self.name, line=line)
                first = index if first is None else first
                row += [""] * width
            if first is not None and index >= first + footer:
                raise uneven[first]
            yield row[:width]
