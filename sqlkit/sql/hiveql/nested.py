"""The functions of arrays, maps and structs."""

from collections.abc import Sequence

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, unified
from sqlkit.sql.hiveql.registry import FUNCTIONS, constant, listed, named
from sqlkit.sql.hiveql.templates import helper, require
from sqlkit.sql.hiveql.values import (
    BOOLEAN,
    STRING,
    VOID,
    Refusal,
    Value,
    family,
    in_duckdb,
    in_hive,
    null,
    text,
)

FUNCTIONS["map_keys"] = lambda pairs: _map_part("keys", pairs)
FUNCTIONS["map_values"] = lambda pairs: _map_part("values", pairs)
FUNCTIONS["struct"] = lambda *items: _struct({f"col{n}": item for n, item in enumerate(items, 1)})


@named("array")
def _array(*items: Value) -> Value:
    same = _members(items, "array()")
    kind = pa.list_(same[0].type if same else STRING)
    return Value(f"[{listed(same)}]" if same else f"[]::{in_duckdb(kind)}", kind)


@named("map")
def _map(*pairs: Value) -> Value:
    if len(pairs) % 2 or any(pa.types.is_nested(key.type) for key in pairs[::2]):
        raise Refusal("map() takes pairs of a plain key and a value")
    keys, items = _array(*pairs[::2]), _array(*pairs[1::2])
    return Value(helper("map", keys.sql, items.sql), pa.map_(keys.type.value_type, items.type.value_type))


def _members(items: Sequence[Value], user: str) -> list[Value]:
    return [cast(item, STRING) if item.type == VOID else item for item in unified(items, user)]


@named("named_struct")
def _named_struct(*pairs: Value) -> Value:
    names = [constant(name, "a field's name").lower() for name in pairs[::2]]
    if len(pairs) != 2 * len(set(names)):
        raise Refusal("named_struct() takes pairs of a name and a value, each name once")
    return _struct(dict(zip(names, pairs[1::2], strict=True)))


def _struct(fields: dict[str, Value]) -> Value:
    if not fields:
        raise Refusal("a struct needs a field")
    sql = ", ".join(f"{text(name).sql}: {value.sql}" for name, value in fields.items())
    return Value(f"{{{sql}}}", pa.struct((name, value.type) for name, value in fields.items()))


def _map_part(part: str, pairs: Value) -> Value:
    kind = _collection("map", pairs, f"map_{part}()")
    items = pa.list_(kind.key_type if part == "keys" else kind.item_type)
    return Value(f"coalesce(map_{part}({pairs.sql}), [])", items)


@named("array_contains")
def _array_contains(items: Value, item: Value) -> Value:
    kind = _collection("array", items, "array_contains()").value_type
    if item.type != kind:
        raise Refusal(f"array_contains() needs {in_hive(kind)} for this array, not {in_hive(item.type)}")
    return Value(helper("contains", items.sql, item.sql), BOOLEAN)


@named("sort_array")
def _sort_array(items: Value) -> Value:
    kind = _collection("array", items, "sort_array()").value_type
    if pa.types.is_nested(kind):
        return _sorted(items, [Value("_item", kind)], descending=False)
    return Value(f"list_sort({items.sql}, 'ASC', 'NULLS FIRST')", items.type)


@named("sort_array_by")
def _sort_array_by(items: Value, first: Value, *more: Value) -> Value:
    each = Value("_item", _collection("array", items, "sort_array_by()").value_type)
    names = [constant(name, "a field's name") for name in (first, *more)]
    order = names.pop().upper() if more and names[-1].upper() in ("ASC", "DESC") else "ASC"
    return _sorted(items, [member(each, name) for name in names], order == "DESC")


def _sorted(items: Value, keys: Sequence[Value], descending: bool) -> Value:
    """Equal items keep their order."""
    key = f"row({', '.join(map(rank, keys))}, {'-' * descending}_n)"
    keyed = f"list_transform({items.sql}, lambda _item, _n: {{'key': {key}, 'item': _item}})"
    ordered = f"list_sort({keyed}, '{'DESC' if descending else 'ASC'}')"
    return Value(f"list_transform({ordered}, lambda _keyed: _keyed.item)", items.type)


def rank(value: Value, depth: int = 0) -> str:
    """SQL that DuckDB orders as Hive orders `value`: a NULL comes first, at any depth."""
    if pa.types.is_map(value.type):
        raise Refusal("maps cannot be put in order")
    sql = value.sql
    if pa.types.is_struct(value.type):
        sql = ", ".join(rank(member(value, name), depth) for name in value.type.names)
    elif pa.types.is_list(value.type):
        each = Value(f"_ranked{depth}", value.type.value_type)
        sql = f"list_transform({value.sql}, lambda {each.sql}: {rank(each, depth + 1)})"
    return f"row({value.sql} IS NOT NULL, {sql})"


def _collection(kind: str, value: Value, user: str) -> pa.DataType:
    if family(value.type) != kind:
        raise Refusal(f"{user} takes {'an' if kind == 'array' else 'a'} {kind}, not {in_hive(value.type)}")
    return value.type


@named("index")
def item(collection: Value, index: Value) -> Value:
    """`collection[index]`."""
    if not pa.types.is_map(collection.type):
        kind = _collection("array", collection, "[ ]").value_type
        return Value(helper("item", collection.sql, require("int", index, "[ ]").sql), kind)
    keys = collection.type.key_type
    if unified([index, null(keys)], "[ ]")[0].type != keys:
        raise Refusal(f"this map's keys are {in_hive(keys)}, not {in_hive(index.type)}")
    return Value(f"map_extract_value({collection.sql}, {cast(index, keys).sql})", collection.type.item_type)


def member(value: Value, name: str) -> Value:
    """`value.name`: of an array of structs, that field of each."""
    if pa.types.is_list(value.type):
        each = member(Value("_struct", value.type.value_type), name)
        return Value(f"list_transform({value.sql}, lambda _struct: {each.sql})", pa.list_(each.type))
    fields = {field.name.lower(): field for field in _collection("struct", value, f".{name}")}
    if not (field := fields.get(name.lower())):
        raise Refusal(f"this struct has no field {name}; it has {', '.join(fields)}")
    return Value(f"struct_extract({value.sql}, {text(field.name).sql})", field.type)
