"""Read CSV and other delimited text: by its header row, or else by the table's ROW FORMAT."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.output.text import join_names, pluralize
from sqlkit.readers.cells import Cells, Part, null_where, quote_value
from sqlkit.readers.evidence import Evidence, Facts, flags
from sqlkit.readers.file_bytes import MB
from sqlkit.readers.formats import total_rows
from sqlkit.readers.formats.delimited_text import QUOTED, DelimitedText
from sqlkit.readers.headers import (
    HEADER_ROWS,
    NameMatcher,
    guess_header_index,
    numbered_headings,
    skipped_notes,
    title_notes,
)
from sqlkit.readers.options import ReadOptions
from sqlkit.readers.values import null_markers
from sqlkit.sql.tables import Table

# If two fit equally well, the earlier one wins: it is less likely to be part of a value.
_DELIMITERS = "\x01\t;|,"
# Ways to make Excel keep a cell as text, each with the replacement that removes the guard.
_GUARDS = ((r'^="([^"]*)"$', r"\1"), (r"^\t([^\t]*)$|^([^\t]*)\t$", r"\1\2"), (r"^'(\d+)$", r"\1"))
_FORMULA = r"[-=+@\t\r]"
_Row = tuple[int, int, list[str]]
"""A row's first line, last line and cells."""


@dataclass(frozen=True)
class Layout:
    """How a file's rows are read, as its first lines show. The same layout serves the parts after them."""

    text: DelimitedText
    """What follows the header in the text that was examined."""
    read: Callable[[DelimitedText, Part], Cells]

    def read_all(self) -> Cells:
        return self.read(self.text, Part())


def find_layout(data: bytes, name: str, table: Table, options: ReadOptions) -> Layout:
    by_header = options.header and _layout_by_header(data, name, table, options)
    return by_header or _layout_by_row_format(data, name, table, options)


def read_without_table(data: bytes, name: str, options: ReadOptions) -> Cells:
    """Read a file without a table, guessing its delimiter and its header row."""
    quoted = options.quotes is not False
    delimiter = options.delimiter or _guess_delimiter(DelimitedText(name, data, ",", quoted))
    text = DelimitedText(name, data, delimiter, quoted)
    if not (rows := _top_rows(text)):
        raise InputError(f"{name} is empty.")
    if not options.header:
        # Hive's own files have no quoting.
        is_hive_file = delimiter == "\x01" and not options.quotes
        text = replace(text, quoted=quoted and not is_hive_file, quotes_all=data.startswith(b'"'))
        line, _, first = next(text.rows(strict=False))
        nulls = ["\\N", *[""] * (not is_hive_file)]
        return _read_rows(
            text, Part(), numbered_headings(len(first)), f"line {line} has {len(first)}", nulls, [], options
        )
    starts = [line for line, _, _ in rows]
    if options.header_line and options.header_line not in starts:
        raise InputError(
            f"line {options.header_line} is not among its first {HEADER_ROWS} filled rows.", file=name
        )
    cells = [row for _, _, row in rows]
    index = starts.index(options.header_line) if options.header_line else guess_header_index(cells)
    notes = skipped_notes(name, cells[:index], f"line {starts[index]}")
    if (
        index
        and not options.header_line
        and (tabbed := _tabbed_header(text, rows[index - 1][0], cells[index]))
    ):
        text, header = tabbed
        notes = skipped_notes(name, cells[: index - 1], f"line {header[0]}")
        return _layout_below_header(text, header, notes, options).read_all()
    return _layout_below_header(text, rows[index], notes, options).read_all()


def _tabbed_header(text: DelimitedText, line: int, first: list[str]) -> tuple[DelimitedText, _Row] | None:
    """Find a header with tabs above rows that have another delimiter, as some programs write it."""
    tabbed = replace(text, delimiter="\t")
    headers = [row for row in _top_rows(tabbed) if row[0] == line and len(row[2]) == len(first) > 1]
    return (
        (tabbed, headers[0])
        if headers and text.delimiter != "\t" and first[0].strip()[:1].isdigit()
        else None
    )


