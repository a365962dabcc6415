"""The values of many columns, counted in one scan."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlkit.qa.cells import cell_counts
from sqlkit.qa.table_range import TableRange
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.tables import Column

LONGEST = 200
_MOST_VALUES = 5
_MOST_SPELLINGS = 20
_SPACES = "[ \t\r\n\u00a0\u3000]"


@dataclass(frozen=True)
class Spelling:
    """A value that differs from a commoner one only by spaces or case."""

    value: str
    usual: str
    rows: int


@dataclass
class Values:
    distinct: int = 0
    top: list[tuple[str, int]] = field(default_factory=list)
    spellings: list[Spelling] = field(default_factory=list)
    misspelt_rows: int = 0
    """Of all such spellings, listed or not."""


def count_values(subject: TableRange, columns: Sequence[Column], share: float = 1) -> dict[str, Values]:
    if not columns:
        return {}
    settings = {
        "folded": _folded(),
        "longest": LONGEST,
        "most": _MOST_VALUES,
        "most_spellings": _MOST_SPELLINGS,
    }
    query = packaged_query(__file__, "telling_values").bind(
        settings, {"counts": _counts(subject, columns, share)}
    )
    found = {column.name: Values() for column in columns}
    for row in subject.fetch(query).sort_by("standing").to_pylist():
        values = found[columns[row["place"]].name]
        values.distinct = row["value_count"]
        if row["standing"] <= _MOST_VALUES:
            values.top.append((row["cell"], row["row_count"]))
        if row["usual"] is not None:
            values.spellings.append(Spelling(row["cell"], row["usual"], row["row_count"]))
            values.misspelt_rows = int(row["rows_alike"])
    return found


def count_distinct(subject: TableRange, columns: Sequence[Column], share: float = 1) -> dict[str, int]:
    if not columns:
        return {}
    query = packaged_query(__file__, "distinct_cells").bind({}, {"counts": _counts(subject, columns, share)})
    return {columns[row["place"]].name: row["value_count"] for row in subject.fetch(query).to_pylist()}


def misspelt_rows(subject: TableRange, name: str) -> exp.Query:
    """It names no value, so it may be shown for a sensitive column too."""
    settings = {
        "value": build.column(name),
        "folded": _folded(),
        "columns": build.columns(subject.table.names),
    }
    return packaged_query(__file__, "rarer_spellings").bind(settings, {"looked_at": subject.rows()})


def _counts(subject: TableRange, columns: Sequence[Column], share: float) -> exp.Query:
    texts = [build.text(build.column(column.name)) for column in columns]
    return cell_counts(subject, texts, share)


def _folded() -> exp.Expr:
    lower = exp.Lower(this=build.column("cell"))
    return exp.func("regexp_replace", lower, build.literal(_SPACES), build.literal(""), dialect="hive")
