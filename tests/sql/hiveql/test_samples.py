"""Compare `Workspace.sql` with the output that Hive printed for other people's queries."""

import json

import pytest

from tests.hive_files import APACHE, assert_prints, needs_apache_files
from tests.support import CASES

pytestmark = pytest.mark.large


def create_and_load(ws, ddl, table, data):
    ws.write("landing/rows.txt", data)
    ws.sql(
        f"{ddl.strip().rstrip(';')}; load data local inpath 'landing/rows.txt' into table {table}", write=True
    )


def test_the_worked_cases(ws, subtests):
    examples = json.loads((CASES / "hiveql.json").read_text(encoding="utf-8"))
    create_and_load(ws, examples["ddl"], "visits", examples["data"])
    with ws.engine().session():
        for case in examples["cases"]:
            with subtests.test(case["sql"]):
                lines = ["\t".join("NULL" if cell is None else cell for cell in row) for row in case["rows"]]
                assert_prints(ws.sql(case["sql"]), lines)


@needs_apache_files
@pytest.mark.parametrize("name", ["id1", "id2", "id3", "sets1", "sets_grouping"])
def test_apaches_grouping_sets(ws, name):
    folder = APACHE / "grouping" / f"hive4_grouping_{name}"
    create_and_load(ws, (folder / "ddl.sql").read_text(), "t", (folder / "data.txt").read_text())
    queries = sorted(folder.glob("q*.sql"))
    assert queries
    for query in queries:
        assert_prints(ws.sql(query.read_text()), query.with_suffix(".expected.tsv").read_text().splitlines())
