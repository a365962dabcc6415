"""Which column of a table each column of a file goes into."""

from collections.abc import Sequence

from sqlkit.readers.headers import Names
from sqlkit.readers.proposals.parsed_file import Parsed
from sqlkit.sql.tables import Table


def match(parsed: Parsed, table: Table) -> tuple[str, ...]:
    """By name or comment, or by position if there is no header. '' where nothing fits."""
    count = len(parsed.headings)
    if not parsed.options.header and (parsed.cells.delimiter or parsed.cells.workbook):
        return (*table.names, *[""] * count)[:count]
    return _once([Names.of(table).find(heading) or "" for heading in parsed.headings])


def match_edited(proposed: Sequence[str], headings: Sequence[str], table: Table) -> tuple[str, ...]:
    """For a proposal that was edited. If as many names came as went, they were renamed in place."""
    names = Names.of(table)
    found = [names.exact(name) or "" for name in proposed]
    for index, heading in enumerate(headings):
        if not found[index] and (name := names.find(heading)) and name not in found:
            found[index] = name
    new = [name for name in table.names if name not in found]
    if len(new) == found.count(""):
        return tuple(name or new.pop(0) for name in found)
    return tuple(found)


def likeliest(parsed: Parsed, tables: Sequence[Table]) -> Table | None:
    """The table that has all the file's columns, and few others."""
    if not parsed.options.header:
        return None
    fitting = [t for t in tables if len(t.columns) < 2 * len(parsed.headings) and all(match(parsed, t))]
    return min(fitting, key=lambda table: len(table.columns), default=None)


def _once(names: list[str]) -> tuple[str, ...]:
    """Where two columns claim one name, the user must choose."""
    return tuple(name if names.count(name) == 1 else "" for name in names)
