"""Each data error is planted alone in a copy of the demo, and must be among the first three findings."""

import shutil
from functools import cache

import pyarrow as pa
import pytest

from sqlkit.engines import Replacement
from sqlkit.qa.findings import list_findings
from sqlkit.sql.slices import Slice
from tests.engines.support import Warehouse
from tests.qa.faults import FAULTS, LAST_DAYS, LINES
from tests.support import DWS, GOODS, ORDERS, QUOTES, SHOPS, ZIPPER

pytestmark = pytest.mark.large
# A cluster gets six weeks, with a shopping festival in them, and the first years of quotes.
WEEKS = ("2021-05-31", LAST_DAYS[-1])
RANGES = {DWS: WEEKS, ORDERS: WEEKS, LINES: WEEKS, QUOTES: ("1990", "1997"), ZIPPER: (), SHOPS: (), GOODS: ()}


def put(ws, name, rows, partitions):
    """Replace these partitions, or a table that has none, behind sqlkit's back."""
    table, engine = ws.project().table(name), ws.engine(writing=True)
    work, column = f"{engine.work_database}.planted", "".join(table.partition_by)
    slice = Slice.of_partitions(column, partitions) if column else Slice()
    lost = [(each,) for each in sorted(set(partitions) - {row[column] for row in rows if column})]
    with engine.session():
        engine.upload(work, pa.Table.from_pylist(rows, table.schema))
        engine.replace([Replacement(table, slice, work, dropped=lost)])
        engine.drop([work])


def rows_of(ws, name, partitions):
    return ws.fetch(ws.table_range(name).rows(partitions or None)).to_pylist()


@pytest.fixture(scope="module")
def copy(server, demo, empty_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / "workspace"
    if server.engine == "duckdb":
        return Warehouse(shutil.copytree(demo.root, folder))
    ws = Warehouse.on(server, shutil.copytree(empty_folder, folder))
    ws.wipe()
    ws.keep_only("sales", "employees", "stocks", "ods").ready()
    for name, ends in RANGES.items():
        table_range = demo.table_range(name, *ends)
        rows = demo.fetch(table_range.rows()).to_pylist()
        put(ws, name, rows, sorted({row[table_range.partition_column] for row in rows if ends}))
    return ws


@cache
def clean_findings(ws, table):
    return list_findings(ws.table_range(table))


@pytest.mark.parametrize("table", sorted({fault.table for fault in FAULTS}))
def test_clean_rows_have_no_blocking_finding_and_few_warnings(copy, table):
    found = clean_findings(copy, table)
    assert [each.message for each in found if each.blocks] == []
    assert len(found) <= 3


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_is_one_finding_among_the_first_three(copy, demo, fault):
    before, clean = clean_findings(copy, fault.table), rows_of(demo, fault.table, fault.partitions)
    corrupted = fault.corrupt(clean, lambda name, partitions: rows_of(demo, name, partitions))
    put(copy, fault.table, corrupted, fault.partitions)
    try:
        found = list_findings(copy.table_range(fault.table))
        messages = [each.message for each in found]
        matching = [each for each in found[:3] if all(word in each.message for word in fault.words)]
        assert len(matching) == 1, messages
        [finding] = matching
        assert finding.message not in [each.message for each in before]
        assert (finding.severity, finding.partitions) == (fault.severity, list(fault.partitions))
        assert [each.message for each in found if each.blocks and each is not finding] == []
        assert len(found) <= len(before) + 1, messages
        if "missing" not in fault.name:
            assert copy.fetch(finding.rows.limit(3)).num_rows
    finally:
        put(copy, fault.table, clean, fault.partitions)


@pytest.mark.only("duckdb")
def test_no_demo_table_has_a_blocking_finding(copy):
    for name in copy.project().tables:
        assert [each.message for each in list_findings(copy.table_range(name)) if each.blocks] == []
