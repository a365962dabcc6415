"""What a script task needs of a cluster's tables."""

import pytest

from tests.support import bag, refusal

TABLES = """
create table own.events (k string, v int) partitioned by (dt string) stored as orc;
create table own.tagged (k string, tag string) partitioned by (dt string) stored as orc
"""
SCRIPT = """
set mapred.job.name=tag the events;
create temporary table own.tags (k string, tags array<string>);
insert into table own.tags select k, array('x') from own.events where dt = '${dt}';
insert overwrite table own.tagged partition (dt = '${dt}') select k, tags[0] from own.tags
"""


@pytest.mark.only("hive", "spark")
def test_a_temporary_table_has_nested_columns_and_a_target_its_stored_order(blank):
    blank.keep_only()
    blank.write("tables/own.sql", TABLES)
    blank.ready().load_text("own.events", "k,v,dt\na,1,2024-03-01\n")
    blank.write("tasks/job/task.toml", 'kind = "script"\ntarget = "own.tagged"\nformat = "yyyy-MM-dd"')
    blank.write("tasks/job/script.sql", SCRIPT)
    blank.run("job", "2024-03-01")
    assert blank.rows("own.tagged") == bag([("a", "x", "2024-03-01")])
    blank.edit("tables/own.sql", "(k string, tag string)", "(tag string, k string)")
    assert "in another order" in refusal(blank.run, "job", "2024-03-01").message
