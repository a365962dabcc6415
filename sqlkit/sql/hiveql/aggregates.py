"""Translate aggregates, window functions and table-generating functions such as explode()."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, digits, unify
from sqlkit.sql.hiveql.nested import member
from sqlkit.sql.hiveql.operators import divide
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.registry import call_checked, int_constant, join_sql, string_constant
from sqlkit.sql.hiveql.strings import parse_json, parse_url
from sqlkit.sql.hiveql.templates import call_template, coerce, helper, load_templates
from sqlkit.sql.hiveql.values import (
    BIGINT,
    DOUBLE,
    INT,
    STRING,
    VOID,
    Value,
    duckdb_name,
    family,
    hive_name,
    null,
    number,
    text,
)
from sqlkit.sql.types import is_number

_ONE, _NULL, _BINS = number(1), null(), number(10_000)


@dataclass(frozen=True)
class AggregateCall:
    """One call of an aggregate or a window function."""

    name: str
    distinct: bool = False
    over: str = ""

    def render(self, function: str, argument: str, condition: str = "") -> str:
        """Return a call of a DuckDB function, with this call's DISTINCT and OVER."""
        row_filter = f" FILTER (WHERE {condition})" if condition else ""
        return f"{function}({'DISTINCT ' * self.distinct}{argument}){row_filter}{self.over}"


def aggregate_names() -> set[str]:
    return {*_AGGREGATES, *load_templates("aggregates")}


def aggregate(call: AggregateCall, arguments: Sequence[Value]) -> Value:
    if call.name in ("sum", "avg") and [family(value.type) for value in arguments] == ["decimal"]:
        return _decimal_aggregate(call, arguments[0])
    if function := (_AGGREGATES | WINDOW_FUNCTIONS).get(call.name):
        return call_checked(call.name, function, call, *arguments)
    if any(family(value.type) in ("map", "array") for value in arguments):
        raise DialectRefusal(f"{call.name}() of an array or a map has not been compared with Hive")
    if call.name == "max" and [family(value.type) for value in arguments] == ["struct"]:
        return _greatest_struct(call, arguments[0])
    return call_template("aggregates", call.name, arguments, call.over, call.distinct)


def _decimal_aggregate(call: AggregateCall, value: Value) -> Value:
    whole, scale = digits(value.type)
    total = Value(call.render("sum", value.sql), pa.decimal128(38, scale))
    if call.name == "sum":
        return cast(total, pa.decimal128(min(whole + scale + 10, 38), scale))
    scale = min(scale + 4, 38 - whole)
    return divide(total, Value(call.render("count", value.sql), BIGINT), pa.decimal128(whole + scale, scale))


def _greatest_struct(call: AggregateCall, value: Value) -> Value:
    """Translate max() of a struct. A NULL field is the smallest in Hive, but the largest in DuckDB."""
    fields = [member(value, name) for name in value.type.names]
    if any(pa.types.is_nested(field.type) for field in fields):
        raise DialectRefusal("max() of a struct with nested fields has not been compared with Hive")
    rank = ", ".join(f"{field.sql} IS NOT NULL, {field.sql}" for field in fields)
    return Value(call.render("arg_max", f"{value.sql}, row({rank})"), value.type)


def _count(call: AggregateCall, *values: Value) -> Value:
    if len(values) < 2:
        return Value(call.render("count", join_sql(values) or "*"), BIGINT)
    if not call.distinct:
        raise Refusal("count() of several values needs DISTINCT")
    complete = " AND ".join(f"{value.sql} IS NOT NULL" for value in values)
    return Value(call.render("count", f"row({join_sql(values)})", complete), BIGINT)


def _collect(call: AggregateCall, value: Value) -> Value:
    items = f"coalesce({call.render('list', value.sql, f'{value.sql} IS NOT NULL')}, [])"
    return Value(
        helper("first_of_each", items) if call.name == "collect_set" else items, pa.list_(value.type)
    )


def _percentile(call: AggregateCall, value: Value, share: Value) -> Value:
    exact = cast(coerce("bigint", value, "percentile()"), DOUBLE)
    kind = pa.list_(DOUBLE) if pa.types.is_list(share.type) else DOUBLE
    return Value(call.render("quantile_cont", f"{exact.sql}, CAST({share.sql} AS {duckdb_name(kind)})"), kind)


def _percentile_approx(call: AggregateCall, value: Value, share: Value, bin_count: Value = _BINS) -> Value:
    if not is_number(value.type):
        raise Refusal(f"percentile_approx() takes a number, not {hive_name(value.type)}")
    bins = int_constant(bin_count, "the number of bins of percentile_approx()", 2, 2**31 - 1)
    exact = cast(value, DOUBLE).sql
    ordered = f"list_sort({call.render('list', exact, f'{value.sql} IS NOT NULL')})"
    if pa.types.is_list(share.type):
        one_share = cast(Value("_given", share.type.value_type), DOUBLE).sql
        shares = f"list_transform({share.sql}, lambda _given: {one_share})"
        return Value(helper("approximate_each", ordered, shares, bins), pa.list_(DOUBLE))
    return Value(helper("approximate", ordered, cast(share, DOUBLE).sql, bins), DOUBLE)


def _paired_average(call: AggregateCall, y: Value, x: Value) -> Value:
    value, other = (x, y) if call.name == "regr_avgx" else (y, x)
    paired = Value(
        f"CASE WHEN {coerce('number', other, f'{call.name}()').sql} IS NOT NULL THEN {value.sql} END",
        value.type,
    )
    return aggregate(replace(call, name="avg"), [paired])


