"""Values as text for a row's hash, on Hive, which cannot cast an array or a map.

Their items are spelt out place by place. The first 32 always are. Before a statement is sent, Hive is asked
how long the values that it hashes really are, and the longer ones are spelt out whole. A value's text
depends on that value alone, so hashes of different statements can be compared.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines.cluster import upload_encoding
from sqlkit.errors import RefusedError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import refers_to
from sqlkit.sql.rewriting.for_hive import lossless_cast
from sqlkit.sql.types import sql_type, type_name

MOST_VALUES = 2048
# Stored fingerprints depend on it.
_FIRST_VALUES = 32
_ARGUMENTS_AT_ONCE = 100
_KIND = "sqlkit_nested_kind"

Render = Callable[[exp.Expr], str]
Sizes = Mapping[pa.DataType, int]
"""The greatest size of the arrays or maps of each type."""


def texts(value: exp.Expr, kind: pa.DataType) -> list[exp.Expr]:
    first, *others = _first_texts(value, kind, _FIRST_VALUES)
    if _is_sized(kind):
        # It holds the place of the rest, and is empty.
        rest = build.when(value.is_(exp.null()), build.literal(""), build.literal(""))
        first = build.call("concat", first, rest)
        first.meta[_KIND] = kind
    return [first, *others]


def with_long_values(query: exp.Query, fetch: Callable[[exp.Query], pa.Table], render: Render) -> exp.Query:
    """`query`, with hashes that see all of each array and map."""
    if not _marks(query):
        return query
    query = query.copy()
    marks = _marks(query)
    sizes = _measure(marks, fetch)
    for mark in marks:
        kind, rest = mark.meta.pop(_KIND), mark.expressions[1]
        value = _marked_value(mark)
        if (count := _count(kind, sizes)) > MOST_VALUES:
            raise RefusedError(
                f"Hive cannot tell whether {value.name} has changed: a {type_name(kind)} here has room for "
                f"{count:,} values, and only {MOST_VALUES:,} can be compared. Store it as a string, or as "
                "an array of strings."
            )
        rest.replace(exp.Var(this=_rest(value.copy(), kind, tuple(sizes.items()), render)))
    return query


@lru_cache(maxsize=32)
def _rest(
    value: exp.Expr, kind: pa.DataType, sizes: tuple[tuple[pa.DataType, int], ...], render: Render
) -> str:
    """Rendered once: a run hashes the same column many times, and so great a tree is slow to copy."""
    rest = build.literal("")
    if tests := list(_overflows(value, kind, _FIRST_VALUES, dict(sizes))):
        branch = exp.If(this=build.any_of(tests), true=_whole(value, kind, dict(sizes)))
        rest = exp.Case(ifs=[branch], default=rest)
    return render(rest)


def _first_texts(value: exp.Expr, kind: pa.DataType, room: int) -> list[exp.Expr]:
    if not pa.types.is_nested(kind):
        return [_simple_text(value, kind)]
    if pa.types.is_struct(kind):
        share = room // kind.num_fields
        fields = (text for field in _fields(value, kind) for text in _first_texts(*field, share))
        return [build.text(value.is_(exp.null())), *fields]
    found = _summary(value, kind)
    count = room // len(upload_encoding.leaves(kind))
    for place in range(count):
        key, item, item_kind = _entry(value, kind, place)
        entry = [*([key] if key else []), *_first_texts(item, item_kind, room // count)]
        # Hive 1 fails past the end of an array, and on the keys of a NULL map.
        found += [build.when(_size(value) > place, text) for text in entry]
    return found


def _overflows(value: exp.Expr, kind: pa.DataType, room: int, sizes: Sizes) -> Iterator[exp.Expr]:
    """Conditions under which `_first_texts` leaves out some of the value."""
    if not _is_sized(kind):
        return
    if pa.types.is_struct(kind):
        for field in _fields(value, kind):
            yield from _overflows(*field, room // kind.num_fields, sizes)
        return
    count = 0 if _has_boolean_keys(kind) else room // len(upload_encoding.leaves(kind))
    if sizes[kind] > count:
        yield _size(value) > count
    for place in range(min(count, sizes[kind])):
        _, item, item_kind = _entry(value, kind, place)
        for test in _overflows(item, item_kind, room // count, sizes):
            yield build.when(_size(value) > place, test, exp.false())


def _whole(value: exp.Expr, kind: pa.DataType, sizes: Sizes) -> exp.Expr:
    """Text that is never NULL, and shows where it ends."""
    if not pa.types.is_nested(kind):
        return _delimited(_simple_text(value, kind))
    if pa.types.is_struct(kind):
        fields = (_whole(*field, sizes) for field in _fields(value, kind))
        return _joined([_delimited(build.text(value.is_(exp.null()))), *fields])
    if not _is_sized(kind):
        return _joined(list(map(_delimited, _summary(value, kind))))
    parts = [_delimited(build.text(_size(value)))]
    for place in range(sizes[kind]):
        key, item, item_kind = _entry(value, kind, place)
        if key and _has_boolean_keys(kind):
            # Hive casts any text but '' to true.
            item = _item(value, build.call("upper", key).eq("TRUE"))
        entry = _joined([*([_delimited(key)] if key else []), _whole(item, item_kind, sizes)])
        parts.append(build.when(_size(value) > place, entry, build.literal("")))
    return _joined(parts)


def _measure(marks: list[exp.Expr], fetch: Callable[[exp.Query], pa.Table]) -> Sizes:
    """One statement, over the rows that the marks' own SELECTs read."""
    probes = dict.fromkeys(
        probe for mark in marks for probe in _probes(_values_at(mark), build.column("v"), mark.meta[_KIND])
    )
    kinds = list(dict.fromkeys(kind for kind, _ in probes))
    sizes = build.union_all(
        build.select([build.named(build.literal(kinds.index(kind)), "k"), build.column("n")], rows)
        for kind, rows in probes
    )
    by = build.column("k")
    query = build.select([by, build.named(exp.Max(this=build.column("n")), "n")], sizes, group_by=[by])
    for mark in _marks(query):
        del mark.meta[_KIND]
    found = {kinds[row["k"]]: row["n"] or 0 for row in fetch(query).to_pylist()}
    return {kind: max(found.get(kind, 0), 0) for kind in kinds}


