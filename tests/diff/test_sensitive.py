"""A sensitive value is compared like any other, and shown nowhere."""

import pytest

from sqlkit.diff.row_changes import row_changes
from sqlkit.errors import InputError
from sqlkit.masking import MASK
from sqlkit.masking.columns import sensitive_in
from sqlkit.sql.parsing.parse import parse_query
from sqlkit.sql.tables import Column, Table
from sqlkit.ui.catalog.data.sample import SampleFilter, sample
from sqlkit.ui.catalog.data.table_details import table_details
from tests.support import refusal

TABLES = """
create table people (id int, phone bigint) tblproperties ('sqlkit.sensitive.columns' = 'Phone');
create table calls (id int, number string, phones bigint)
"""
CALLS = """
select id, concat('+', cast(max(phone) as string)) as number, count(phone) as phones from people group by id
"""


@pytest.fixture
def ws(ws):
    ws.write("tables/people.sql", TABLES)
    ws.write("tasks/calls/task.toml", 'kind = "partition"\ntarget = "calls"\nkey = ["id"]')
    ws.write("tasks/calls/select.sql", CALLS)
    return ws


def test_the_mark_follows_a_value_through_tasks_and_views(ws):
    project = ws.project()
    assert sensitive_in(project, project.table("calls")) == ["number"]
    assert sensitive_in(project, project.table("biz_emp")) == []
    copy = Table("backup.people", (Column("PHONE", None), Column("id", None)))
    assert sensitive_in(project, copy) == ["PHONE"]
    view = Table("default.v", tuple(Column(name, None) for name in ("a", "b", "c")))
    text = """
        select '' as a, id as b, rank() over (order by number) as c from calls
        union all select x, if(x is null, 0, 1), 0 from (select substr(number, 2) as x from calls) t
    """
    assert sensitive_in(project, view, parse_query(text, "v")) == ["a"]


@pytest.mark.large
def test_samples_diffs_previews_and_checks(ws):
    ws.load_text("people", "id,phone\n1,13800000001\n2,\n3,13800000003")
    run = ws.load_text("people", "id,phone\n1,13800000002\n2,\n3,13800000003")
    for key in ("id", "phone"):
        found = ws.diff(run=run.id, key=key)
        assert found.rows and "138" not in repr(found) and not any(c.largest for c in found.columns)
    [row] = ws.diff(run=run.id, key="id").rows
    assert (row.changed, row.before, row.after) == (["phone"], *[{"id": 1, "phone": MASK}] * 2)

    details = table_details(ws.project(), ws.engine(), "people")
    assert sample(ws.fetch, details, ["PHONE"], [])["phone"].to_pylist() == [MASK, None, MASK]
    assert sample(ws.fetch, details, ["id"], [SampleFilter("phone", "null")]).to_pylist() == [{"id": 2}]
    for test in ("eq", "ne", "has", "lt", "ge"):
        with pytest.raises(InputError, match="phone is sensitive"):
            sample(ws.fetch, details, ["id"], [SampleFilter("Phone", test, "13800000002")])

    report = ws.report(ws.run("calls", dry_run=True).id)
    shown = row_changes(report, ws.engine(), None, 9, sensitive_in(ws.project(), report.table))
    assert [change.values["number"] for change in shown] == [MASK, None, MASK]

    ws.write(
        "tasks/calls/checks/first.sql", "-- block: no\nselect id, number as n from new_rows where id = 1"
    )
    assert ws.findings(refusal(ws.run, "calls"))["first"].sample == [{"id": 1, "n": MASK}]
