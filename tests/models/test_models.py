"""The models give the worked cases' results, so they can be trusted on random inputs."""

import csv
import tomllib
from collections import Counter
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import pytest

from tests.models import Refused
from tests.models.rollup import AMOUNTS, COUNTS, dws_rows
from tests.models.zipper import ZipperModel

CASES = Path(__file__).parents[1] / "cases"
ZIPPER = tomllib.loads((CASES / "zipper.toml").read_text(encoding="utf-8"))
SALES = tomllib.loads((CASES / "sales.toml").read_text(encoding="utf-8"))
TYPES = {
    "emp_score": float,
    **dict.fromkeys(["total_price", "plat_fee", *AMOUNTS], Decimal),
    **dict.fromkeys(["geval_scores", *COUNTS], int),
}


def parse(text):
    return [
        {column: TYPES.get(column, str)(cell) if cell else None for column, cell in row.items()}
        for row in csv.DictReader(text.splitlines())
    ]


def case_name(case):
    return case["name"]


@pytest.mark.parametrize("case", ZIPPER["case"], ids=case_name)
def test_zipper_case_in_any_order_and_twice(case):
    changes = parse(case["changes"])
    oldest, *others = days = sorted({row["ds"] for row in changes})
    for order in permutations(others):
        model = ZipperModel()
        for ds in days:
            model.load(ds, [row for row in changes if row["ds"] == ds])
        for ds in [oldest, *order] * 2:
            model.run(ds)
        assert model.versions() == [tuple(row.values()) for row in parse(case["expect"])]
        assert not model.tied_employees()


@pytest.mark.parametrize("case", SALES["case"], ids=case_name)
def test_sales_case(case):
    rows = dws_rows(parse(case["orders"]), parse(SALES["shops"]), parse(SALES["goods"]))
    expected = parse(case["expect"])
    assert Counter(tuple(row.items()) for row in rows) == Counter(tuple(row.items()) for row in expected)


def employee(position, modified, emp_id="1"):
    return {"emp_id": emp_id, "emp_posi": position, "createtime": "2018-03-01", "modifytime": modified}


def positions(model):
    return [version[4] for version in model.versions()]


@pytest.fixture
def model():
    """Three days loaded, and none run."""
    model = ZipperModel()
    for day, position in ((25, "P5"), (26, "P6"), (27, "P7")):
        model.load(f"201907{day}", [employee(position, f"2019-07-{day} 10:00:00")])
    return model


def test_a_run_catches_up_but_does_not_read_ahead(model):
    model.run("20190726")
    assert positions(model) == ["P5", "P6"]


def test_a_correction_counts_once_its_day_is_run(model):
    model.run("20190727")
    model.load("20190726", [])
    model.run("20190727")
    assert positions(model) == ["P5", "P6", "P7"]
    model.run("20190726")
    assert positions(model) == ["P5", "P7"]


def test_dropping_applied_days_loses_no_history(model):
    model.run("20190726")
    model.drop("20190725")
    model.drop("20190726")
    model.run("20190726")
    model.run("20190727")
    assert positions(model) == ["P5", "P6", "P7"]


def test_days_before_the_full_extract_are_refused_and_not_read(model):
    model.run("20190725")
    model.load("20190724", [employee("P1", "2019-07-24 10:00:00", emp_id="2")])
    with pytest.raises(Refused):
        model.run("20190724")
    model.run("20190726")
    assert positions(model) == ["P5", "P6"]


@pytest.mark.parametrize("flaw", [{"emp_id": None}, {"modifytime": "soon"}, {"createtime": None}], ids=str)
def test_a_bad_row_blocks_the_whole_run(model, flaw):
    model.load("20190726", [employee("P6", None) | flaw])
    with pytest.raises(Refused):
        model.run("20190727")
    assert model.versions() == []
    assert model.full_extract is None


def test_a_tie_within_a_partition_is_named(model):
    model.load("20190726", [employee(position, "2019-07-26 10:00:00") for position in ("P6", None)])
    model.run("20190726")
    assert model.tied_employees() == {"1"}


@pytest.mark.parametrize("shops, goods", [([{"id": "s1"}] * 2, []), ([], [{"id": "g1"}] * 2)])
def test_a_repeated_id_blocks_the_rollup(shops, goods):
    with pytest.raises(Refused):
        dws_rows([], shops, goods)
