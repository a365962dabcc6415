"""Compare a task that was imported from a script with the script itself."""

import re
import shutil

import pytest

from sqlkit.authoring import import_script, validate
from sqlkit.sql.parsing.script_reader import split_script
from tests.authoring.scripts import DAY, SALES, SCRIPTS, SHOPS, TABLES
from tests.engines.support import CLUSTERS
from tests.support import bag

TOTALS = "own.totals"


@pytest.fixture
def shops(blank):
    blank.keep_only()
    shutil.rmtree(blank.root / "queries")
    blank.write("tables/own.sql", TABLES)
    blank.ready().load_text("own.sales", SALES)
    blank.load_text("own.shops", SHOPS)
    return blank


def imported(ws, name, text, partition_format=None):
    return import_script(ws.project(), name, ws.write("job.hql", text), None, partition_format)


@pytest.mark.only("hive", "spark")
def test_a_task_finds_nothing_to_change_in_what_its_script_wrote(shops):
    for number, name in enumerate(["usual", "crossed names", "dynamic"]):
        text, rows = SCRIPTS[name]
        imported(shops, f"job{number}", text, "yyyy-MM-dd")
        filled = re.sub(r"\$\{(?!least)[^}]*\}", DAY, text)
        shops.admin(*(statement.code for statement in split_script(filled, name)))
        assert bag(row for row in shops.rows(TOTALS) if row[-1] == DAY) == bag((*row, DAY) for row in rows)
        assert shops.run(f"job{number}", DAY, dry_run=True).outcomes == {"unchanged": 1}
        shutil.rmtree(shops.root / f"tasks/job{number}")


@pytest.mark.only(*CLUSTERS)
def test_tables_come_from_the_connection(shops):
    shops.load_text(TOTALS, "shop,n,dt\nold,0,2024-03-02\n")
    shops.write("tables/own.sql", "")
    made = imported(
        shops,
        "job",
        """insert overwrite table own.totals partition (dt = '${day}')
        select concat(id, city), n
        from (select * from own.shops) h join own.sales s on s.shop = h.id and s.dt = '${day}' and s.n > 2""",
    )
    assert "tables/own.sales.sql" in made.files and validate(shops.root, shops.connection) == []
    assert shops.task("job").period.pattern == "yyyy-MM-dd"
    run = shops.run("job", start=DAY, end="2024-03-03")
    assert shops.rows(TOTALS) == bag([("a上海", 3, DAY), ("bOslo", 7, DAY), ("bOslo", 9, "2024-03-03")])
    shops.undo(run.id)
    assert shops.rows(TOTALS) == bag([("old", 0, DAY)])
