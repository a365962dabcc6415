"""Report the problems that a profile shows: no rows, empty or constant columns, variants and NaN."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import join_with_and, pluralize
from sqlkit.qa.column_sql import count_if, finite, numbered
from sqlkit.qa.profile import ColumnProfile, Profile
from sqlkit.qa.value_counts import select_variant_rows
from sqlkit.sql import build
from sqlkit.table_range import TableRange


def profile_findings(table_range: TableRange, profile: Profile) -> Iterator[CheckResult]:
    if not profile.rows:
        where = " in this range" if table_range.first or table_range.last else ""
        message = f"{table_range.table.short_name} has no rows{where}."
        yield CheckResult("no_rows", "warn", message, 1, weight=100)
    if names := tuple(column.name for column in profile.columns if column.all_null):
        message = f"{join_with_and(names)} {'are' if len(names) > 1 else 'is'} NULL in every row."
        rows = table_range.rows()
        yield CheckResult("all_null", "warn", message, profile.rows, columns=names, rows=rows, weight=60)
    with_variants = [column for column in profile.columns if column.variant_rows]
    partitions = _variant_partitions(table_range, with_variants)
    for column in with_variants:
        yield _variants_finding(table_range, column, partitions.get(column.name, []))
    if not_finite := [column for column in profile.columns if column.not_finite]:
        yield _not_finite_finding(table_range, not_finite)
    if constant := [column for column in profile.columns if column.constant]:
        names, value = tuple(column.name for column in constant), constant[0].minimum
        if len(names) > 1:
            message = f"{join_with_and(names)} each have one value in every row."
        elif constant[0].masked:
            message = f"{names[0]} has one value in every row."
        else:
            message = f"{names[0]} is {repr(value) if isinstance(value, str) else value} in every row."
        yield CheckResult("constant", "note", message, profile.rows, columns=names, rows=table_range.rows())


def _variants_finding(table_range: TableRange, column: ColumnProfile, partitions: list[str]) -> CheckResult:
    first, others = column.variants[0], " and others like it" if len(column.variants) > 1 else ""
    example = "" if column.masked else f"{first.value!r} beside {first.usual!r}{others}: "
    count = pluralize(column.variant_rows, "row") + (" of a sample" if column.sample < 1 else "")
    message = f"{column.name} has {example}values that differ only by spaces or case, in {count}."
    names, rows = (column.name,), select_variant_rows(table_range, column.name)
    # A variant on certain days explains the new value that outliers show on those days.
    weight = 80 if partitions else 50
    return CheckResult(
        "spellings", "warn", message, column.variant_rows, partitions, columns=names, rows=rows, weight=weight
    )


def _variant_partitions(table_range: TableRange, columns: Sequence[ColumnProfile]) -> dict[str, list[str]]:
    """Find the partitions that have variants, for the unmasked columns whose variants are all listed."""
    complete = [
        c
        for c in columns
        if c.sample == 1 and not c.masked and sum(variant.rows for variant in c.variants) == c.variant_rows
    ]
    if not complete or not table_range.partition_column:
        return {}
    label = table_range.partition_label
    conditions = [build.is_in(build.column(c.name), (v.value for v in c.variants)) for c in complete]
    outputs = numbered([label, *map(count_if, conditions)])
    where = exp.and_(build.any_of(conditions), table_range.range_condition())
    rows = table_range.fetch(build.select(outputs, table_range.table.name, where, [label]))
    partitions, *counts_by_column = rows.to_pydict().values()
    return {
        column.name: sorted(p for p, count in zip(partitions, counts, strict=True) if count and p)
        for column, counts in zip(complete, counts_by_column, strict=True)
    }


def _not_finite_finding(table_range: TableRange, columns: Sequence[ColumnProfile]) -> CheckResult:
    names, count = tuple(c.name for c in columns), sum(c.not_finite for c in columns)
    conditions = [
        exp.and_(build.column(c.name).is_(exp.null()).not_(), exp.paren(finite(c.column)).is_(exp.null()))
        for c in columns
    ]
    verb = "are" if len(names) > 1 else "is"
    message = f"{join_with_and(names)} {verb} NaN or infinite in {pluralize(count, 'cell')}."
    rows = table_range.rows().where(build.any_of(conditions))
    return CheckResult("not_finite", "warn", message, count, columns=names, rows=rows, weight=55)
