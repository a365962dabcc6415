import shutil
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from sqlkit.errors import InputError
from sqlkit.sql.ddl import parse_tables
from sqlkit.ui.catalog.data.databases import column_paths, layer_of, list_tables, search
from sqlkit.ui.catalog.data.sample import SampleFilter, sample
from sqlkit.ui.catalog.data.table_details import (
    TableReader,
    readers_of,
    sources_of,
    table_ddl,
    table_details,
    writers_of,
)
from tests.support import DWS, ORDERS, Bench

NESTED = """
create table school.pupil (
    id int comment '学号', visits array<struct<place: string, marks: map<string, struct<Mark: int>>>>
) comment 'Children' clustered by (id) into 4 buckets
"""


@pytest.fixture(scope="module")
def ws(empty_folder, tmp_path_factory):
    ws = Bench(shutil.copytree(empty_folder, tmp_path_factory.mktemp("catalog") / "workspace"))
    ws.write("tables/pupil.sql", NESTED)
    ws.write("queries/pupils.sql", "select * from school.pupil")
    rows = {
        "id": [1, 2, 5037],
        "name": ["It's 100%", "", None],
        "single": pa.array([0.1, 0.2, None], pa.float32()),
        "money": [Decimal("1234.50"), Decimal("0.10"), None],
        "day": [date(2021, 8, 4), date(2021, 8, 14), None],
        "moment": [datetime(2021, 8, 4, 9, 30), datetime(2021, 8, 4), None],
        "paid": [True, False, None],
    }
    ws.engine(writing=True).upload("main.others", pa.table(rows))
    return ws


def test_layers(ws):
    layers = list_tables(ws.project(), ws.engine()).by_layer()
    assert list(layers) == ["Source", "Detail", "Wide", "Summary", "Mart", "Report", "Other"]
    assert {"main", "school"} < set(layers["Other"])
    assert [layer_of(name) for name in ("ods2", "app_dwd", "goods")] == ["Source", "Detail", "Other"]


def test_search(ws):
    entries = list_tables(ws.project(), ws.engine()).entries

    def hits(text):
        return [(hit.entry.name, [part.path for part in hit.columns]) for hit in search(entries, text)]

    assert hits("学号") == [("school.pupil", ["id"])]
    assert hits(" CHILDREN  .mark ")[0][1] == ["visits[].marks", "visits[].marks[].Mark"]
    assert hits("moment") == [("main.others", ["moment"])]
    assert hits("refund")[0][0] == "yp_dwd.dwd_refund" and DWS in dict(hits("refund"))
    assert hits("pupil moment") == hits("%") == []


def test_the_columns_ddl_and_lineage_of_a_table(ws):
    project, engine = ws.project(), ws.engine()
    details = table_details(project, engine, "PUPIL")
    assert [(part.path, part.formatted_type) for part in column_paths(details.table)][2::2] == [
        ("visits[].place", "string"),
        ("visits[].marks[].Mark", "int"),
    ]
    assert parse_tables(table_ddl(project, engine, details), "DDL") == [project.table("pupil")]
    assert list(readers_of(project, "school.pupil")) == [TableReader("Saved query", "pupils")]
    assert [task.name for task in writers_of(project, DWS)] == ["sale_daycount"]
    assert ORDERS in sources_of(project, DWS)
    assert TableReader("Task", "sale_daycount", DWS) in readers_of(project, ORDERS)


def filtered(ws, text):
    details = table_details(ws.project(), ws.engine(), "main.others")
    return sorted(sample(ws.fetch, details, ["id"], [SampleFilter.parse(text)])["id"].to_pylist())


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("name:has:T'S 100%", [1]),
        ("name:has:_", []),
        ("name:eq", [2]),
        ("name:ne", [1, 5037]),
        ("NAME:null", [5037]),
        ("id:eq:5,037", [5037]),
        ("id:lt:1.5", [1]),
        ("single:eq:0.1", [1]),
        ("money:ge: 1,234.5 ", [1]),
        ("day:eq:2021/8/4", [1]),
        ("moment:eq:2021-08-04", [1, 2]),
        ("moment:ne:2021-08-04", [5037]),
        ("moment:le:2021-08-04", [1, 2]),
        ("moment:lt:2021-08-04", []),
        ("moment:gt:20210804", []),
        ("moment:gt:20210803", [1, 2]),
        ("moment:gt:2021-08-04 00:00", [1]),
        ("moment:eq:2021-08-04 00:00:00", [2]),
        ("moment:eq:2021-08-04T09:30", [1]),
        ("moment:eq:2021/8/4 9:30", [1]),
        ("paid:eq:No", [2]),
    ],
)
def test_filters(ws, text, ids):
    assert filtered(ws, text) == ids


def test_a_day_finds_the_times_that_a_table_keeps_as_text(ws):
    ws.load_text("access_record", "id,OpDT\n1,2017-03-02 22:00:00\n2,2017-03-03 00:00:00\n")
    details = table_details(ws.project(), ws.engine(), "access_record")
    for text in ("OpDT:eq:2017/3/2", "OpDT:le:2017-03-02"):
        assert sample(ws.fetch, details, ["id"], [SampleFilter.parse(text)])["id"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("money:eq:1,234", "takes a number"),
        ("id:eq:1e99", "38 digits"),
        ("day:eq:04/08/2021", "a day such as"),
        ("moment:eq:2021-08-04 09:30+08:00", "a time such as"),
        ("id:has:1", "only be filtered by"),
        ("nope:eq:1", "no column 'nope'"),
        ("id=1", "COLUMN:TEST:VALUE"),
    ],
)
def test_invalid_filters(ws, text, message):
    with pytest.raises(InputError, match=message):
        filtered(ws, text)
