"""Checks, schedules and connections that a form sets in their files."""

import tomllib

import pytest

from sqlkit.authoring.settings import declare_check, remove_check, set_connection, set_schedule
from sqlkit.checks.check import CheckResult
from sqlkit.errors import InputError, RefusedError
from sqlkit.project.access import User
from sqlkit.project.config_files import read_secret
from sqlkit.qa.profile import profile
from sqlkit.qa.suggestions import check_for, suggest_checks
from tests.support import ORDERS, line, refusal

CHECKS = f"checks/{ORDERS}.toml"


def test_checks_are_added_replaced_and_removed_around_the_users_lines(ws):
    path = ws.write(
        CHECKS, '# Ours.\n[block]\nnot_null = "order_id"  # always\nrange.plat_fee = { min = 0 }\n'
    )
    project, table = ws.project(), ws.project().table(ORDERS)
    declare_check(project, table, "not_null", ["store_id"])
    declare_check(project, table, "range", ["total_price"], {"min": 1})
    declare_check(project, table, "range", ["plat_fee"], {"max": 5}, "warn")
    declare_check(project, table, "unique", ["dt", "order_id"])
    remove_check(project, table, "not_null:order_id")
    assert tomllib.loads(text := path.read_text()) == {
        "block": {
            "not_null": ["store_id"],
            "range": {"total_price": {"min": 1}},
            "unique": [["dt", "order_id"]],
        },
        "warn": {"range": {"plat_fee": {"max": 5}}},
    }
    assert text.startswith("# Ours.") and "# always" in text
    assert "below 1" in refusal(ws.load_rows, ORDERS, [line("o1", 0, "2021-03-01")]).message
    with pytest.raises(InputError, match="cannot be compared"):
        declare_check(project, table, "range", ["total_price"], {"min": "ten"})
    assert path.read_text() == text


def test_a_profile_suggests_checks_that_hold_and_a_finding_one_that_it_breaks(ws):
    ws.load_rows(ORDERS, [line(f"o{n}", n, "2021-03-01") for n in range(4)])
    orders = ws.table_range(ORDERS)
    suggested = [check for column in profile(orders).columns for check in suggest_checks(orders, column)]
    assert {check.kind for check in suggested} == {"not_null", "unique", "range", "accepted"}
    chosen = [check for check in suggested if check.columns[-1] in ("order_id", "total_price", "order_from")]
    ws.load_rows(ORDERS, [line("o9", 1, "2021-03-02", order_from="fax")])
    finding = CheckResult("new_value", "warn", "", 1, ["2021-03-02"], columns=("order_from",))
    assert (from_finding := check_for(orders, finding)) in chosen and from_finding.value == ["ios"]
    for check in chosen:
        declare_check(ws.project(), orders.table, check.kind, check.columns, check.value)
    assert [each["check"] for each in ws.check(ORDERS) if ":" in each["check"] and each["count"]] == [
        "accepted:order_from"
    ]


def test_a_schedule_keeps_the_rest_of_its_file_and_makes_no_partition_stale(ws):
    name, path = "employee_zipper", ws.root / "tasks/employee_zipper/task.toml"
    before, recipe = path.read_text(), ws.task(name).recipe
    set_schedule(ws.project(), name, {"cron": "5 3 * * *"})
    assert path.read_text() == before.replace("0 2 * * *", "5 3 * * *") and ws.task(name).recipe == recipe
    with pytest.raises(InputError, match="cron"):
        set_schedule(ws.project(), name, {"cron": "soon"})
    set_schedule(ws.project(), name, None)
    assert ws.task(name).spec.schedule is None and "# full_extract" in path.read_text()
    assert len(ws.editor(name).versions()) == 3


def test_a_password_goes_only_to_a_private_file(ws):
    before, settings = (ws.root / "sqlkit.toml").read_text(), {"engine": "hive", "host": "h", "auth": "ldap"}
    for name, wrong in [("a.b", {}), ("local", {}), ("p", {"host": "a b"}), ("p", {"password": "x"})]:
        with pytest.raises(InputError):
            set_connection(ws.project(), name, settings | wrong, 'p"w')
    assert not (ws.root / ".streamlit/secrets.toml").exists()
    set_connection(ws.project(), "prod", settings, 'p"w')
    set_connection(ws.project(), "prod", {"port": 10_001})
    connection, text = ws.project().connection("prod"), (ws.root / "sqlkit.toml").read_text()
    assert (
        read_secret(connection.password_secret, ws.root) == 'p"w' and connection.read_only and connection.port
    )
    assert set(before.splitlines()) <= set(text.splitlines()) and 'p\\"w' not in text
    assert (ws.root / ".streamlit/secrets.toml").stat().st_mode & 0o777 == 0o600


def test_only_an_operator_sets_anything_and_nobody_a_shared_apps_connections(ws):
    ws.write("sqlkit.toml", '[sharing]\nsign_in = "oidc"\noperators = ["ann"]\nviewers = ["vi"]')
    ann, viewer = (ws.for_user(User(name)).project() for name in ("ann", "vi"))
    with pytest.raises(RefusedError, match="is shared"):
        set_connection(ann, "prod", {"engine": "hive", "host": "h"})
    with pytest.raises(RefusedError, match="viewer"):
        set_schedule(viewer, "employee_zipper", None)
    with pytest.raises(RefusedError, match="viewer"):
        declare_check(viewer, viewer.table(ORDERS), "not_null", ["order_id"])
