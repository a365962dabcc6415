"""Temporary tables, ALTER TABLE and a project's own DDL, on every engine."""

import pytest

from sqlkit.errors import Error, RefusedError
from tests.engines.support import PLAIN


def rows(warehouse, sql):
    return [tuple(row.values()) for row in warehouse.sql(sql, write=True).to_pylist()]


def test_a_temporary_table_hides_a_lasting_one_and_leaves_nothing(own):
    script = f"""use own; insert into plain values (1, 'a');
        drop table if exists nothing;
        create temporary table plain as select id + 1 as id from plain; insert into plain values (5);
        alter table plain add columns (note string); alter table plain rename to t;
        insert into plain select * from t; select id, note from {PLAIN} order by id"""
    assert rows(own, script) == [(1, "a"), (2, None), (5, None)]
    assert not [name for name in own.engine().work_tables() if name.partition(".")[2].startswith("t")]
    assert rows(own, "show functions like 'nvl'") == [("nvl",)]


@pytest.mark.only("hive2", "spark")
def test_an_added_column_reaches_the_old_partitions_and_a_table_is_renamed(own):
    script = """use own; create table grows (id int) partitioned by (dt string) stored as orc;
        insert into grows partition (dt='a') values (1); alter table grows add columns (note string);
        insert into grows partition (dt='a') values (2, 'b'); alter table grows rename to grown;
        select * from grown order by id"""
    assert rows(own, script) == [(1, None, "a"), (2, "b", "a")]


@pytest.mark.only("hive2")
def test_a_column_changes_only_if_its_values_stay(own):
    script = """use own; create table words (id int, n int) partitioned by (dt string);
        insert into words partition (dt='a') values (300, 1);
        alter table words change id k bigint comment 'key'; select k from words"""
    assert rows(own, script) == [(300,)]
    with pytest.raises(RefusedError, match="cannot hold 1"):
        rows(own, "alter table own.words change k k tinyint")
    rows(own, "create table own.packed (id int) stored as orc; insert into own.packed values (1); select 1")
    try:
        assert rows(own, "alter table own.packed change id k int; select k from own.packed") == [(1,)]
    except RefusedError:
        assert rows(own, "select id from own.packed") == [(1,)]


@pytest.mark.only("hive2", "spark")
def test_a_table_keeps_its_location_and_its_guard(own, tmp_path):
    ddl = "use own; drop table if exists {0}; create external table {0} (id int) stored as orc location '{1}'"
    own.sql(ddl.format("by_script", (tmp_path / "by_script").as_uri()), write=True)
    own.write("tables/placed.sql", ddl.format("by_setup", (tmp_path / "by_setup").as_uri()))
    list(own.setup())
    for name in ("by_script", "by_setup"):
        stored = own.engine().describe(f"own.{name}")
        assert stored.external and stored.location.endswith(f"{tmp_path.name}/{name}")
        with pytest.raises(Error, match="overwrite_external"):
            own.sql(f"insert into own.{name} values (1)", write=True)
