"""Aggregates, window functions, and the functions that give rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, digits, unified
from sqlkit.sql.hiveql.nested import member
from sqlkit.sql.hiveql.operators import divided
from sqlkit.sql.hiveql.registry import checked, constant, listed, whole_constant
from sqlkit.sql.hiveql.strings import document, parse_url
from sqlkit.sql.hiveql.templates import call, helper, require, templates
from sqlkit.sql.hiveql.values import (
    BIGINT,
    DOUBLE,
    INT,
    STRING,
    VOID,
    Refusal,
    Value,
    family,
    in_duckdb,
    in_hive,
    null,
    number,
    text,
)
from sqlkit.sql.types import is_number

_ONE, _NULL, _BINS = number(1), null(), number(10_000)


@dataclass(frozen=True)
class Use:
    """How an aggregate or a window function is called."""

    name: str
    distinct: bool = False
    over: str = ""

    def of(self, function: str, argument: str, condition: str = "") -> str:
        kept = f" FILTER (WHERE {condition})" if condition else ""
        return f"{function}({'DISTINCT ' * self.distinct}{argument}){kept}{self.over}"


def aggregate_names() -> set[str]:
    return {*_AGGREGATES, *templates("aggregates")}


def aggregate(use: Use, arguments: Sequence[Value]) -> Value:
    if use.name in ("sum", "avg") and [family(value.type) for value in arguments] == ["decimal"]:
        return _of_decimals(use, arguments[0])
    if function := (_AGGREGATES | WINDOW_FUNCTIONS).get(use.name):
        return checked(use.name, function, use, *arguments)
    if any(family(value.type) in ("map", "array") for value in arguments):
        raise Refusal(f"{use.name}() of an array or a map has not been compared with Hive")
    if use.name == "max" and [family(value.type) for value in arguments] == ["struct"]:
        return _greatest_struct(use, arguments[0])
    return call("aggregates", use.name, arguments, use.over, use.distinct)


def _of_decimals(use: Use, value: Value) -> Value:
    whole, scale = digits(value.type)
    total = Value(use.of("sum", value.sql), pa.decimal128(38, scale))
    if use.name == "sum":
        return cast(total, pa.decimal128(min(whole + scale + 10, 38), scale))
    scale = min(scale + 4, 38 - whole)
    return divided(total, Value(use.of("count", value.sql), BIGINT), pa.decimal128(whole + scale, scale))


def _greatest_struct(use: Use, value: Value) -> Value:
    """A NULL field loses, where in DuckDB it would win."""
    fields = [member(value, name) for name in value.type.names]
    if any(pa.types.is_nested(field.type) for field in fields):
        raise Refusal("max() of a struct with nested fields has not been compared with Hive")
    rank = ", ".join(f"{field.sql} IS NOT NULL, {field.sql}" for field in fields)
    return Value(use.of("arg_max", f"{value.sql}, row({rank})"), value.type)


def _count(use: Use, *values: Value) -> Value:
    if len(values) < 2:
        return Value(use.of("count", listed(values) or "*"), BIGINT)
    if not use.distinct:
        raise Refusal("count() of several values needs DISTINCT")
    complete = " AND ".join(f"{value.sql} IS NOT NULL" for value in values)
    return Value(use.of("count", f"row({listed(values)})", complete), BIGINT)


def _collect(use: Use, value: Value) -> Value:
    items = f"coalesce({use.of('list', value.sql, f'{value.sql} IS NOT NULL')}, [])"
    return Value(helper("first_of_each", items) if use.name == "collect_set" else items, pa.list_(value.type))


def _percentile(use: Use, value: Value, share: Value) -> Value:
    exact = cast(require("bigint", value, "percentile()"), DOUBLE)
    kind = pa.list_(DOUBLE) if pa.types.is_list(share.type) else DOUBLE
    return Value(use.of("quantile_cont", f"{exact.sql}, CAST({share.sql} AS {in_duckdb(kind)})"), kind)


def _percentile_approx(use: Use, value: Value, share: Value, given: Value = _BINS) -> Value:
    if not is_number(value.type):
        raise Refusal(f"percentile_approx() takes a number, not {in_hive(value.type)}")
    bins = whole_constant(given, "the number of bins of percentile_approx()", 2, 2**31 - 1)
    exact = cast(value, DOUBLE).sql
    ordered = f"list_sort({use.of('list', exact, f'{value.sql} IS NOT NULL')})"
    if pa.types.is_list(share.type):
        each = cast(Value("_given", share.type.value_type), DOUBLE).sql
        shares = f"list_transform({share.sql}, lambda _given: {each})"
        return Value(helper("approximate_each", ordered, shares, bins), pa.list_(DOUBLE))
    return Value(helper("approximate", ordered, cast(share, DOUBLE).sql, bins), DOUBLE)


def _paired_average(use: Use, y: Value, x: Value) -> Value:
    value, other = (x, y) if use.name == "regr_avgx" else (y, x)
    paired = Value(
        f"CASE WHEN {require('number', other, f'{use.name}()').sql} IS NOT NULL THEN {value.sql} END",
        value.type,
    )
    return aggregate(replace(use, name="avg"), [paired])


def _ranking(use: Use) -> Value:
    kind = DOUBLE if use.name in ("percent_rank", "cume_dist") else INT
    return Value(f"CAST({use.of(use.name, '')} AS {in_duckdb(kind)})", kind)


def _ntile(use: Use, tiles: Value) -> Value:
    if not isinstance(tiles.literal, int) or tiles.literal < 1:
        raise Refusal("ntile() takes a constant number of tiles")
    return Value(f"CAST({use.of('ntile', tiles.sql)} AS INT)", INT)


def _neighbour(use: Use, value: Value, steps: Value = _ONE, otherwise: Value = _NULL) -> Value:
    if not isinstance(steps.literal, int) or steps.literal < 0:
        raise Refusal(f"{use.name}() takes a constant number of rows, 0 or more")
    otherwise = cast(otherwise, value.type)
    return Value(use.of(use.name, listed([value, steps, otherwise])), value.type, declared=value.declared)


def _edge(use: Use, value: Value, skips_nulls: Value | None = None) -> Value:
    if skips_nulls and skips_nulls.sql not in ("TRUE", "FALSE"):
        raise Refusal(f"the second argument of {use.name}() is true or false")
    skip = " IGNORE NULLS" if skips_nulls and skips_nulls.sql == "TRUE" else ""
    return Value(use.of(use.name, value.sql + skip), value.type, declared=value.declared)


_AGGREGATES: dict[str, Callable[..., Value]] = {
    "count": _count,
    "collect_list": _collect,
    "collect_set": _collect,
    "percentile": _percentile,
    "percentile_approx": _percentile_approx,
    "regr_avgx": _paired_average,
    "regr_avgy": _paired_average,
}
FRAMELESS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("row_number", "rank", "dense_rank", "percent_rank", "cume_dist"), _ranking),
    "ntile": _ntile,
    "lag": _neighbour,
    "lead": _neighbour,
}
WINDOW_FUNCTIONS = {**FRAMELESS, "first_value": _edge, "last_value": _edge}


def generated(name: str, arguments: Sequence[Value]) -> Value:
    """An array with a struct for each row."""
    return checked(name, GENERATORS[name], *arguments)


def _explode(value: Value) -> Value:
    kind = value.type
    if pa.types.is_map(kind):
        return _rows(f"map_entries({value.sql})", {"key": kind.key_type, "value": kind.item_type})
    items = _items(value, "explode() takes an array or a map")
    return _rows(f"list_transform({value.sql}, lambda _item: {{'col': _item}})", {"col": items})


def _posexplode(value: Value) -> Value:
    items = _items(value, "posexplode() takes an array")
    return _rows(helper("numbered", value.sql), {"pos": INT, "val": items})


def _inline(value: Value) -> Value:
    if not pa.types.is_struct(_items(value, "inline() takes an array of structs")):
        raise Refusal(f"inline() takes an array of structs, not {in_hive(value.type)}")
    return value


def _json_tuple(value: Value, first: Value, *more: Value) -> Value:
    keys = [text(constant(key, "a key of json_tuple()")).sql for key in (first, *more)]
    if len(set(keys)) < len(keys):
        raise Refusal("json_tuple() has a key twice")
    fields = ", ".join(
        f"'c{n}': {helper('json_text', helper('json_member', '_document', key))}"
        for n, key in enumerate(keys)
    )
    sql = f"list_transform([{document(value, 'json_tuple()')}], lambda _document: {{{fields}}})"
    return _rows(sql, {f"c{n}": STRING for n in range(len(keys))})


def _parse_url_tuple(url: Value, first: Value, *more: Value) -> Value:
    fields = {}
    for place, part in enumerate((first, *more)):
        name, colon, key = constant(part, "the part of a URL").partition(":")
        fields[f"c{place}"] = parse_url(url, text(name), text(key) if colon else None)
    sql = ", ".join(f"'{name}': {field.sql}" for name, field in fields.items())
    return _rows(f"[{{{sql}}}]", dict.fromkeys(fields, STRING))


def _stack(count: Value, first: Value, *more: Value) -> Value:
    cells = [first, *more]
    if not isinstance(count.literal, int) or not 1 <= count.literal <= len(cells):
        raise Refusal("stack() takes a constant number of rows, and at least as many values")
    cells += [_NULL] * (-len(cells) % count.literal)
    width = len(cells) // count.literal
    if any(len({cell.type for cell in cells[n::width]} - {VOID}) > 1 for n in range(width)):
        raise Refusal("the values in a column of stack() must have one type")
    columns = {f"col{n}": unified(cells[n::width], "stack()") for n in range(width)}
    rows = (
        "{" + ", ".join(f"'{name}': {cell.sql}" for name, cell in zip(columns, row, strict=True)) + "}"
        for row in zip(*columns.values(), strict=True)
    )
    return _rows(f"[{', '.join(rows)}]", {name: column[0].type for name, column in columns.items()})


def _items(value: Value, takes: str) -> pa.DataType:
    if not pa.types.is_list(value.type):
        raise Refusal(f"{takes}, not {in_hive(value.type)}")
    return value.type.value_type


def _rows(sql: str, fields: dict[str, pa.DataType]) -> Value:
    return Value(sql, pa.list_(pa.struct(fields)))


GENERATORS: dict[str, Callable[..., Value]] = {
    "explode": _explode,
    "posexplode": _posexplode,
    "inline": _inline,
    "json_tuple": _json_tuple,
    "parse_url_tuple": _parse_url_tuple,
    "stack": _stack,
}
