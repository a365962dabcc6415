"""Delimited text: by its header, or by the table's ROW FORMAT."""

import re
from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.output.text import join_names, pluralize
from sqlkit.readers.cells import Cells, blanked, quote_value
from sqlkit.readers.file_bytes import MB
from sqlkit.readers.formats import total_rows
from sqlkit.readers.formats.delimited_text import QUOTED, Text
from sqlkit.readers.headers import HEADER_ROWS, Names, header_index, numbered, skipped_notes, title_notes
from sqlkit.readers.options import ReadOptions
from sqlkit.readers.values import null_markers
from sqlkit.sql.tables import Table

# Of two that fit equally, the earlier is less likely to be part of a value.
_DELIMITERS = "\x01\t;|,"
_GUARDS = ((r'^="([^"]*)"$', r"\1"), (r"^\t([^\t]*)$|^([^\t]*)\t$", r"\1\2"), (r"^'(\d+)$", r"\1"))
_FORMULA = r"[-=+@\t\r]"
_Row = tuple[int, int, list[str]]


def read(data: bytes, name: str, table: Table, options: ReadOptions) -> Cells:
    headed = options.header and _by_header(data, name, table, options)
    return headed or _by_row_format(data, name, table, options)


def read_alone(data: bytes, name: str, options: ReadOptions) -> Cells:
    """With no table to go by."""
    quoted = options.quotes is not False
    delimiter = options.delimiter or _steadiest_delimiter(Text(name, data, ",", quoted))
    text = Text(name, data, delimiter, quoted)
    if not (rows := _top_rows(text)):
        raise InputError(f"{name} is empty.")
    if not options.header:
        # Hive's own files have no quoting.
        hives = delimiter == "\x01" and not options.quotes
        text = replace(text, quoted=quoted and not hives, quotes_all=data.startswith(b'"'))
        line, _, first = next(text.rows(strict=False))
        nulls = ["\\N", *[""] * (not hives)]
        return _body(text, numbered(len(first)), f"line {line} has {len(first)}", nulls, [], options)
    starts = [line for line, _, _ in rows]
    if options.header_line and options.header_line not in starts:
        raise InputError(
            f"{name}: line {options.header_line} is not among its first {HEADER_ROWS} filled rows."
        )
    cells = [row for _, _, row in rows]
    index = starts.index(options.header_line) if options.header_line else header_index(cells)
    notes = skipped_notes(name, cells[:index], f"line {starts[index]}")
    if index and not options.header_line and (own := _header_apart(text, rows[index - 1][0], cells[index])):
        text, header = own
        return _under_header(
            text, header, skipped_notes(name, cells[: index - 1], f"line {header[0]}"), options
        )
    return _under_header(text, rows[index], notes, options)


def _header_apart(text: Text, line: int, first: list[str]) -> tuple[Text, _Row] | None:
    """Some programs put tabs between the headings, whatever parts the values."""
    tabbed = replace(text, delimiter="\t")
    found = [row for row in _top_rows(tabbed) if row[0] == line and len(row[2]) == len(first) > 1]
    return (tabbed, found[0]) if found and text.delimiter != "\t" and first[0].strip()[:1].isdigit() else None


