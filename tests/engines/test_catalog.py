"""The catalog knows a table that someone else made on a cluster."""

import pytest

from sqlkit.masking import MASK
from sqlkit.sql.tables import Buckets
from sqlkit.ui.catalog.data.databases import list_tables, search, with_columns
from sqlkit.ui.catalog.data.sample import SampleFilter, sample
from sqlkit.ui.catalog.data.table_details import row_counts, table_ddl, table_details
from tests.engines.support import CLUSTERS, DAILY, notes

pytestmark = pytest.mark.only(*CLUSTERS)
IN_HIVEQL = """
create table own.theirs (id int comment 'Pupil number', code char(3), tags map<string, array<int>>)
comment 'Of another team' partitioned by (hr int comment 'Hour')
clustered by (id) sorted by (id) into 4 buckets stored as orc
"""
IN_TRINO = """
create table own.theirs (
    id int comment 'Pupil number', code char(3), tags map(varchar, array(int)), hr int comment 'Hour'
)
comment 'Of another team'
with (format = 'ORC', partitioned_by = array['hr'], bucketed_by = array['id'], bucket_count = 4,
      sorted_by = array['id'])
"""


def test_a_table_of_others(own):
    own.admin(IN_HIVEQL if own.server.speaks_hiveql else IN_TRINO)
    own.write("tables/new.sql", "create table own.planned (id int)")
    project, engine = own.project(), own.engine()
    with engine.session():
        listing = list_tables(project, engine)
        stored = {entry.name: entry.stored for entry in listing.in_database("own")}
        assert stored == {DAILY: True, "own.plain": True, "own.planned": False, "own.theirs": True}
        [hit] = search(with_columns(listing, project, engine).entries, "team pupil")
        assert [part.path for part in hit.columns] == ["id"]
        assert table_details(project, engine, "own.planned").kind == "Not created"
        details = table_details(project, engine, "own.theirs")
        assert "bucket" in table_ddl(project, engine, details).lower()
    table = details.table
    assert (details.kind, table.stored_as, table.comment) == ("Managed", "orc", "Of another team")
    assert table.buckets == Buckets(("id",), 4, (("id", False),))
    assert [(c.formatted_type, c.comment) for c in table.columns] == [
        ("int", "Pupil number"),
        ("char(3)", ""),
        ("map<string,array<int>>", ""),
        ("int", "Hour"),
    ]


def test_counts_samples_and_a_view_of_a_sensitive_column(own):
    own.edit("tables/own.sql", "orc;", "orc tblproperties ('sqlkit.sensitive.columns' = 'note');")
    own.load_rows(DAILY, notes((1, "9", "x"), (2, "10", "y"), (3, "10", "z")))
    own.admin("create view own.seen as select id, upper(note) as loud, dt from own.daily")
    details = table_details(own.project(), own.engine(), DAILY)
    assert row_counts(own.fetch, details, details.partitions) == {("9",): 1, ("10",): 2}
    assert row_counts(own.fetch, details, details.partitions[-1:]) == {("10",): 2}
    view = table_details(own.project(), own.engine(), "own.seen")
    rows = sample(own.fetch, view, [], [SampleFilter("id", "ge", "2.5"), SampleFilter("dt", "has", "0")])
    assert (view.kind, rows.to_pylist()) == ("View", [{"id": 3, "loud": MASK, "dt": "10"}])
    assert "upper" in table_ddl(own.project(), own.engine(), view).lower()
