"""Turn values into text for a row hash on Hive, which cannot cast an array or a map to a string.

Each item needs its own expression. The first 32 values always get one. Before a statement is sent, one query
measures the arrays and maps that it hashes, and the longer ones get expressions for all their items.
A value's text depends only on that value, so hashes from different statements can be compared.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines.cluster import upload_encoding
from sqlkit.engines.cluster.base import concat_all, with_length
from sqlkit.errors import RefusedError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import refers_to
from sqlkit.sql.rewriting.for_hive import lossless_cast
from sqlkit.sql.types import sql_type, type_name

MAX_VALUES = 2048
# Do not change it: stored fingerprints depend on it.
_FIRST_VALUES = 32
_KIND = "sqlkit_nested_kind"

Render = Callable[[exp.Expr], str]
Sizes = Mapping[pa.DataType, int]
"""The greatest size of the arrays or maps of each type."""


def texts(value: exp.Expr, kind: pa.DataType) -> list[exp.Expr]:
    """Return the texts of a value's first items. A marker in them lets `with_long_values` add the others."""
    first, *others = _first_texts(value, kind, _FIRST_VALUES)
    if _is_sized(kind):
        # An empty placeholder for the remaining items.
        rest = build.when(value.is_(exp.null()), build.literal(""), build.literal(""))
        first = build.call("concat", first, rest)
        first.meta[_KIND] = kind
    return [first, *others]


def with_long_values(query: exp.Query, fetch: Callable[[exp.Query], pa.Table], render: Render) -> exp.Query:
    """Return `query` with hashes that cover every item of each array and map."""
    if not _markers(query):
        return query
    query = query.copy()
    markers = _markers(query)
    sizes = _measure(markers, fetch)
    for marker in markers:
        kind, rest = marker.meta.pop(_KIND), marker.expressions[1]
        value = _marked_value(marker)
        if (count := _capacity(kind, sizes)) > MAX_VALUES:
            raise RefusedError(
                f"Hive cannot tell whether {value.name} has changed: a {type_name(kind)} here has room for "
                f"{count:,} values, and only {MAX_VALUES:,} can be compared. Store it as a string, or as "
                "an array of strings."
            )
        rest.replace(exp.Var(this=_remaining_sql(value.copy(), kind, tuple(sizes.items()), render)))
    return query


@lru_cache(maxsize=32)
def _remaining_sql(
    value: exp.Expr, kind: pa.DataType, sizes: tuple[tuple[pa.DataType, int], ...], render: Render
) -> str:
    """Return the SQL for the remaining items. It is cached: a run needs it often, and the tree is large."""
    rest = build.literal("")
    if tests := list(_overflows(value, kind, _FIRST_VALUES, dict(sizes))):
        branch = exp.If(this=build.any_of(tests), true=_whole_text(value, kind, dict(sizes)))
        rest = exp.Case(ifs=[branch], default=rest)
    return render(rest)


