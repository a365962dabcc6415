from itertools import combinations
from random import Random

import pytest

from sqlkit.tasks.lineage import Lineage
from sqlkit.ui.overview.graph import wrap_name
from sqlkit.ui.overview.positions import lay_out
from sqlkit.ui.overview.table_graph import TableGraph
from tests.ui import large

SOURCES = {
    "db.raw": [],
    "db.codes": [],
    "db.clean": ["db.raw"],
    "db.dim": ["db.codes"],
    "db.daily": ["db.clean", "db.dim"],
    "db.report": ["db.daily"],
    "db.other_a": ["db.dim"],
    "db.other_b": ["db.dim"],
}


@pytest.fixture
def ws(tmp_path):
    return large.build(tmp_path / "workspace", SOURCES)


def graph_of(ws, **counts):
    lineage = Lineage(project := ws.project())
    return TableGraph(project, lineage, {name: counts.get(name, {"done": 3}) for name in lineage.tasks})


def names(tables):
    return {table.removeprefix("db.") for table in tables}


def test_a_focus_has_the_tables_upstream_and_downstream_but_not_their_other_readers(ws):
    graph = graph_of(ws)
    assert names(graph.around(["db.daily"], 1)) == {"clean", "dim", "daily", "report"}
    assert names(graph.around(["db.daily"], 9)) == {"raw", "codes", "clean", "dim", "daily", "report"}
    assert graph.links({"db.raw", "db.clean", "db.report"}) == [("db.raw", "db.clean")]
    assert graph.busiest() == "db.dim"


def test_a_crowded_step_keeps_the_worst_tables_and_some_neighbours_of_each_table(ws):
    graph = graph_of(ws, other_b={"stale": 1, "done": 2}, other_a={"waiting": 1}, report={"failed": 2})
    assert graph.needing_attention() == ["db.report", "db.other_b"]
    assert (graph.nodes["db.other_b"].state, graph.nodes["db.other_b"].count) == ("stale", 1)
    assert names(graph.around(["db.dim"], 1, max_per_step=1)) == {"codes", "dim", "other_b"}
    assert names(graph.around(["db.dim", "db.raw"], 1, 2)) == {"codes", "dim", "other_b", "raw", "clean"}


def test_the_table_of_a_broken_task_is_not_shown_as_a_source(ws):
    ws.write("tasks/clean/select.sql", "select from from")
    ws.write("tasks/report/task.toml", "not toml")
    graph = graph_of(ws)
    assert (graph.nodes["db.clean"].state, graph.nodes["db.clean"].readers) == ("error", {"db.daily"})
    assert graph.needing_attention() == ["db.clean"]


def test_a_copy_that_another_task_reads_belongs_to_the_task_that_writes_it(ws):
    ws.edit("tables/clean.sql", "id string", "id date")
    ws.configure("clean", 'copy_to = "db.old_clean"\ndated_by = "id"')
    assert "db.old_clean" not in graph_of(ws).nodes
    ws.edit("tasks/report/select.sql", "db.daily", "db.old_clean")
    copy = graph_of(ws).nodes["db.old_clean"]
    assert (copy.tasks, copy.sources, copy.readers) == (["clean"], {"db.raw"}, {"db.report"})


def assert_nothing_overlaps(tables, links):
    positions = lay_out(tuple(tables), tuple(links))
    assert positions.boxes.keys() == set(tables)
    assert all(0.5 <= y <= positions.height - 0.5 for _, y in positions.boxes.values())
    for (column, y), (other_column, other_y) in combinations(positions.boxes.values(), 2):
        assert column != other_column or abs(y - other_y) > 1
    for source, reader in links:
        first, *between, last = positions.links[source, reader]
        assert (first, last) == (positions.boxes[source], positions.boxes[reader])
        assert len(between) == abs(last[0] - first[0]) - 1
        for column, y in between:
            assert all(abs(y - box_y) > 0.5 for c, box_y in positions.boxes.values() if c == column)
    return positions


def test_a_warehouse_flows_to_the_right_and_no_link_passes_behind_a_box():
    sources = large.sources_by_table(large.SUBJECTS[:3])
    links = [(source, table) for table in sources for source in sources[table]]
    positions = assert_nothing_overlaps(list(sources), links)
    assert all(positions.boxes[source][0] < positions.boxes[reader][0] for source, reader in links)


def test_nothing_overlaps_with_cycles_separate_groups_or_tables_without_links():
    random = Random(1)
    for _ in range(60):
        tables = [f"t{number}" for number in range(random.randint(2, 16))]
        links = {tuple(random.sample(tables, 2)) for _ in range(random.randint(0, 2 * len(tables)))}
        assert_nothing_overlaps(tables, sorted(links))


def test_the_largest_group_is_on_top():
    boxes = lay_out(tuple("abcxyz"), (("b", "c"), ("x", "y"), ("y", "z"))).boxes
    assert boxes["x"][1] < boxes["b"][1] < boxes["a"][1]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("dws_sale", ["dws_sale"]),
        ("dws_trade_order_1d", ["dws_trade_", "order_1d"]),
        ("dws_provinceorder_1d", ["dws_province", "order_1d"]),
        ("dws_trade_user_sku_order_refund_1d", ["dws_trade_us", "…r_refund_1d"]),
    ],
)
def test_a_long_name_keeps_its_start_and_its_end(name, lines):
    assert wrap_name(name, 12) == lines