def _top_rows(text: DelimitedText) -> list[_Row]:
    top = text.data[: MB // 4].decode(errors="ignore").encode()
    return list(islice(replace(text, data=top).rows(strict=False), HEADER_ROWS))


def _guess_delimiter(text: DelimitedText) -> str:
    """Return the delimiter that splits the most rows into the same number of cells."""

    def consistent_rows(delimiter: str) -> int:
        rows = _top_rows(replace(text, delimiter=delimiter))
        return max(Counter(len(row) for _, _, row in rows if len(row) > 1).values(), default=0)

    # A tab next to a comma is a guard for Excel, and not a delimiter.
    guards = not re.search(rb'(?<![,"])\t(?![,"\r\n])|"\t"', top := text.data[: MB // 4]) and b"\t," in top
    best = max(_DELIMITERS.replace("\t" * guards, ""), key=consistent_rows)
    return best if consistent_rows(best) else ","


def _layout_by_header(data: bytes, name: str, table: Table, options: ReadOptions) -> Layout | None:
    """Take the row that names the most columns as the header. Return None if no row names any."""
    names, best_score, best, header_line = NameMatcher.of(table), 0, None, options.header_line
    for delimiter in dict.fromkeys([",", "\t", ";", "|", chr(table.text_format.separators[0])]):
        if delimiter in '"\r\n':
            continue
        rows = _top_rows(text := DelimitedText(name, data, delimiter, options.quotes is not False))
        for number, (line, _, row) in enumerate(rows):
            if (
                header_line in (None, line)
                and (score := names.score(row, first=number == 0 or bool(header_line))) > best_score
            ):
                best_score, best = score, (text, rows, number)
    if not best and header_line:
        raise InputError(
            f"line {header_line} does not name the columns of {table.short_name} "
            f"({join_names(table.names)}).",
            file=name,
        )
    if not best:
        return None
    text, rows, number = best
    start, _, headings = header = rows[number]
    above = [row for _, _, row in rows[:number]]
    notes = (
        skipped_notes(name, above, f"line {start}")
        if header_line
        else title_notes(name, above, headings, start)
    )
    for line, end, row in rows[number + 1 : number + 2]:
        if names.continues_header(headings, row):
            header = start, end, headings
            notes.append(f"{name}: skipped line {line}, which is part of the header.")
    return _layout_below_header(text, header, notes, options, table.text_format.null)


def _layout_below_header(
    whole: DelimitedText, header: _Row, notes: list[str], options: ReadOptions, null: str = ""
) -> Layout:
    start, end, headings = header
    while not headings[-1].strip():
        headings.pop()
    starts = [0, *(match.end() for match in islice(re.finditer(rb"\r\n?|\n|\Z", whole.data), end))]
    raw_header = whole.data[starts[start - 1] : starts[start]].strip()
    text = replace(
        whole,
        data=whole.data[starts[end] :],
        spaced=len(headings) > 1 and all(heading.startswith(" ") for heading in headings[1:]),
        skipped=end,
        quotes_all=raw_header.count(b'"') >= 2 * len(headings),
    )
    if text.delimiter == "\t" and len(headings) > 1 and b"\t" not in text.data:
        other = replace(text, delimiter=_guess_delimiter(text))
        text = other if [len(row) for _, _, row in _top_rows(other)[:1]] == [len(headings)] else text
    expected, nulls = f"the header has {len(headings)}", ["", "\\N", null]
    return Layout(
        text, lambda rows, part: _read_rows(rows, part, headings, expected, nulls, list(notes), options)
    )


def _read_rows(
    text: DelimitedText,
    part: Part,
    headings: list[str],
    expected: str,
    nulls: list[str],
    notes: list[str],
    options: ReadOptions,
) -> Cells:
    """Read the rows of `text`. The texts in `nulls` are NULL unless they are quoted.

    `expected` completes the message for a row with a wrong number of fields, as in "the header has 3".
    """
    name = text.name
    is_unquoted = options.quotes is None and text.quoted and text.is_unquoted(len(headings))
    if part.syntax.merge("quotes", flags(are_text=is_unquoted)):
        text = replace(text, quoted=False)
        notes.append(f"{name}: its quotes do not enclose cells, so they are part of the values.")
    text = text.mark_quoted_nulls(nulls[-1], part.syntax)
    columns, uneven = text.columns(len(headings), expected, _footer_rows(options, part))
    if options.quotes is None:
        notes += text.check_stray_quotes(columns)
    if len(columns) == 1 and re.search(rb"[^\r\n](\r\n|\n|\r(?!\n)){2,}[^\r\n]", text.data):
        notes.append(f"{name}: skipped blank lines. In a file of one column, write \\N for NULL.")
    columns, kept = _replace_nulls(columns, text, nulls, options, part.syntax), None
    if len(columns) > 1 and options.header and pc.any(pc.ends_with(columns[0], headings[0])).as_py():
        # Files that were joined end to end repeat their header.
        same = (
            pc.equal(pc.utf8_ltrim(c.fill_null(""), "\ufeff "), h.lstrip())
            for c, h in zip(columns, headings, strict=True)
        )
        kept = pc.indices_nonzero(pc.invert(reduce(pc.and_, same)))
        if len(kept) < len(columns[0]):
            notes.append(f"{name}: skipped repeats of the header.")
        columns = [column.take(kept) for column in columns]
        uneven = {at: error for index, error in uneven.items() if (at := pc.index(kept, index).as_py()) >= 0}
    cells = Cells(
        name,
        list(zip(headings, columns, strict=True)),
        len(columns[0]),
        lambda index: text.locate(index if kept is None else kept[index].as_py()),
        notes,
        text.delimiter,
        quoted=text.quoted,
        part=part,
    )
    cells = total_rows.drop_non_data_rows(cells, options, uneven)
    return _remove_guards(cells) if options.header else cells


def _footer_rows(options: ReadOptions, part: Part) -> int:
    return total_rows.FOOTER_ROWS + (options.skip_footer or 0) if part.is_last else 0


def _replace_nulls(
    columns: list[pa.Array], text: DelimitedText, nulls: list[str], options: ReadOptions, evidence: Evidence
) -> list[pa.Array]:
    """Replace the NULL markers. If a marker occurs both quoted and bare, the quoted one is text."""
    markers = {*nulls, *null_markers.NULL_WORDS}

    def find() -> Facts:
        candidates = pa.array([*markers, *(QUOTED + marker for marker in markers)])
        return {
            cell: None for c in columns for cell in c.filter(pc.is_in(c, candidates)).unique().to_pylist()
        }

    if not (present := set(evidence.gather("markers", find, QUOTED.encode() in text.data))):
        return [null_where(pc.is_in(column, pa.array(nulls)), column) for column in columns]
    both_ways = [m for m in markers if {m, QUOTED + m} <= present and options.null is None]
    # A program that quotes every value also quotes its NULLs.
    quoted_nulls = [QUOTED + null for null in nulls] if text.quotes_all and not present & markers else []
    null = pa.array([*nulls, *both_ways, *quoted_nulls])
    return [pc.utf8_ltrim(null_where(pc.is_in(column, null), column), QUOTED) for column in columns]


def _remove_guards(cells: Cells) -> Cells:
    evidence = cells.part.syntax
    bare = [
        (heading, _remove_text_guards(column, evidence, n))
        for n, (heading, column) in enumerate(cells.columns)
    ]
    if guarded := [h for (h, one), (_, other) in zip(cells.columns, bare, strict=True) if one is not other]:
        guard = """the ="…", ' or tab that keeps a cell text in Excel"""
        note = f"in {join_names(guarded)}, left out {guard}."
        return replace(cells, columns=bare, notes=[*cells.notes, f"{cells.name}: {note}"])
    return cells


def _remove_text_guards(column: pa.Array, evidence: Evidence, number: int) -> pa.Array:
    """Remove the guard that keeps leading zeros in Excel: ="007", '007, or a tab. Every row must have it."""

    def fits(part: pa.Array, guard: str) -> bool:
        marker = pc.is_in(part, pa.array(["", *null_markers.MARKERS]))
        return bool(pc.all(pc.or_(pc.match_substring_regex(part, guard), marker), min_count=0).as_py())

    for guard, inside in _GUARDS:
        is_lacking = not (fits(column[:20], guard) and fits(column, guard))
        if not evidence.merge((guard, number), flags(is_lacking=is_lacking)):
            guarded = pc.match_substring_regex(column, guard).fill_null(False)
            if pc.any(guarded).as_py():
                bare = pc.replace_substring_regex(column, guard, inside)
                return null_where(pc.and_(guarded, pc.is_in(bare, pa.array(["", "\\N"]))), bare)
    return _remove_formula_guards(column, evidence, number)


def _remove_formula_guards(column: pa.Array, evidence: Evidence, number: int) -> pa.Array:
    """Remove the ' that downloads, including sqlkit's, put before text that looks like a formula: '+86."""
    guarded = column.filter(pc.starts_with(column, "'"))
    # A value such as '-' is quoted, and not guarded.
    has_guard = pc.any(pc.match_substring_regex(guarded, f"(?s)^'{_FORMULA}(.*[^'])?$")).as_py()
    if not evidence.merge(("guarded formulas", number), flags(has_guard=has_guard)):
        return column
    bare = column.filter(pc.match_substring_regex(column, f"^{_FORMULA}"))
    are_numbers = pc.all(pc.match_substring_regex(bare, r"^-\d[\d.eE+-]*$"), min_count=0).as_py()
    if evidence.merge(("bare formulas", number), flags(has_bare=not are_numbers)):
        return column
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")


def _layout_by_row_format(data: bytes, name: str, table: Table, options: ReadOptions) -> Layout:
    """Return the layout of a file without a header: its fields are the table's columns, in order."""
    text_format, sought_header = table.text_format, options.header
    _require_plain_format(data, name, table)
    text = DelimitedText(name, data, chr(text_format.separators[0]), quoted=bool(options.quotes))
    line, _, first = next(text.rows(), (0, 0, None))
    if first is None:
        raise InputError(f"{name} is empty.")
    width, file_width = len(first), len(table.columns) - len(table.partition_by)
    while width > file_width and not first[width - 1].strip():
        width -= 1
    if width > len(table.columns) or (width == 1 < file_width):
        names = join_names(table.names)
        no_header = f"no row names the columns of {table.short_name} ({names}), and " * sought_header
        raise InputError(
            f"{no_header}line {line}, {quote_value(text.delimiter.join(first))}, "
            f"has {pluralize(width, 'field')} by the table's delimiter {text.delimiter!r}, not {file_width}. "
            "Start the file with a header row.",
            file=name,
        )
    notes = [f"{name}: no row names the columns, so it was read by the table's ROW FORMAT."] * sought_header
    if options.quotes is None and any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first):
        notes.append(
            f"{name}: without a header, quotes are part of the values, as in Hive. "
            "If they enclose cells, give --quotes."
        )

    def read(rows: DelimitedText, part: Part) -> Cells:
        _require_plain_format(rows.data, name, table)
        columns, uneven = rows.columns(width, f"line {line} has {width}", _footer_rows(options, part))
        nulled = [null_where(pc.equal(column, text_format.null), column) for column in columns]
        named = list(zip(table.names, nulled, strict=False))
        cells = Cells(name, named, len(columns[0]), rows.locate, list(notes), part=part)
        return total_rows.drop_non_data_rows(cells, options, uneven)

    return Layout(text, read)


def _require_plain_format(data: bytes, name: str, table: Table) -> None:
    skips = any(table.properties.get(f"skip.{end}.line.count", "0") != "0" for end in ("header", "footer"))
    escapes = table.text_format.escape is not None and table.text_format.escape_byte in data
    if table.stored_as == "textfile" and (skips or escapes or table.serde):
        raise InputError(
            f"{name} has no header, and {table.short_name} has escapes, skipped lines or a SerDe, which only "
            "LOAD DATA in `sqlkit sql` applies. Use that, or start the file with a header row."
        )
