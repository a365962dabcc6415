"""Translate the functions of arrays, maps and structs."""

from collections.abc import Sequence

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, unify
from sqlkit.sql.hiveql.refusals import Refusal
from sqlkit.sql.hiveql.registry import FUNCTIONS, join_sql, register, string_constant
from sqlkit.sql.hiveql.templates import coerce, helper
from sqlkit.sql.hiveql.values import BOOLEAN, STRING, VOID, Value, duckdb_name, family, hive_name, null, text

FUNCTIONS["map_keys"] = lambda pairs: _map_part("keys", pairs)
FUNCTIONS["map_values"] = lambda pairs: _map_part("values", pairs)
FUNCTIONS["struct"] = lambda *items: _struct({f"col{n}": item for n, item in enumerate(items, 1)})


@register("array")
def _array(*items: Value) -> Value:
    same = _members(items, "array()")
    kind = pa.list_(same[0].type if same else STRING)
    return Value(f"[{join_sql(same)}]" if same else f"[]::{duckdb_name(kind)}", kind)


@register("map")
def _map(*pairs: Value) -> Value:
    if len(pairs) % 2 or any(pa.types.is_nested(key.type) for key in pairs[::2]):
        raise Refusal("map() takes pairs of a plain key and a value")
    keys, items = _array(*pairs[::2]), _array(*pairs[1::2])
    return Value(helper("map", keys.sql, items.sql), pa.map_(keys.type.value_type, items.type.value_type))


def _members(items: Sequence[Value], context: str) -> list[Value]:
    return [cast(item, STRING) if item.type == VOID else item for item in unify(items, context)]


@register("named_struct")
def _named_struct(*pairs: Value) -> Value:
    names = [string_constant(name, "a field's name").lower() for name in pairs[::2]]
    if len(pairs) != 2 * len(set(names)):
        raise Refusal("named_struct() takes pairs of a name and a value, each name once")
    return _struct(dict(zip(names, pairs[1::2], strict=True)))


def _struct(fields: dict[str, Value]) -> Value:
    if not fields:
        raise Refusal("a struct needs a field")
    sql = ", ".join(f"{text(name).sql}: {value.sql}" for name, value in fields.items())
    return Value(f"{{{sql}}}", pa.struct((name, value.type) for name, value in fields.items()))


def _map_part(part: str, pairs: Value) -> Value:
    kind = _require_family("map", pairs, f"map_{part}()")
    items = pa.list_(kind.key_type if part == "keys" else kind.item_type)
    return Value(f"coalesce(map_{part}({pairs.sql}), [])", items)


@register("array_contains")
def _array_contains(items: Value, item: Value) -> Value:
    kind = _require_family("array", items, "array_contains()").value_type
    if item.type != kind:
        raise Refusal(f"array_contains() needs {hive_name(kind)} for this array, not {hive_name(item.type)}")
    return Value(helper("contains", items.sql, item.sql), BOOLEAN)


@register("sort_array")
def _sort_array(items: Value) -> Value:
    kind = _require_family("array", items, "sort_array()").value_type
    if pa.types.is_nested(kind):
        return _stable_sort(items, [Value("_item", kind)], descending=False)
    return Value(f"list_sort({items.sql}, 'ASC', 'NULLS FIRST')", items.type)


@register("sort_array_by")
def _sort_array_by(items: Value, first: Value, *more: Value) -> Value:
    element = Value("_item", _require_family("array", items, "sort_array_by()").value_type)
    names = [string_constant(name, "a field's name") for name in (first, *more)]
    order = names.pop().upper() if more and names[-1].upper() in ("ASC", "DESC") else "ASC"
    return _stable_sort(items, [member(element, name) for name in names], order == "DESC")


def _stable_sort(items: Value, keys: Sequence[Value], descending: bool) -> Value:
    """Sort an array by these keys. Equal items keep their order."""
    key = f"row({', '.join(map(_sort_key, keys))}, {'-' * descending}_n)"
    keyed = f"list_transform({items.sql}, lambda _item, _n: {{'key': {key}, 'item': _item}})"
    ordered = f"list_sort({keyed}, '{'DESC' if descending else 'ASC'}')"
    return Value(f"list_transform({ordered}, lambda _keyed: _keyed.item)", items.type)


def _sort_key(value: Value, depth: int = 0) -> str:
    """Return SQL that DuckDB orders as Hive orders `value`: a NULL comes first, at any depth."""
    if pa.types.is_map(value.type):
        raise Refusal("maps cannot be put in order")
    sql = value.sql
    if pa.types.is_struct(value.type):
        sql = ", ".join(_sort_key(member(value, name), depth) for name in value.type.names)
    elif pa.types.is_list(value.type):
        element = Value(f"_ranked{depth}", value.type.value_type)
        sql = f"list_transform({value.sql}, lambda {element.sql}: {_sort_key(element, depth + 1)})"
    return f"row({value.sql} IS NOT NULL, {sql})"


def _require_family(kind: str, value: Value, context: str) -> pa.DataType:
    if family(value.type) != kind:
        raise Refusal(
            f"{context} takes {'an' if kind == 'array' else 'a'} {kind}, not {hive_name(value.type)}"
        )
    return value.type


@register("index")
def item(collection: Value, index: Value) -> Value:
    """Translate `collection[index]`."""
    if not pa.types.is_map(collection.type):
        kind = _require_family("array", collection, "[ ]").value_type
        return Value(helper("item", collection.sql, coerce("int", index, "[ ]").sql), kind)
    keys = collection.type.key_type
    if unify([index, null(keys)], "[ ]")[0].type != keys:
        raise Refusal(f"this map's keys are {hive_name(keys)}, not {hive_name(index.type)}")
    return Value(f"map_extract_value({collection.sql}, {cast(index, keys).sql})", collection.type.item_type)


def member(value: Value, name: str) -> Value:
    """Translate `value.name`. For an array of structs, it is the array of that field."""
    if pa.types.is_list(value.type):
        element = member(Value("_struct", value.type.value_type), name)
        return Value(f"list_transform({value.sql}, lambda _struct: {element.sql})", pa.list_(element.type))
    fields = {field.name.lower(): field for field in _require_family("struct", value, f".{name}")}
    if not (field := fields.get(name.lower())):
        raise Refusal(f"this struct has no field {name}; it has {', '.join(fields)}")
    return Value(f"struct_extract({value.sql}, {text(field.name).sql})", field.type)
