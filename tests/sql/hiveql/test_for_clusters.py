"""Refusals for Spark, Trino and Presto that need no server. tests/engines runs on the servers."""

import pytest

from sqlkit.sql.hiveql.clusters import check
from sqlkit.sql.parsing.user_sql import TranslationError, parse_user_query
from sqlkit.sql.rewriting.for_hive import rewrite_for_hive
from sqlkit.sql.rewriting.render import render
from sqlkit.sql.tables import Column, Table
from tests.sql.hiveql.tables import orders

ORDERS = Table("default.orders", tuple(Column(field.name, field.type) for field in orders().schema))
SORTED = "(select * from orders distribute by city sort by city, id) t"


def check_query(sql, dialect):
    check(parse_user_query(sql, "select.sql"), {ORDERS.name: ORDERS}.__getitem__, dialect)


@pytest.mark.parametrize("dialect", ["spark", "trino", "presto"])
def test_a_refusal_names_the_function_its_position_and_the_dialect_setting(dialect):
    with pytest.raises(TranslationError) as refused:
        check_query("select id,\n  1 + hash(rate) from orders", dialect)
    assert str(refused.value).startswith("select.sql, line 2, column 7: hash(double) is not known")
    assert (refused.value.file, refused.value.line, refused.value.column) == ("select.sql", 2, 7)
    assert str(refused.value).endswith(f'set dialect = "{dialect}".')


def test_a_typo_does_not_suggest_another_dialect():
    with pytest.raises(TranslationError, match=r"there is no column cty here; did you mean city\?$"):
        check_query("select cty from orders", "trino")


@pytest.mark.parametrize(
    "sql",
    [
        f"select city, collect_list(id) from {SORTED} group by city",
        f"select row_number() over (partition by city) from {SORTED}",
    ],
)
def test_trino_would_drop_the_order_of_a_subquery(sql):
    check_query(sql, "spark")
    with pytest.raises(TranslationError, match="of rows that a subquery has sorted"):
        check_query(sql, "trino")


def test_only_the_server_knows_a_users_function():
    check_query("select mine(city) from orders", "spark")
    with pytest.raises(TranslationError, match=r"mine\(\)"):
        check_query("select mine(city) from orders", "trino")


def test_a_function_that_presto_lacks_is_refused():
    check_query("select translate(city, 'a', 'b') from orders", "trino")
    with pytest.raises(TranslationError, match=r"translate\(\)"):
        check_query("select translate(city, 'a', 'b') from orders", "presto")


def test_hive_is_sent_hints_typed_numbers_and_grouping_as_it_reads_them():
    query = parse_user_query("select /*+ mapjoin(u) */ 0.1D, -1L, GROUPING(a) from u", "select.sql")
    rewrite_for_hive(query)
    assert render(query, "hive") == "SELECT /*+ MAPJOIN(u) */ 0.1D, -1L, grouping(`a`) FROM `u`"