def _top_rows(text: Text) -> list[_Row]:
    top = text.data[: MB // 4].decode(errors="ignore").encode()
    return list(islice(replace(text, data=top).rows(strict=False), HEADER_ROWS))


def _steadiest_delimiter(text: Text) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def steady_rows(delimiter: str) -> int:
        rows = _top_rows(replace(text, delimiter=delimiter))
        return max(Counter(len(row) for _, _, row in rows if len(row) > 1).values(), default=0)

    # A tab beside a comma guards a cell for Excel.
    guards = not re.search(rb'(?<![,"])\t(?![,"\r\n])|"\t"', top := text.data[: MB // 4]) and b"\t," in top
    best = max(_DELIMITERS.replace("\t" * guards, ""), key=steady_rows)
    return best if steady_rows(best) else ","


def _by_header(data: bytes, name: str, table: Table, options: ReadOptions) -> Cells | None:
    names, best, found, told = Names.of(table), 0, None, options.header_line
    for delimiter in dict.fromkeys([",", "\t", ";", "|", chr(table.text_format.separators[0])]):
        if delimiter in '"\r\n':
            continue
        rows = _top_rows(text := Text(name, data, delimiter, options.quotes is not False))
        for number, (line, _, row) in enumerate(rows):
            if told in (None, line) and (score := names.score(row, first=number == 0 or bool(told))) > best:
                best, found = score, (text, rows, number)
    if not found and told:
        raise InputError(
            f"{name}: line {told} does not name the columns of {table.short_name} ({join_names(table.names)})."
        )
    if not found:
        return None
    text, rows, number = found
    start, _, headings = header = rows[number]
    above = [row for _, _, row in rows[:number]]
    notes = skipped_notes(name, above, f"line {start}") if told else title_notes(name, above, headings, start)
    for line, end, row in rows[number + 1 : number + 2]:
        if names.repeats(headings, row):
            header = start, end, headings
            notes.append(f"{name}: skipped line {line}, which is part of the header.")
    return _under_header(text, header, notes, options, table.text_format.null)


def _under_header(whole: Text, header: _Row, notes: list[str], options: ReadOptions, null: str = "") -> Cells:
    start, end, headings = header
    while not headings[-1].strip():
        headings.pop()
    starts = [0, *(found.end() for found in islice(re.finditer(rb"\r\n?|\n|\Z", whole.data), end))]
    spelt = whole.data[starts[start - 1] : starts[start]].strip()
    text = replace(
        whole,
        data=whole.data[starts[end] :],
        spaced=len(headings) > 1 and all(heading.startswith(" ") for heading in headings[1:]),
        skipped=end,
        quotes_all=spelt.count(b'"') >= 2 * len(headings),
    )
    if text.delimiter == "\t" and len(headings) > 1 and b"\t" not in text.data:
        other = replace(text, delimiter=_steadiest_delimiter(text))
        text = other if [len(row) for _, _, row in _top_rows(other)[:1]] == [len(headings)] else text
    return _body(text, headings, f"the header has {len(headings)}", ["", "\\N", null], notes, options)


def _body(
    text: Text, headings: list[str], expected: str, nulls: list[str], notes: list[str], options: ReadOptions
) -> Cells:
    """The rows of `text`, in which `nulls` are NULL unless they stand in quotes."""
    name = text.name
    if options.quotes is None and text.quoted and text.is_unquoted(len(headings)):
        text = replace(text, quoted=False)
        notes.append(f"{name}: its quotes do not enclose cells, so they are part of the values.")
    text = text.marked(nulls[-1])
    columns, uneven = text.columns(len(headings), expected, _footer_rows(options))
    if options.quotes is None:
        notes += text.check_swallowed(columns)
    if len(columns) == 1 and re.search(rb"[^\r\n](\r\n|\n|\r(?!\n)){2,}[^\r\n]", text.data):
        notes.append(f"{name}: skipped blank lines. In a file of one column, write \\N for NULL.")
    columns, kept = _with_nulls(columns, text, nulls, options), None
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
        uneven = {at: fault for index, fault in uneven.items() if (at := pc.index(kept, index).as_py()) >= 0}
    cells = Cells(
        name,
        list(zip(headings, columns, strict=True)),
        len(columns[0]),
        lambda index: text.place(index if kept is None else kept[index].as_py()),
        notes,
        text.delimiter,
        quoted=text.quoted,
    )
    cells = total_rows.rows_only(cells, options, uneven)
    return _without_guards(cells) if options.header else cells


def _footer_rows(options: ReadOptions) -> int:
    return total_rows.FOOTER_ROWS + (options.skip_footer or 0)


def _with_nulls(
    columns: list[pa.Array], text: Text, nulls: list[str], options: ReadOptions
) -> list[pa.Array]:
    """A writer that quotes a marker in one place and not in another tells text from NULL that way."""
    if QUOTED.encode() not in text.data:
        return [blanked(pc.is_in(column, pa.array(nulls)), column) for column in columns]
    markers = {*nulls, *null_markers.WORDS}
    spellings = pa.array([*markers, *(QUOTED + marker for marker in markers)])
    seen = {cell for c in columns for cell in c.filter(pc.is_in(c, spellings)).unique().to_pylist()}
    both_ways = [m for m in markers if {m, QUOTED + m} <= seen and options.null is None]
    # One that quotes all alike has no way to write the empty string.
    alike = [QUOTED + null for null in nulls] if text.quotes_all and not seen & markers else []
    null = pa.array([*nulls, *both_ways, *alike])
    return [pc.utf8_ltrim(blanked(pc.is_in(column, null), column), QUOTED) for column in columns]


def _without_guards(cells: Cells) -> Cells:
    bare = [(heading, _unguarded(column)) for heading, column in cells.columns]
    if guarded := [h for (h, one), (_, other) in zip(cells.columns, bare, strict=True) if one is not other]:
        note = f"""in {join_names(guarded)}, left out the ="…", ' or tab that keeps a cell text in Excel."""
        return replace(cells, columns=bare, notes=[*cells.notes, f"{cells.name}: {note}"])
    return cells


def _unguarded(column: pa.Array) -> pa.Array:
    """Exports write ="007", '007, or 007 beside a tab, so that Excel keeps the zeros. Every row has it."""

    def fits(part: pa.Array, guard: str) -> bool:
        marker = pc.is_in(part, pa.array(["", *null_markers.MARKERS]))
        return bool(pc.all(pc.or_(pc.match_substring_regex(part, guard), marker), min_count=0).as_py())

    for guard, inside in _GUARDS:
        if fits(column[:20], guard) and fits(column, guard):
            found = pc.match_substring_regex(column, guard).fill_null(False)
            if pc.any(found).as_py():
                bare = pc.replace_substring_regex(column, guard, inside)
                return blanked(pc.and_(found, pc.is_in(bare, pa.array(["", "\\N"]))), bare)
    return _without_formula_guards(column)


def _without_formula_guards(column: pa.Array) -> pa.Array:
    """Downloads, the app's among them, put ' before every text that a spreadsheet would run, as in '+86."""
    guarded = column.filter(pc.starts_with(column, "'"))
    # '-' is in quotes.
    if not pc.any(pc.match_substring_regex(guarded, f"(?s)^'{_FORMULA}(.*[^'])?$")).as_py():
        return column
    bare = column.filter(pc.match_substring_regex(column, f"^{_FORMULA}"))
    if not pc.all(pc.match_substring_regex(bare, r"^-\d[\d.eE+-]*$"), min_count=0).as_py():
        return column
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")


def _by_row_format(data: bytes, name: str, table: Table, options: ReadOptions) -> Cells:
    form, sought_header = table.text_format, options.header
    skips = any(table.properties.get(f"skip.{end}.line.count", "0") != "0" for end in ("header", "footer"))
    escapes = form.escape is not None and form.escape_byte in data
    if table.stored_as == "textfile" and (skips or escapes or table.serde):
        raise InputError(
            f"{name} has no header, and {table.short_name} has escapes, skipped lines or a SerDe, which only "
            "LOAD DATA in `sqlkit sql` applies. Use that, or start the file with a header row."
        )
    text = Text(name, data, chr(form.separators[0]), quoted=bool(options.quotes))
    line, _, first = next(text.rows(), (0, 0, None))
    if first is None:
        raise InputError(f"{name} is empty.")
    width, stored = len(first), len(table.columns) - len(table.partition_by)
    while width > stored and not first[width - 1].strip():
        width -= 1
    if width > len(table.columns) or (width == 1 < stored):
        why = (
            f"no row names the columns of {table.short_name} ({join_names(table.names)}), and "
            * sought_header
        )
        raise InputError(
            f"{name}: {why}line {line}, {quote_value(text.delimiter.join(first))}, has {pluralize(width, 'field')} by "
            f"the table's delimiter {text.delimiter!r}, not {stored}. Start the file with a header row."
        )
    columns, uneven = text.columns(width, f"line {line} has {width}", _footer_rows(options))
    notes = [f"{name}: no row names the columns, so it was read by the table's ROW FORMAT."] * sought_header
    if options.quotes is None and any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in first):
        notes.append(
            f"{name}: without a header, quotes are part of the values, as in Hive. "
            "If they enclose cells, give --quotes."
        )
    nulled = [blanked(pc.equal(column, form.null), column) for column in columns]
    cells = Cells(name, list(zip(table.names, nulled, strict=False)), len(columns[0]), text.place, notes)
    return total_rows.rows_only(cells, options, uneven)
