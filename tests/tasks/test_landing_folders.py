"""External text tables on the embedded engine."""

import pytest

from sqlkit.engines.external_tables import external_tables, landing_reader
from sqlkit.errors import Error
from sqlkit.sql.parsing.parse import parse_query

DDL = """
create external table visits (id int, tags array<string>) partitioned by (dt string, hour int)
row format delimited fields terminated by ',' collection items terminated by '/' location 'landing/visits';
create external table cities (id int, name string)
row format delimited fields terminated by ',' location 'landing/cities';
"""


@pytest.fixture
def ws(ws):
    ws.write("tables/own.sql", DDL)
    return ws


def rows(ws, sql):
    return [tuple(row.values()) for row in ws.fetch(parse_query(sql, "test")).to_pylist()]


def test_a_file_put_in_a_partitions_folder_shows_up(ws):
    def signature():
        return landing_reader(ws.project(), ws.project().table("visits")).signature()

    assert rows(ws, "select * from visits") == []
    before = signature()
    ws.write("landing/visits/dt=a%2Fb/hour=07/one.txt", "1,x/y\nbad,")
    ws.write("landing/visits/dt=c/hour=8/two.txt", "3")
    assert rows(ws, "select * from visits order by id") == [
        (None, [], "a/b", 7),
        (1, ["x", "y"], "a/b", 7),
        (3, None, "c", 8),
    ]
    assert rows(ws, "select input__file__name from visits where id = 3") == [("dt=c/hour=8/two.txt",)]
    assert signature() != before
    with external_tables(ws.engine(), ws.project(), [ws.project().table("visits")]) as notes:
        assert (
            "visits: Column id (int): 1 bad value is NULL: dt=a%2Fb/hour=07/one.txt, line 2 ('bad')." in notes
        )


def test_a_load_puts_only_a_fitting_file_in_the_folder(ws, tmp_path):
    (tmp_path / "good.csv").write_text("1,重庆\n", encoding="utf-8")
    (tmp_path / "headed.csv").write_text("id,name\n2,b\n")
    ws.load("cities", tmp_path / "good.csv")
    with pytest.raises(Error, match=r"does not fit the ROW FORMAT .* headed.csv, line 1 \('id'\)"):
        ws.load("cities", tmp_path / "headed.csv")
    assert rows(ws, "select * from cities") == [(1, "重庆")]
