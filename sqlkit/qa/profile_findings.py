"""What a profile shows to be amiss, as problems."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import join_with_and, pluralize
from sqlkit.qa.column_sql import count_if, finite, numbered
from sqlkit.qa.profile import ColumnProfile, Profile
from sqlkit.qa.value_counts import variant_rows
from sqlkit.sql import build
from sqlkit.table_range import TableRange


def oddities(table_range: TableRange, profile: Profile) -> Iterator[CheckResult]:
    if not profile.rows:
        where = " in this range" if table_range.first or table_range.last else ""
        yield CheckResult(
            "no_rows", "warn", f"{table_range.table.short_name} has no rows{where}.", 1, weight=100
        )
    if blank := [each.name for each in profile.columns if each.all_null]:
        message = f"{join_with_and(blank)} {'are' if blank[1:] else 'is'} NULL in every row."
        yield CheckResult(
            "all_null",
            "warn",
            message,
            profile.rows,
            columns=tuple(blank),
            rows=table_range.rows(),
            weight=60,
        )
    misspelt = [each for each in profile.columns if each.variant_rows]
    places = _misspelt_partitions(table_range, misspelt)
    for each in misspelt:
        yield _spellings(table_range, each, places.get(each.name, ()))
    if spoilt := [each for each in profile.columns if each.not_finite]:
        yield _not_finite(table_range, spoilt)
    if same := [each for each in profile.columns if each.constant]:
        names = [each.name for each in same]
        value = "has one value" if same[0].masked else f"is {_spelt(same[0].minimum)}"
        message = f"{join_with_and(names)} each have one value" if same[1:] else f"{names[0]} {value}"
        yield CheckResult(
            "constant",
            "note",
            f"{message} in every row.",
            profile.rows,
            columns=tuple(names),
            rows=table_range.rows(),
        )


def _spelt(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)


def _spellings(table_range: TableRange, column: ColumnProfile, partitions: tuple[str, ...]) -> CheckResult:
    first, more = column.variants[0], " and others like it" * bool(column.variants[1:])
    what = "values" if column.masked else f"{first.value!r} beside {first.usual!r}{more}: values"
    rows = pluralize(column.variant_rows, "row") + " of a sample" * (column.sample < 1)
    message = f"{column.name} has {what} that differ only by spaces or case, in {rows}."
    offending = variant_rows(table_range, column.name)
    return CheckResult(
        "spellings",
        "warn",
        message,
        column.variant_rows,
        columns=(column.name,),
        partitions=list(partitions),
        rows=offending,
        weight=50,
    )


def _misspelt_partitions(
    table_range: TableRange, columns: Sequence[ColumnProfile]
) -> dict[str, tuple[str, ...]]:
    """Only for columns of which every such spelling is known, and may be named."""
    known = [
        each
        for each in columns
        if each.sample == 1 and not each.masked and sum(s.rows for s in each.variants) == each.variant_rows
    ]
    if not known or not table_range.partition_column:
        return {}
    tests = [build.is_in(build.column(each.name), (s.value for s in each.variants)) for each in known]
    outputs = numbered([table_range.partition_label, *map(count_if, tests)])
    where = exp.and_(build.any_of(tests), table_range.in_range())
    labels, *counts = (
        table_range.fetch(build.select(outputs, table_range.table.name, where, [table_range.partition_label]))
        .to_pydict()
        .values()
    )
    return {
        each.name: tuple(sorted(label for label, count in zip(labels, own, strict=True) if count and label))
        for each, own in zip(known, counts, strict=True)
    }


def _not_finite(table_range: TableRange, columns: Sequence[ColumnProfile]) -> CheckResult:
    names, count = [each.name for each in columns], sum(each.not_finite for each in columns)
    tests = [
        exp.and_(
            build.column(each.name).is_(exp.null()).not_(), exp.paren(finite(each.column)).is_(exp.null())
        )
        for each in columns
    ]
    cells = pluralize(count, "cell")
    message = f"{join_with_and(names)} {'are' if names[1:] else 'is'} NaN or infinite in {cells}."
    rows = table_range.rows().where(build.any_of(tests))
    return CheckResult("not_finite", "warn", message, count, columns=tuple(names), rows=rows, weight=55)
