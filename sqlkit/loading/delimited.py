"""Delimited text: by its header, or by the table's ROW FORMAT."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sqlkit.errors import InputError
from sqlkit.loading.cells import Cells, blanked, listed, shown
from sqlkit.loading.names import HEADER_ROWS, Names, header_index, numbered, skipped_notes, title_notes
from sqlkit.loading.options import ReadOptions
from sqlkit.loading.source import MAX_VALUES, MB, check_count
from sqlkit.sql.tables import Table

MAX_COLUMNS = 16_384
_BATCH = 50_000
# Of two that fit equally, the earlier is less likely to be part of a value.
_DELIMITERS = "\x01\t;|,"
_GUARDS = ((r'^="([^"]*)"$', r"\1"), (r"^\t([^\t]*)$|^([^\t]*)\t$", r"\1\2"))
csv.field_size_limit(max(csv.field_size_limit(), 16 * MB))


@dataclass(frozen=True)
class _Text:
    name: str
    data: bytes
    delimiter: str
    quoted: bool = True
    spaced: bool = False
    """Whether a space follows each delimiter."""
    skipped: int = 0
    """How many lines of the file come before `data`."""

    def rows(self, strict: bool = True) -> Iterator[tuple[int, int, list[str]]]:
        """Each row that is not blank, after its first and last line."""
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        end = self.skipped
        try:
            for row in reader:
                start, end = end + 1, self.skipped + reader.line_num
                if "".join(row).strip():
                    yield start, end, row
        except csv.Error as error:
            problem = (
                "a cell is longer than 16 MB; a quote may have been left open"
                if "limit" in str(error)
                else 'a quoted cell does not end with its quote. Close it, and write a quote inside it as ""'
            )
            raise InputError(f"{self.name}, line {end + 1}: {problem}.") from None

    def place(self, index: int) -> str:
        return f"line {next(islice(self.rows(), index, None))[0]}"

    def columns(self, width: int, expected: str) -> list[pa.Array]:
        """The cells of the rows that `rows` gives."""
        if width > MAX_COLUMNS:
            raise InputError(f"{self.name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
        lines = max(map(self.data.count, (b"\n", b"\r")))
        if lines * width > MAX_VALUES:
            # Blank lines, and those inside a quoted cell, are no rows.
            check_count(self.name, self.data.count(self.delimiter.encode()) + lines)
        if not self.spaced and self.delimiter.isascii() and self._well_quoted():
            with suppress(pa.ArrowInvalid):
                return self._regular_columns(width)
        # Arrow cannot say on which line a fault is, nor take rows of uneven length.
        rows, chunks = self._fitted(width, expected), []
        while batch := list(islice(rows, _BATCH)):
            chunks.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
        return [pa.chunked_array([c[i] for c in chunks], pa.string()).combine_chunks() for i in range(width)]

    def _well_quoted(self) -> bool:
        """Arrow would let an unclosed quote swallow the lines after it."""
        if not self.quoted or b'"' not in self.data:
            return True
        ends = rf"\x{ord(self.delimiter):02x}\r\n"
        cell = f'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*|)'
        whole = pa.array([self.data], pa.large_binary())
        return pc.match_substring_regex(whole, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py()

    def _regular_columns(self, width: int) -> list[pa.Array]:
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
            empty = pc.equal(pc.utf8_trim_whitespace(column), "")
            blank = empty if blank is None else pc.and_(blank, empty)
            if not pc.any(blank).as_py():
                break
        else:
            read = read.filter(pc.invert(blank))
        return [column.combine_chunks() for column in read.columns]

    def _fitted(self, width: int, expected: str) -> Iterator[list[str]]:
        for line, _, row in self.rows():
            if len(row) < width or "".join(row[width:]).strip():
                hint = f" Quote a value that holds {self.delimiter!r}." if self.quoted and row[width:] else ""
                raise InputError(
                    f"{self.name}, line {line}: {shown(self.delimiter.join(row))} has {_fields(len(row))}, "
                    f"but {expected}.{hint}"
                )
            yield row[:width]


def read(data: bytes, name: str, table: Table, header: bool) -> Cells:
    return (header and _by_header(data, name, table)) or _by_row_format(data, name, table, header)


def read_alone(data: bytes, name: str, options: ReadOptions) -> Cells:
    """With no table to go by."""
    delimiter = options.delimiter or _steadiest_delimiter(data, name)
    if not (rows := _top_rows(data, name, delimiter)):
        raise InputError(f"{name} is empty.")
    if not options.header:
        # Hive's own files have no quoting.
        text = _Text(name, data, delimiter, quoted=delimiter != "\x01")
        line, _, first = next(text.rows())
        columns = text.columns(len(first), f"line {line} has {len(first)}")
        nulls = pa.array(["\\N", *[""] * text.quoted])
        nulled = [blanked(pc.is_in(column, nulls), column) for column in columns]
        headed = list(zip(numbered(len(first)), nulled, strict=True))
        return Cells(name, headed, len(columns[0]), text.place, [], delimiter)
    starts = [line for line, _, _ in rows]
    if options.header_line and options.header_line not in starts:
        raise InputError(
            f"{name}: line {options.header_line} is not among its first {HEADER_ROWS} filled rows."
        )
    cells = [row for _, _, row in rows]
    index = starts.index(options.header_line) if options.header_line else header_index(cells)
    notes = skipped_notes(name, cells[:index], f"line {starts[index]}")
    return _under_header(data, name, delimiter, rows[index], notes)


def _top_rows(data: bytes, name: str, delimiter: str) -> list[tuple[int, int, list[str]]]:
    top = data[: MB // 4].decode(errors="ignore").encode()
    return list(islice(_Text(name, top, delimiter).rows(strict=False), HEADER_ROWS))


def _steadiest_delimiter(data: bytes, name: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def steady_rows(delimiter: str) -> int:
        widths = Counter(len(row) for _, _, row in _top_rows(data, name, delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_DELIMITERS, key=steady_rows)
    return best if steady_rows(best) else ","


def _by_header(data: bytes, name: str, table: Table) -> Cells | None:
    names, best, found = Names.of(table), 0, None
    for delimiter in dict.fromkeys([",", "\t", ";", "|", chr(table.text_format.separators[0])]):
        if delimiter in '"\r\n':
            continue
        rows = _top_rows(data, name, delimiter)
        for number, (_, _, row) in enumerate(rows):
            if (score := names.score(row, first=number == 0)) > best:
                best, found = score, (delimiter, rows, number)
    if not found:
        return None
    delimiter, rows, number = found
    start, _, headings = header = rows[number]
    notes = title_notes(name, [row for _, _, row in rows[:number]], headings, f"line {start}")
    for line, end, row in rows[number + 1 : number + 2]:
        if names.repeats(headings, row):
            header = start, end, headings
            notes.append(f"{name}: skipped line {line}, which is part of the header.")
    return _under_header(data, name, delimiter, header, notes, table.text_format.null)


def _under_header(
    data: bytes,
    name: str,
    delimiter: str,
    header: tuple[int, int, list[str]],
    notes: list[str],
    null: str = "",
) -> Cells:
    _, end, headings = header
    while not headings[-1].strip():
        headings.pop()
    ends = re.finditer(rb"\r\n?|\n|\Z", data)
    spaced = len(headings) > 1 and all(heading.startswith(" ") for heading in headings[1:])
    text = _Text(name, data[next(islice(ends, end - 1, None)).end() :], delimiter, True, spaced, end)
    columns = text.columns(len(headings), f"the header has {len(headings)}")
    kept = None
    if len(columns) > 1 and pc.any(pc.ends_with(columns[0], headings[0])).as_py():
        # Files that were joined end to end repeat their header.
        same = (
            pc.equal(pc.utf8_ltrim(c, "\ufeff "), h.lstrip()) for c, h in zip(columns, headings, strict=True)
        )
        kept = pc.indices_nonzero(pc.invert(reduce(pc.and_, same)))
        if len(kept) < len(columns[0]):
            notes.append(f"{name}: skipped repeats of the header.")
        columns = [column.take(kept) for column in columns]
    bare = [_unguarded(column) for column in columns] if b'="' in data or b"\t" in data else columns
    if guarded := [h for h, one, other in zip(headings, columns, bare, strict=True) if one is not other]:
        notes.append(
            f'{name}: in {listed(guarded)}, left out the ="…" or tab that keeps a cell text in Excel.'
        )
    nulls = pa.array(["", "\\N", null])
    return Cells(
        name,
        [(h, blanked(pc.is_in(c, nulls), c)) for h, c in zip(headings, bare, strict=True)],
        len(columns[0]),
        lambda index: text.place(index if kept is None else kept[index].as_py()),
        notes,
        delimiter,
    )


def _unguarded(column: pa.Array) -> pa.Array:
    """Exports write ="007", or 007 beside a tab, so that Excel keeps the zeros. They do it in every row."""
    for guard, inside in _GUARDS:
        if pc.all(pc.match_substring_regex(column[:20], f"{guard}|^$")).as_py():
            found = pc.match_substring_regex(column, guard)
            if pc.any(found).as_py() and pc.all(pc.or_(found, pc.equal(column, ""))).as_py():
                return pc.replace_substring_regex(column, guard, inside)
    return column


def _by_row_format(data: bytes, name: str, table: Table, sought_header: bool) -> Cells:
    form = table.text_format
    skips = any(table.properties.get(f"skip.{end}.line.count", "0") != "0" for end in ("header", "footer"))
    escapes = form.escape is not None and form.escape_byte in data
    if table.stored_as == "textfile" and (skips or escapes or table.serde):
        raise InputError(
            f"{name} has no header, and {table.short_name} has escapes, skipped lines or a SerDe, which only "
            "LOAD DATA in `sqlkit sql` applies. Use that, or start the file with a header row."
        )
    text = _Text(name, data, chr(form.separators[0]), quoted=False)
    line, _, first = next(text.rows(), (0, 0, None))
    if first is None:
        raise InputError(f"{name} is empty.")
    width, stored = len(first), len(table.columns) - len(table.partition_by)
    while width > stored and not first[width - 1].strip():
        width -= 1
    if width > len(table.columns) or (width == 1 < stored):
        why = f"no row names the columns of {table.short_name} ({listed(table.names)}), and " * sought_header
        raise InputError(
            f"{name}: {why}line {line}, {shown(text.delimiter.join(first))}, has {_fields(width)} by the "
            f"table's delimiter {text.delimiter!r}, not {stored}. Start the file with a header row."
        )
    columns = text.columns(width, f"line {line} has {width}")
    notes = [f"{name}: no row names the columns, so it was read by the table's ROW FORMAT."] * sought_header
    if any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first):
        notes.append(f"{name}: without a header, quotes are part of the values, as in Hive.")
    nulled = [blanked(pc.equal(column, form.null), column) for column in columns]
    return Cells(name, list(zip(table.names, nulled, strict=False)), len(columns[0]), text.place, notes)


def _fields(count: int) -> str:
    return f"{count} field{'s' * (count != 1)}"