def _first_texts(value: exp.Expr, kind: pa.DataType, room: int) -> list[exp.Expr]:
    """Return the texts for at most `room` simple values inside `value`."""
    if not pa.types.is_nested(kind):
        return [_simple_text(value, kind)]
    if pa.types.is_struct(kind):
        share = room // kind.num_fields
        fields = (text for field in _fields(value, kind) for text in _first_texts(*field, share))
        return [build.text(value.is_(exp.null())), *fields]
    parts = _summary(value, kind)
    count = room // len(upload_encoding.leaves(kind))
    for position in range(count):
        key, item, item_kind = _entry(value, kind, position)
        entry = [*([key] if key else []), *_first_texts(item, item_kind, room // count)]
        # Hive 1 fails past the end of an array, and on the keys of a NULL map.
        parts += [build.when(_size(value) > position, text) for text in entry]
    return parts


def _overflows(value: exp.Expr, kind: pa.DataType, room: int, sizes: Sizes) -> Iterator[exp.Expr]:
    """Yield the conditions under which `_first_texts` leaves out a part of the value."""
    if not _is_sized(kind):
        return
    if pa.types.is_struct(kind):
        for field in _fields(value, kind):
            yield from _overflows(*field, room // kind.num_fields, sizes)
        return
    count = 0 if _has_boolean_keys(kind) else room // len(upload_encoding.leaves(kind))
    if sizes[kind] > count:
        yield _size(value) > count
    for position in range(min(count, sizes[kind])):
        _, item, item_kind = _entry(value, kind, position)
        for test in _overflows(item, item_kind, room // count, sizes):
            yield build.when(_size(value) > position, test, exp.false())


def _whole_text(value: exp.Expr, kind: pa.DataType, sizes: Sizes) -> exp.Expr:
    """Return the text of a whole value. It is never NULL, and shows where it ends."""
    if not pa.types.is_nested(kind):
        return with_length(_simple_text(value, kind))
    if pa.types.is_struct(kind):
        fields = (_whole_text(*field, sizes) for field in _fields(value, kind))
        return concat_all([with_length(build.text(value.is_(exp.null()))), *fields])
    if not _is_sized(kind):
        return concat_all(list(map(with_length, _summary(value, kind))))
    parts = [with_length(build.text(_size(value)))]
    for position in range(sizes[kind]):
        key, item, item_kind = _entry(value, kind, position)
        if key and _has_boolean_keys(kind):
            # Hive casts any text but '' to true.
            item = _item(value, build.call("upper", key).eq("TRUE"))
        entry = concat_all([*([with_length(key)] if key else []), _whole_text(item, item_kind, sizes)])
        parts.append(build.when(_size(value) > position, entry, build.literal("")))
    return concat_all(parts)


def _measure(markers: list[exp.Expr], fetch: Callable[[exp.Query], pa.Table]) -> Sizes:
    """Find the greatest sizes in one statement, over the rows that the markers' SELECTs read."""
    size_queries = dict.fromkeys(
        size_query
        for marker in markers
        for size_query in _size_queries(_values_at(marker), build.column("v"), marker.meta[_KIND])
    )
    kinds = list(dict.fromkeys(kind for kind, _ in size_queries))
    sizes = build.union_all(
        build.select([build.named(build.literal(kinds.index(kind)), "k"), build.column("n")], rows)
        for kind, rows in size_queries
    )
    by = build.column("k")
    query = build.select([by, build.named(exp.Max(this=build.column("n")), "n")], sizes, group_by=[by])
    for marker in _markers(query):
        del marker.meta[_KIND]
    measured = {kinds[row["k"]]: row["n"] or 0 for row in fetch(query).to_pylist()}
    return {kind: max(measured.get(kind, 0), 0) for kind in kinds}


def _values_at(marker: exp.Expr) -> exp.Query:
    """Return a query for the marked value, as `v`, in every row that can reach the marker."""
    select = marker.parent_select
    assert select
    rows = exp.Select(expressions=[build.named(_marked_value(marker).copy(), "v")])
    for part in ("from_", "laterals", "joins", "where"):
        clause = select.args.get(part)
        if clause and not (part == "where" and _markers(clause)):
            rows.set(part, [item.copy() for item in clause] if isinstance(clause, list) else clause.copy())
    node: exp.Expr | None = select
    while node:
        if ctes := _ctes_read(rows, node.args.get("with_")):
            rows = build.select([exp.Star()], rows)
            rows.set("with_", exp.With(expressions=ctes))
        node = node.parent
    return rows


def _ctes_read(rows: exp.Query, clause: exp.With | None) -> list[exp.Expr]:
    """Return copies of the CTEs that `rows` reads. The others hold the hashes, and take minutes to copy."""
    ctes: list[exp.Expr] = []
    for cte in reversed(clause.expressions if clause else ()):
        tables = (table for reader in (rows, *ctes) for table in reader.find_all(exp.Table))
        if any(refers_to(table, cte) for table in tables):
            ctes.insert(0, cte.copy())
    return ctes


def _size_queries(
    rows: exp.Query, value: exp.Expr, kind: pa.DataType
) -> Iterator[tuple[pa.DataType, exp.Query]]:
    """Yield the type of each array or map inside `value`, with a query for its sizes as `n`."""
    if not _is_sized(kind):
        return
    if pa.types.is_struct(kind):
        for field in _fields(value, kind):
            yield from _size_queries(rows, *field)
        return
    yield kind, build.select([build.named(_size(value), "n")], rows)
    items = build.call("map_values", value) if pa.types.is_map(kind) else value
    item_rows = build.select([build.named(build.call("explode", items), "v")], rows, _size(value) > 0)
    yield from _size_queries(item_rows, build.column("v"), _item_kind(kind))


def _markers(tree: exp.Expr) -> list[exp.Expr]:
    return [call for call in tree.find_all(exp.Anonymous) if _KIND in call.meta]


def _marked_value(marker: exp.Expr) -> exp.Expr:
    return marker.expressions[1].args["ifs"][0].this.this


def _capacity(kind: pa.DataType, sizes: Sizes) -> int:
    """Return how many simple values a value of this type can hold, given the measured sizes."""
    if not _is_sized(kind):
        return 1
    if pa.types.is_struct(kind):
        return sum(_capacity(field.type, sizes) for field in kind)
    return sizes[kind] * (pa.types.is_map(kind) + _capacity(_item_kind(kind), sizes))


def _is_sized(kind: pa.DataType) -> bool:
    """Return whether a type needs an expression for each item. An array of strings can be joined instead."""
    if pa.types.is_struct(kind):
        return any(_is_sized(field.type) for field in kind)
    return bool(pa.types.is_nested(kind) and not _is_joinable(kind))


def _is_joinable(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) and pa.types.is_string(kind.value_type))


def _has_boolean_keys(kind: pa.DataType) -> bool:
    return bool(pa.types.is_map(kind) and pa.types.is_boolean(kind.key_type))


def _summary(value: exp.Expr, kind: pa.DataType) -> list[exp.Expr]:
    joined = [build.call("concat_ws", build.literal("\x01"), value)] if _is_joinable(kind) else []
    return [build.text(_size(value)), build.text(build.call("hash", value)), *joined]


def _entry(
    value: exp.Expr, kind: pa.DataType, position: int
) -> tuple[exp.Expr | None, exp.Expr, pa.DataType]:
    """Return the key as text (for a map), the item at a position, and its type. Keys are taken in order."""
    if pa.types.is_list(kind):
        return None, _item(value, build.literal(position)), kind.value_type
    key = build.text(_item(build.call("sort_array", build.call("map_keys", value)), build.literal(position)))
    # A text table's map does not find a key that was taken from it, only a newly built one.
    new_key = exp.Cast(this=build.call("concat", key, build.literal("")), to=sql_type(kind.key_type))
    return key, _item(value, new_key), kind.item_type


def _item_kind(kind: pa.DataType) -> pa.DataType:
    return kind.item_type if pa.types.is_map(kind) else kind.value_type


def _fields(value: exp.Expr, kind: pa.DataType) -> list[tuple[exp.Expr, pa.DataType]]:
    return [(exp.Dot(this=value.copy(), expression=exp.to_identifier(f.name)), f.type) for f in kind]


def _simple_text(value: exp.Expr, kind: pa.DataType) -> exp.Expr:
    return (
        build.call("hex", value) if pa.types.is_binary(kind) else lossless_cast(value, kind, exp.DType.TEXT)
    )


def _size(value: exp.Expr) -> exp.Expr:
    return build.call("size", value)


def _item(collection: exp.Expr, index: exp.Expr) -> exp.Expr:
    return exp.Bracket(this=collection.copy(), expressions=[index.copy()])
