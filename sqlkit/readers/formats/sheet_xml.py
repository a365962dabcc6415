"""What calamine does not tell about a sheet, read from its XML."""

import re
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from xml.etree import ElementTree

from sqlkit.errors import InputError
from sqlkit.readers.file_bytes import MB, check_size

MAX_AREA = 30_000_000
MAX_UNPACKED = 512 * MB
_CELL = rb'c r="([A-Z]+)(\d+)"'
_ERROR = rb'[^>]* t="e"[^>]*>(?:<f\b[^>]*(?:/>|>[^<]*</f>))?(?:<v>([^<]*))?'
_UNCALCULATED = rb'(?![^>]* t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>%s)?</c>'
_SHARED = rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d+)'
# The first section of a format, with the padding that Excel adds to it.
_ZEROS = re.compile(r"(00+)(_.|\\ )?(;.*)?")


class SheetXml:
    """Rows and columns count from 1."""

    def __init__(self, archive: zipfile.ZipFile, title: str) -> None:
        self._archive = archive
        sheet = {s.get("name"): s for s in self._find("workbook.xml", "sheet")}[title]
        key = {attribute.rpartition("}")[2]: value for attribute, value in sheet.items()}["id"]
        links = self._find("_rels/workbook.xml.rels", "Relationship")
        target = {link.get("Id"): link.get("Target", "") for link in links}[key]
        self._xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")

    def check_area(self, place: str) -> None:
        """calamine allocates the whole rectangle, and ends the process if it cannot."""
        height, letters = 0, set()
        for cell in re.finditer(rb' r="([A-Z]+)(\d+)"[^>/]*>', self._xml):
            height = max(height, int(cell[2]))
            letters.add(cell[1])
        if height * (width := max(map(_column, letters), default=0)) > MAX_AREA:
            raise InputError(
                f"{place}: it spans {height:,} rows by {width:,} columns; the limit is {MAX_AREA:,} cells. "
                "Delete stray cells, or save it as CSV."
            )

    def check_text(self, place: str) -> None:
        """A workbook holds a text once, and calamine copies it for each cell."""
        if "xl/sharedStrings.xml" not in self._archive.namelist():
            return
        starts = re.finditer(rb"<(?:\w+:)?si\b|\Z", self._archive.read("xl/sharedStrings.xml"))
        sizes = [after.start() - text.start() for text, after in pairwise(starts)]
        if max(sizes, default=0) * self._xml.count(b' t="s"') > MAX_UNPACKED:
            used = (int(cell[1]) for cell in re.finditer(_SHARED, self._xml))
            check_size(place, sum(sizes[n] for n in used if n < len(sizes)), MAX_UNPACKED, "a sheet's text")

    @property
    def counts_from_1904(self) -> bool:
        return any(each.get("date1904") in ("1", "true") for each in self._find("workbook.xml", "workbookPr"))

    @property
    def hides_rows(self) -> bool:
        return b" hidden=" in self._xml and bool(re.search(rb'row [^>]*hidden="(1|true)"[^>/]*>', self._xml))

    def without_value(self) -> Iterator[tuple[int, int, str]]:
        """Errors, with their text, and formulas that were never calculated. calamine gives them as empty."""
        if b' t="e"' in self._xml or b"<f" in self._xml:
            # Programs that cannot calculate write 0, and ask Excel to do it on opening.
            stale = any(
                c.get("fullCalcOnLoad") in ("1", "true") for c in self._find("workbook.xml", "calcPr")
            )
            uncalculated = _UNCALCULATED % (b"|<v>0</v>" * stale)
            for cell in re.finditer(rb"%s(?:%s|%s)" % (_CELL, _ERROR, uncalculated), self._xml):
                yield int(cell[2]), _column(cell[1]), (cell[3] or b"").decode(errors="replace")

    def zero_padded(self) -> Iterator[tuple[int, int, int]]:
        """Cells whose format shows 1 as 000001, each with its number of digits."""
        if "xl/styles.xml" not in self._archive.namelist():
            return
        codes = {
            f.get("numFmtId"): f.get("formatCode", "") for f in self._find("styles.xml", "numFmts/{*}numFmt")
        }
        digits = {
            b"%d" % number: len(zeros[1])
            for number, style in enumerate(self._find("styles.xml", "cellXfs/{*}xf"))
            if (zeros := _ZEROS.fullmatch(codes.get(style.get("numFmtId"), "")))
        }
        if digits:
            for cell in re.finditer(rb'%s[^>]* s="(%s)"' % (_CELL, b"|".join(digits)), self._xml):
                yield int(cell[2]), _column(cell[1]), digits[cell[3]]

    def _find(self, part: str, path: str) -> list[ElementTree.Element]:
        return ElementTree.fromstring(self._archive.read(f"xl/{part}")).findall(f".//{{*}}{path}")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
