import pytest
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.files.dialects import with_native_text
from sqlkit.sql.files.sql_file import parse_sql_file
from sqlkit.sql.rewriting.substitution import Overlay, apply_overlays
from sqlkit.sql.scripts.outputs import with_limit


def render_native(query, dialect="trino"):
    return with_native_text(query, dialect, lambda part: part.sql(dialect)).sql(dialect)


def bind_file(text, dialect="trino", **values):
    return parse_sql_file(text, "q.sql", dialect).bind(values)


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("trino", "select a[1], 7 / 2, date_format(t, '%Y'), log10(x), 'it''s \\' from d.t order by 1 desc"),
        (
            "trino",
            "with s as (select 1 a) select * from s cross join unnest(array[1]) with ordinality u(x, n)",
        ),
        ("presto", "select approx_distinct(a) filter (where b) from d.t AS x(a, b) group by all b"),
        ("spark", "select /*+ BROADCAST(t) */ 1L, a <=> b from d.t lateral view explode(xs) e as x"),
    ],
)
def test_the_text_is_kept(dialect, text):
    assert render_native(bind_file(text, dialect), dialect) == text


def test_values_are_bound_as_literals_and_comments_are_dropped():
    text = "-- Any ${day}.\nselect 'to ${who}', ${n}-${n} /* c */ from t where dt in (${days}, '1') ;"
    query = bind_file(text, who="o'x", n=-1, days=["a", "${n}"])
    assert render_native(query) == "select 'to o''x', (-1)-(-1) from t where dt in ('a', '${n}', '1')"


def test_tables_are_replaced_with_their_aliases():
    staged = {"d.t": Overlay(build.select([exp.Star()], "w.new", alias="n"))}
    query = apply_overlays(
        bind_file("select t.a from d.t join (d.t x join d.u on x.a = ${n}) on true", n=1), staged
    )
    rows = '(SELECT * FROM "w"."new" AS "n")'
    assert (
        render_native(query)
        == f'select t.a from {rows} AS "t" join ({rows} AS "x" join d.u on x.a = 1) on true'
    )


def test_a_cap_on_rows_keeps_the_order():
    assert (
        render_native(with_limit(bind_file("select a from t order by a"), 5))
        == "select a from t order by a LIMIT 5"
    )
    assert render_native(with_limit(bind_file("select a from t limit 3"), 5)) == "select a from t limit 3"
    assert (
        render_native(with_limit(bind_file("select 1 limit 9"), 5))
        == "SELECT * FROM (select 1 limit 9) AS t LIMIT 5"
    )
    assert render_native(with_limit(bind_file("select 1 limit ${n}", n=3), 5)) == "select 1 limit 3"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-- dialect: oracle\nselect 1", "line 1: the dialect is one of"),
        ("-- dialect: trino\ndelete from t", "only a SELECT"),
        ("-- dialect: trino\nselect 1; select 2", "expected one SELECT"),
        ("-- dialect: trino\nselect * from other.d.t", "DATABASE.TABLE"),
        ("-- Dialect = 'spark'\nselect * from range(3)", "table functions are not allowed"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_sql_file(text, "q.sql")


def test_a_replaced_table_keeps_its_lateral_view():
    staged = {"d.t": Overlay(build.select([exp.Star()], "w.new", alias="n"))}
    query = bind_file("select x from (d.t lateral view explode(xs) e as x)", "hive")
    assert apply_overlays(query, staged).sql("hive") == (
        "SELECT x FROM ((SELECT * FROM `w`.`new` AS `n`) AS `t` LATERAL VIEW EXPLODE(xs) e AS x)"
    )
