from decimal import Decimal

import pytest

from sqlkit.errors import InputError
from sqlkit.masking import MASK
from sqlkit.qa.audits import audit
from tests.qa.shop import DAYS, rewrite
from tests.support import ORDERS, SHOPS, line, refusal

FILE = "checks/dwb_order_detail.toml"
DECLARED = """
[block]
not_null = ["ORDER_ID"]
unique = ["order_id"]
accepted.order_from = ["ios", "${it's}"]
range.total_price = { min = 0, max = 99.99 }

[warn]
references.store_id = "dwb_shop_detail.id"
"""
VALID_ROWS = [
    line("low", 0, DAYS[0], order_from="${it's}"),
    line("high", "99.99", DAYS[0], order_from=None, store_id=None),
]
BAD_ROWS = {
    "not_null:order_id": line(None, 1, DAYS[1]),
    "unique:order_id": line("low", 1, DAYS[1]),
    "accepted:order_from": line("1", 1, DAYS[1], order_from="IOS"),
    "range:total_price": line("2", 100, DAYS[1]),
    "references:store_id": line("3", 1, DAYS[1], store_id="s9"),
    "no_fee": line("4", 1, DAYS[1], plat_fee=Decimal(0)),
}


@pytest.fixture
def declared(ws):
    ws.write(FILE, DECLARED)
    ws.write(
        f"checks/{ORDERS}/no_fee.sql", "-- block: No fee: {count}.\nselect * from new_rows where plat_fee = 0"
    )
    rewrite(ws, SHOPS, [{"id": "s1"}, {"id": "s1"}])
    return ws


def test_each_kind_of_check_finds_its_row_and_no_other(declared):
    rewrite(declared, ORDERS, [*VALID_ROWS, *BAD_ROWS.values()])
    found = {
        each.check: each
        for each in audit(declared.table_range(ORDERS, DAYS[1], DAYS[1]))
        if each.check in BAD_ROWS
    }
    assert {name: declared.fetch(each.rows)["order_id"].to_pylist() for name, each in found.items()} == {
        name: [row["order_id"]] for name, row in BAD_ROWS.items()
    }
    assert [name for name, each in found.items() if not each.blocks] == ["references:store_id"]
    assert [each.check for each in audit(declared.table_range(ORDERS, DAYS[0], DAYS[0])) if each.blocks] == [
        "unique:order_id"
    ]
    assert declared.validate() == []


def test_declared_checks_keep_bad_rows_from_being_written(declared):
    declared.load_rows(ORDERS, VALID_ROWS)
    run = refusal(declared.load_rows, ORDERS, list(BAD_ROWS.values()))
    assert {name: each.count for name, each in declared.findings(run).items()} == dict.fromkeys(BAD_ROWS, 1)
    assert declared.rows(ORDERS).total() == len(VALID_ROWS)
    # A partition's own old rows are replaced, so they do not count as repeats.
    assert declared.load_rows(ORDERS, [*VALID_ROWS, line("new", 1, DAYS[0])]).added == 1


def test_a_run_publishes_the_partitions_that_pass(ws):
    ws.write("checks/dws_sale_daycount.toml", "[block]\nrange.sale_amt = { max = 50 }")
    rewrite(ws, ORDERS, [line("a", 10, DAYS[0]), line("b", 60, DAYS[1])])
    run = refusal(ws.run, "sale_daycount", start=DAYS[0], end=DAYS[1])
    assert ws.outcomes(run) == {DAYS[0]: "changed", DAYS[1]: "blocked"}


def test_a_failed_check_keeps_no_sensitive_value(ws):
    ws.write("checks/access_record.toml", '[block]\nnot_null = "name"')
    run = refusal(ws.load_rows, "access_record", [{"cellphoneno": "13800000000"}])
    assert ws.findings(run)["not_null:name"].sample[0]["cellphoneno"] == MASK


def test_checks_of_single_rows_share_one_scan(ws):
    def queries(names):
        ws.write("checks/dwb_shop_detail.toml", f"[block]\nnot_null = {names}")
        sent = []
        table_range = ws.table_range(SHOPS)
        object.__setattr__(table_range, "fetch", lambda query: sent.append(query) or ws.fetch(query))
        assert sum(each.blocks for each in audit(table_range)) == len(names)
        return len(sent)

    rewrite(ws, SHOPS, [{}])
    assert queries(["id"]) == queries(ws.project().table(SHOPS).names) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('not_null = ["order_idd"]', "Did you mean order_id?"),
        ('notnull = ["order_id"]', "unknown setting `notnull`"),
        ("range.total_price = {}", "needs min, max or both"),
        ('range.total_price = { min = "ten" }', "cannot be compared with 'ten'"),
        ("range.order_id = { min = 9 }", "order_id is text"),
        ("accepted.order_from = []", "at least one"),
        ('references.store_id = "shops"', '"TABLE.COLUMN"'),
        ('references.store_id = "dwb_shop_detail.idd"', "no column 'idd'"),
    ],
)
def test_an_error_names_the_wrong_line(ws, text, cause):
    ws.write(FILE, f"[block]\n{text}")
    with pytest.raises(InputError, match=f"{FILE}, line 2: ") as caught:
        audit(ws.table_range(ORDERS))
    assert cause in str(caught.value)


def test_validate_finds_a_mistake_in_a_file_or_its_name(ws):
    ws.write("checks/dwb_order_detial.toml", "")
    ws.write(FILE, '\n[warn]\nunique = "nothing"')
    assert [(issue["file"], issue["line"]) for issue in ws.validate()] == [
        (FILE, 3),
        ("checks/dwb_order_detial.toml", 1),
    ]


def test_a_check_that_cannot_run_fails(ws):
    ws.write("checks/dwb_shop_detail/broken.sql", "-- block: Never.\nselect nothing from new_rows")
    [result] = audit(ws.table_range(SHOPS))
    assert result.blocks and "checks/dwb_shop_detail/broken.sql could not be run" in result.message
