"""Excel workbooks."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sqlkit.errors import InputError
from sqlkit.output.text import join_names
from sqlkit.readers.cells import Cells
from sqlkit.readers.file_bytes import check_size
from sqlkit.readers.formats import total_rows
from sqlkit.readers.formats.sheet_xml import MAX_UNPACKED, SheetXml
from sqlkit.readers.headers import HEADER_ROWS, Names, header_index, numbered, skipped_notes, title_notes
from sqlkit.readers.options import ReadOptions
from sqlkit.sql.tables import Table


def read(data: bytes, name: str, table: Table | None, options: ReadOptions) -> Cells:
    with _workbook(data, name) as (book, archive):
        cells = _read(book, archive, name, table, options)
    return total_rows.rows_only(cells, options, {})


def sheet_names(data: bytes, name: str) -> list[str]:
    with _workbook(data, name) as (book, _):
        return [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


@contextmanager
def _workbook(data: bytes, name: str) -> Iterator[tuple[CalamineWorkbook, zipfile.ZipFile]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError(
                    f"{name} is a zip archive, not an xlsx workbook. Unpack it, or save it as xlsx."
                )
            check_size(
                name, sum(part.file_size for part in archive.infolist()), MAX_UNPACKED, "an unpacked workbook"
            )
            # calamine would unpack a part whatever size it claims.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            yield CalamineWorkbook.from_filelike(io.BytesIO(data)), archive
    except (
        zipfile.BadZipFile,
        zlib.error,
        CalamineError,
        ElementTree.ParseError,
        KeyError,
        NotImplementedError,
        RuntimeError,
        EOFError,
        ValueError,
    ) as error:
        raise InputError(f"{name} is a damaged or incomplete workbook: {error}.") from None


def _read(
    book: CalamineWorkbook, archive: zipfile.ZipFile, name: str, table: Table | None, options: ReadOptions
) -> Cells:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is None:
        wanted = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif not (wanted := [s.name for s in sheets if s.name.strip().lower() == options.sheet.strip().lower()]):
        raise InputError(
            f"{name} has no sheet '{options.sheet}'; it has {join_names([s.name for s in sheets])}."
        )
    if table is None:
        cells = _alone(_opened(book, archive, name, wanted), name, options)
        cells.notes += [f"{name}: read only the sheet {cells.sheet}."] * (len(wanted) > 1)
        return cells
    if not options.header:
        raise InputError(f"{name}: a workbook needs a header row; leave out --no-header.")
    names, found, told = Names.of(table), [], options.header_line
    for sheet, xml in _opened(book, archive, name, wanted):
        top = _top_rows(sheet)
        scores = [names.score(row, n == (told or 1)) * (told in (None, n)) for n, row in enumerate(top, 1)]
        if any(scores):
            found.append((max(scores), sheet, top[: scores.index(max(scores)) + 1], xml))
    if not found:
        which = f"row {told} does not name" if told else "no row names"
        raise InputError(f"{name}: {which} the columns of {table.short_name} ({join_names(table.names)}).")
    # A cover or a glossary may name a column or two; a second sheet of rows names most.
    most = max(score for score, *_ in found)
    found = [candidate for candidate in found if 2 * candidate[0] > most]
    if len(found) > 1:
        titles = join_names([sheet.name for _, sheet, *_ in found])
        raise InputError(f"{name}: the sheets {titles} all fit {table.short_name}. Choose one with --sheet.")
    _, sheet, (*above, headings), xml = found[0]
    start = len(above) + 1
    notes = (
        skipped_notes(name, above, f"row {start}")
        if told
        else title_notes(name, above, headings, start, "row")
    )
    if len(wanted) > 1:
        notes.append(f"{name}: read only the sheet {sheet.name}.")
    if (below := _top_rows(sheet)[start : start + 1]) and names.repeats(headings, below[0]):
        start += 1
        notes.append(f"{name}: skipped row {start}, which is part of the header.")
    return _cells(sheet, xml, name, headings, start, notes, names, options)


def _opened(
    book: CalamineWorkbook, archive: zipfile.ZipFile, name: str, titles: list[str]
) -> Iterator[tuple[CalamineSheet, SheetXml]]:
    for title in titles:
        xml = SheetXml(archive, title)
        xml.check_area(f"{name}, sheet {title}")
        xml.check_text(f"{name}, sheet {title}")
        yield book.get_sheet_by_name(title), xml


def _top_rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = sheet.to_python(False, nrows=HEADER_ROWS)
    # In a header of two rows, a heading with nothing below it is merged over both.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        if top < bottom < len(rows) and left < len(rows[top]) and any(rows[bottom]):
            rows[bottom][left], rows[top][left] = rows[top][left], ""
    # calamine gives the heading 2019 as 2019.0.
    return [[f"{cell:.15g}" if type(cell) is float else str(cell) for cell in row] for row in rows]


def _alone(sheets: Iterator[tuple[CalamineSheet, SheetXml]], name: str, options: ReadOptions) -> Cells:
    """With no table to go by: the largest sheet, since a cover may come first."""
    largest = max(sheets, key=lambda each: each[0].height * each[0].width, default=None)
    if not largest or not (top := _top_rows(largest[0])):
        raise InputError(f"{name}{f', sheet {options.sheet},' if options.sheet else ''} is empty.")
    if not options.header:
        return _cells(*largest, name, numbered(len(top[0])), 0, [], None, options)
    start = options.header_line or header_index(top) + 1
    if start > len(top):
        raise InputError(f"{name}: row {start} is not among its first {len(top)} rows.")
    return _cells(
        *largest,
        name,
        top[start - 1],
        start,
        skipped_notes(name, top[: start - 1], f"row {start}"),
        None,
        options,
    )


def _cells(
    sheet: CalamineSheet,
    xml: SheetXml,
    name: str,
    headings: list[str],
    start: int,
    notes: list[str],
    names: Names | None,
    options: ReadOptions,
) -> Cells:
    """The rows below row `start`. With `names`, faults in the other columns do not count."""
    for row, column, error in xml.without_value():
        if error and error in (options.null or ()):
            continue
        if row > start and column <= len(headings) and (not names or names.find(headings[column - 1])):
            problem = (
                f"an error, {error}. Correct it in Excel. If it means NULL, name it with --null."
                if error
                else "a formula with no saved result. Open the workbook in Excel, and save it."
            )
            raise InputError(
                f"{name}, sheet {sheet.name}, row {row}, column {headings[column - 1]}: it holds {problem}"
            )
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for row, column, digits in xml.zero_padded():
        if row <= len(grid) and column <= len(headings):
            cell = grid[row - 1][column - 1]
            if type(cell) in (int, float) and 0 <= cell < 1e15 and cell == int(cell):
                grid[row - 1][column - 1] = f"{cell:0{digits}.0f}"
    repeated = set()
    for (top_row, left), (bottom, _) in sheet.merged_cell_ranges or []:
        # A value merged down over several rows belongs to each.
        if start <= top_row < len(grid) and left < len(headings):
            for cells in grid[top_row + 1 : bottom + 1]:
                cells[left] = grid[top_row][left]
            if bottom > top_row and type(grid[top_row][left]) in (int, float):
                repeated.add(headings[left])
    if repeated:
        notes.append(
            f"{name}: a merged number in {join_names(sorted(repeated))} is loaded for each of its rows."
        )
    if xml.hides_rows:
        notes.append(f"{name}: rows that are hidden or filtered out are loaded too.")
    kept = [n for n in range(start, len(grid)) if any(type(c) is not str or c.strip() for c in grid[n])]
    columns = [(heading, [_value(grid[n][i]) for n in kept]) for i, heading in enumerate(headings)]
    return Cells(
        name,
        columns,
        len(kept),
        lambda i: f"sheet {sheet.name}, row {kept[i] + 1}",
        notes,
        workbook=True,
        sheet=sheet.name,
        from_1904=xml.counts_from_1904,
    )


def _value(cell: object) -> object:
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    return None if cell == "" else cell
