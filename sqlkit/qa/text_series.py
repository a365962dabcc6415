"""Read the statistics of keys, codes and text by partition, in one scan: values, forms and lengths."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.qa.annotations import Role
from sqlkit.qa.forms import form_of
from sqlkit.qa.roles import Roles
from sqlkit.qa.statistics import Measured, Numbers, Statistic, as_numbers, ratio, share_of
from sqlkit.qa.value_counts import MAX_VALUE_LENGTH, cell_counts
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.tables import Column
from sqlkit.table_range import TableRange

_MAX_BUCKETS = 20
_MAX_CELLS = 5_000_000
_MIN_SAMPLED_ROWS = 100
_FIGURES = ("row_count", "value_count", "top_count", "lengths", "squares")
# Among many stores or products, small ones come and go. This is a change from none to 12% of the rows.
_MIN_CHANGE_AMONG_MANY = 0.7


def text_columns(table_range: TableRange, roles: Roles) -> list[Column]:
    """Return the columns that are compared as text."""
    return [
        column
        for column in table_range.table.columns
        if column.name not in (*table_range.period_columns.names, table_range.partition_column)
        and (pa.types.is_string(column.type) or roles.get(column.name) in ("key", "code", "text"))
    ]


def sample_share(rows: Numbers, columns: int) -> float:
    """Return the share of the rows in which text is compared. `rows` has each partition's count."""
    wanted = max(_MAX_CELLS / max(columns, 1), _MIN_SAMPLED_ROWS * len(rows))
    return float(min(1, wanted / max(rows.sum(), 1)))


def read_text_series(
    table_range: TableRange, roles: Roles, labels: Sequence[str], share: float
) -> dict[Statistic, Measured]:
    """Measure the partitions `labels`, which are in order. The values of a sensitive column are not read."""
    if not (columns := text_columns(table_range, roles)):
        return {}
    codes = [
        n for n, c in enumerate(columns) if roles[c.name] == "code" and c.name not in table_range.sensitive
    ]
    cell = build.column("cell")
    settings = {
        "bucket": build.when(build.is_in(build.column("place"), codes), shortened(cell), form_of(cell)),
        "first_label": min(labels),
        "max_buckets": _MAX_BUCKETS,
    }
    texts = [build.text(build.column(column.name)) for column in columns]
    tables = {"counts": cell_counts(table_range, texts, share, by_partition=True)}
    rows = table_range.fetch(packaged_query(__file__, "buckets").bind(settings, tables))
    positions = as_numbers(pc.index_in(rows["label"].cast(pa.string()), pa.array(labels, pa.string())))
    places, figures = as_numbers(rows["place"]), {name: as_numbers(rows[name]) for name in _FIGURES}
    measured: dict[Statistic, Measured] = {}
    for place, column in enumerate(columns):
        chosen = np.flatnonzero((places == place) & ~np.isnan(positions))
        buckets = (
            rows["bucket"].take(chosen).cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        )
        names = buckets.dictionary.to_pylist()
        grids = {name: np.zeros((len(labels), len(names))) for name in _FIGURES}
        for name, grid in grids.items():
            grid[positions[chosen].astype(int), buckets.indices.to_numpy()] = figures[name][chosen]
        if names:
            measured.update(_measure(column, roles[column.name], place in codes, names, grids))
    return measured


def shortened(text: exp.Expr) -> exp.Expr:
    return exp.func("substring", text.copy(), build.literal(1), build.literal(MAX_VALUE_LENGTH))


def _measure(
    column: Column, role: Role, by_value: bool, buckets: Sequence[str], grids: Mapping[str, Numbers]
) -> Iterator[tuple[Statistic, Measured]]:
    """Each grid has a row for each partition and a column for each bucket. The bucket '' is the rest."""
    name, counts = column.name, grids["row_count"]
    filled, has_many = counts.sum(axis=1), "" in buckets
    for index in sorted(range(len(buckets)), key=buckets.__getitem__):
        if buckets[index]:
            statistic = Statistic("value" if by_value else "form", name, buckets[index])
            yield statistic, share_of(counts[:, index], filled, _MIN_CHANGE_AMONG_MANY * has_many)
    if (by_value and not has_many) or role == "measure":
        return
    if not by_value and role != "time":
        # The first row of a value does not count, or it would fill a partition of one row.
        yield Statistic("top", name), share_of(grids["top_count"].max(axis=1) - 1, filled - 1)
    duplicates = share_of(filled - grids["value_count"].sum(axis=1), filled)
    if role == "key" and np.nanmedian(duplicates.values) == 0:
        yield Statistic("duplicates", name), duplicates
    mean = ratio(grids["lengths"].sum(axis=1), filled)
    steps = np.diff(mean[filled > 0])
    # A serial number gains digits.
    if not pa.types.is_string(column.type) or (role == "key" and np.all((steps > -0.1) & (steps < 1.5))):
        return
    variance = np.nanmedian(ratio(grids["squares"].sum(axis=1), filled) / mean**2 - 1)
    yield Statistic("length", name), Measured(mean, filled, float(np.sqrt(max(variance, 0))))
