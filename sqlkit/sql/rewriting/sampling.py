"""Rewrite TABLESAMPLE (BUCKET x OUT OF y) as a filter that selects exactly the rows that Hive would."""

from collections.abc import Callable

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.rewriting.hashing import hive_hash
from sqlkit.sql.tables import Table, full_name

_MAX_INT = 2**31 - 1


def sample_buckets(tree: exp.Expr, table_of: Callable[[str], Table], dialect: str) -> None:
    """Replace each sampled table with a filtered subquery, in place.

    For DuckDB the filter is HiveQL, and must still be translated. Hive itself does not need this rewrite.
    """
    stored = {id(table) for table in table_references(tree)}
    for sample in list(tree.find_all(exp.TableSample)):
        reference = sample.parent
        if not sample.args.get("bucket_numerator"):
            if dialect == "duckdb":
                raise InputError(
                    "Only TABLESAMPLE (BUCKET x OUT OF y) can run here: what Hive gives for PERCENT or ROWS "
                    "depends on a table's files."
                )
            continue
        if not isinstance(reference, exp.Table) or id(reference) not in stored:
            raise InputError("TABLESAMPLE takes a stored table, and not a view, a query or staged rows.")
        name, alias = full_name(reference), reference.alias_or_name
        condition = _in_bucket(sample.pop(), table_of(name), dialect)
        for column in condition.find_all(exp.Column):
            if column.table.lower() in (alias.lower(), reference.name.lower()):
                column.set("table", None)
                column.set("db", None)
        source = exp.Table(**{part: reference.args.get(part) for part in ("this", "db", "catalog")})
        build.replace_table(reference, build.select([exp.Star()], source, condition, alias=alias))


def _in_bucket(sample: exp.Expr, table: Table, dialect: str) -> exp.Expr:
    bucket, count = (_bucket_number(sample.args[part]) for part in ("bucket_numerator", "bucket_denominator"))
    if bucket > count:
        raise InputError(f"There is no BUCKET {bucket} OUT OF {count}: they are counted from 1 to {count}.")
    if on := sample.args.get("bucket_field"):
        keys = on.expressions if isinstance(on, exp.Tuple) else [on]
        if len(keys) > 2:
            raise InputError("Hive samples ON at most two columns.")
    elif table.buckets:
        keys = build.columns(table.buckets.columns)
    else:
        raise InputError(
            f"{table.short_name} has no buckets, so its sample needs ON, "
            f"as in TABLESAMPLE (BUCKET {bucket} OUT OF {count} ON {table.names[0]})."
        )
    if len(keys) == 1 and _is_random(keys[0]):
        return exp.Floor(this=keys[0] * count).eq(bucket - 1)
    if dialect == "duckdb":
        hashed = build.call("murmur_hash" if table.bucketing_version == 2 else "hash", *keys)
    elif all(isinstance(key, exp.Column) for key in keys):
        typed = [(key, table.column(key.name).hive_type) for key in keys]
        hashed = hive_hash(typed, dialect, table.bucketing_version)
    else:
        raise InputError(f"On {dialect}, TABLESAMPLE can give Hive's rows only ON columns, or ON rand().")
    positive = exp.paren(exp.BitwiseAnd(this=hashed, expression=build.literal(_MAX_INT)))
    return exp.Mod(this=positive, expression=build.literal(count)).eq(bucket - 1)


def _is_random(key: exp.Expr) -> bool:
    is_rand = isinstance(key, exp.Rand) or (isinstance(key, exp.Anonymous) and key.name.lower() == "rand")
    return is_rand and not any(key.iter_expressions())


def _bucket_number(number: exp.Expr) -> int:
    if not (number.is_int and 0 < number.to_py() <= _MAX_INT):
        raise InputError(f"Buckets are counted in whole numbers from 1, unlike {number.sql('hive')}.")
    return int(number.name)