def _values_at(mark: exp.Expr) -> exp.Query:
    """The marked value as `v`, in every row that can reach the mark."""
    select = mark.parent_select
    assert select
    rows = exp.Select(expressions=[build.named(_marked_value(mark).copy(), "v")])
    for part in ("from_", "laterals", "joins", "where"):
        given = select.args.get(part)
        if given and not (part == "where" and _marks(given)):
            rows.set(part, [each.copy() for each in given] if isinstance(given, list) else given.copy())
    node: exp.Expr | None = select
    while node:
        if steps := _steps_read(rows, node.args.get("with_")):
            rows = build.select([exp.Star()], rows)
            rows.set("with_", exp.With(expressions=steps))
        node = node.parent
    return rows


def _steps_read(rows: exp.Query, clause: exp.With | None) -> list[exp.Expr]:
    """Not the others, which hold the hashes: a copy of those for each mark takes minutes."""
    steps: list[exp.Expr] = []
    for step in reversed(clause.expressions if clause else ()):
        tables = (table for reader in (rows, *steps) for table in reader.find_all(exp.Table))
        if any(refers_to(table, step) for table in tables):
            steps.insert(0, step.copy())
    return steps


def _probes(rows: exp.Query, value: exp.Expr, kind: pa.DataType) -> Iterator[tuple[pa.DataType, exp.Query]]:
    """For each array or map within `value`: its type, and a query of its sizes as `n`."""
    if not _is_sized(kind):
        return
    if pa.types.is_struct(kind):
        for field in _fields(value, kind):
            yield from _probes(rows, *field)
        return
    yield kind, build.select([build.named(_size(value), "n")], rows)
    items = build.call("map_values", value) if pa.types.is_map(kind) else value
    each = build.select([build.named(build.call("explode", items), "v")], rows, _size(value) > 0)
    yield from _probes(each, build.column("v"), _item_kind(kind))


def _marks(tree: exp.Expr) -> list[exp.Expr]:
    return [call for call in tree.find_all(exp.Anonymous) if _KIND in call.meta]


def _marked_value(mark: exp.Expr) -> exp.Expr:
    return mark.expressions[1].args["ifs"][0].this.this


def _count(kind: pa.DataType, sizes: Sizes) -> int:
    if not _is_sized(kind):
        return 1
    if pa.types.is_struct(kind):
        return sum(_count(field.type, sizes) for field in kind)
    return sizes[kind] * (pa.types.is_map(kind) + _count(_item_kind(kind), sizes))


def _is_sized(kind: pa.DataType) -> bool:
    """Whether its text needs a part for each item. An array of strings can be joined."""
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


def _entry(value: exp.Expr, kind: pa.DataType, place: int) -> tuple[exp.Expr | None, exp.Expr, pa.DataType]:
    """A map's key as text, the item, and its type. A map is taken in the order of its keys."""
    if pa.types.is_list(kind):
        return None, _item(value, build.literal(place)), kind.value_type
    key = build.text(_item(build.call("sort_array", build.call("map_keys", value)), build.literal(place)))
    # A text table's map does not find a key that was taken from it, only one that is made anew.
    anew = exp.Cast(this=build.call("concat", key, build.literal("")), to=sql_type(kind.key_type))
    return key, _item(value, anew), kind.item_type


def _item_kind(kind: pa.DataType) -> pa.DataType:
    return kind.item_type if pa.types.is_map(kind) else kind.value_type


def _fields(value: exp.Expr, kind: pa.DataType) -> list[tuple[exp.Expr, pa.DataType]]:
    return [(exp.Dot(this=value.copy(), expression=exp.to_identifier(f.name)), f.type) for f in kind]


def _simple_text(value: exp.Expr, kind: pa.DataType) -> exp.Expr:
    return (
        build.call("hex", value) if pa.types.is_binary(kind) else lossless_cast(value, kind, exp.DType.TEXT)
    )


def _delimited(text: exp.Expr) -> exp.Expr:
    marked = build.call("concat", build.text(build.call("length", text)), build.literal(":"), text)
    return build.call("coalesce", marked, build.literal("N"))


def _joined(parts: list[exp.Expr]) -> exp.Expr:
    while len(parts) > 1:
        starts = range(0, len(parts), _ARGUMENTS_AT_ONCE)
        groups = ([*parts[n : n + _ARGUMENTS_AT_ONCE], build.literal("")] for n in starts)
        parts = [exp.Anonymous(this="concat", expressions=group) for group in groups]
    return parts[0]


def _size(value: exp.Expr) -> exp.Expr:
    return build.call("size", value)


def _item(collection: exp.Expr, index: exp.Expr) -> exp.Expr:
    return exp.Bracket(this=collection.copy(), expressions=[index.copy()])