def _ranking(call: AggregateCall) -> Value:
    kind = DOUBLE if call.name in ("percent_rank", "cume_dist") else INT
    return Value(f"CAST({call.render(call.name, '')} AS {duckdb_name(kind)})", kind)


def _ntile(call: AggregateCall, tiles: Value) -> Value:
    if not isinstance(tiles.literal, int) or tiles.literal < 1:
        raise Refusal("ntile() takes a constant number of tiles")
    return Value(f"CAST({call.render('ntile', tiles.sql)} AS INT)", INT)


def _lag_or_lead(call: AggregateCall, value: Value, ctes: Value = _ONE, otherwise: Value = _NULL) -> Value:
    if not isinstance(ctes.literal, int) or ctes.literal < 0:
        raise Refusal(f"{call.name}() takes a constant number of rows, 0 or more")
    otherwise = cast(otherwise, value.type)
    return Value(
        call.render(call.name, join_sql([value, ctes, otherwise])), value.type, declared=value.declared
    )


def _first_or_last(call: AggregateCall, value: Value, skips_nulls: Value | None = None) -> Value:
    if skips_nulls and skips_nulls.sql not in ("TRUE", "FALSE"):
        raise Refusal(f"the second argument of {call.name}() is true or false")
    skip = " IGNORE NULLS" if skips_nulls and skips_nulls.sql == "TRUE" else ""
    return Value(call.render(call.name, value.sql + skip), value.type, declared=value.declared)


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
    "lag": _lag_or_lead,
    "lead": _lag_or_lead,
}
WINDOW_FUNCTIONS = {**FRAMELESS, "first_value": _first_or_last, "last_value": _first_or_last}


def generate_rows(name: str, arguments: Sequence[Value]) -> Value:
    """Translate a table-generating function to an array with a struct for each row."""
    return call_checked(name, GENERATORS[name], *arguments)


def _explode(value: Value) -> Value:
    kind = value.type
    if pa.types.is_map(kind):
        return _array_of_rows(f"map_entries({value.sql})", {"key": kind.key_type, "value": kind.item_type})
    items = _item_type(value, "explode() takes an array or a map")
    return _array_of_rows(f"list_transform({value.sql}, lambda _item: {{'col': _item}})", {"col": items})


def _posexplode(value: Value) -> Value:
    items = _item_type(value, "posexplode() takes an array")
    return _array_of_rows(helper("numbered", value.sql), {"pos": INT, "val": items})


def _inline(value: Value) -> Value:
    if not pa.types.is_struct(_item_type(value, "inline() takes an array of structs")):
        raise Refusal(f"inline() takes an array of structs, not {hive_name(value.type)}")
    return value


def _json_tuple(value: Value, first: Value, *more: Value) -> Value:
    keys = [text(string_constant(key, "a key of json_tuple()")).sql for key in (first, *more)]
    if len(set(keys)) < len(keys):
        raise Refusal("json_tuple() has a key twice")
    fields = ", ".join(
        f"'c{n}': {helper('json_text', helper('json_member', '_document', key))}"
        for n, key in enumerate(keys)
    )
    sql = f"list_transform([{parse_json(value, 'json_tuple()')}], lambda _document: {{{fields}}})"
    return _array_of_rows(sql, {f"c{n}": STRING for n in range(len(keys))})


def _parse_url_tuple(url: Value, first: Value, *more: Value) -> Value:
    fields = {}
    for place, part in enumerate((first, *more)):
        name, colon, key = string_constant(part, "the part of a URL").partition(":")
        fields[f"c{place}"] = parse_url(url, text(name), text(key) if colon else None)
    sql = ", ".join(f"'{name}': {field.sql}" for name, field in fields.items())
    return _array_of_rows(f"[{{{sql}}}]", dict.fromkeys(fields, STRING))


def _stack(count: Value, first: Value, *more: Value) -> Value:
    cells = [first, *more]
    if not isinstance(count.literal, int) or not 1 <= count.literal <= len(cells):
        raise Refusal("stack() takes a constant number of rows, and at least as many values")
    cells += [_NULL] * (-len(cells) % count.literal)
    width = len(cells) // count.literal
    if any(len({cell.type for cell in cells[n::width]} - {VOID}) > 1 for n in range(width)):
        raise Refusal("the values in a column of stack() must have one type")
    columns = {f"col{n}": unify(cells[n::width], "stack()") for n in range(width)}
    rows = (
        "{" + ", ".join(f"'{name}': {cell.sql}" for name, cell in zip(columns, row, strict=True)) + "}"
        for row in zip(*columns.values(), strict=True)
    )
    return _array_of_rows(f"[{', '.join(rows)}]", {name: column[0].type for name, column in columns.items()})


def _item_type(value: Value, expectation: str) -> pa.DataType:
    if not pa.types.is_list(value.type):
        raise Refusal(f"{expectation}, not {hive_name(value.type)}")
    return value.type.value_type


def _array_of_rows(sql: str, fields: dict[str, pa.DataType]) -> Value:
    return Value(sql, pa.list_(pa.struct(fields)))


GENERATORS: dict[str, Callable[..., Value]] = {
    "explode": _explode,
    "posexplode": _posexplode,
    "inline": _inline,
    "json_tuple": _json_tuple,
    "parse_url_tuple": _parse_url_tuple,
    "stack": _stack,
}
