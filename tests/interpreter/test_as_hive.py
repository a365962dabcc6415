"""The embedded engine answers each statement as Hive did. tests/engines checks that record against Hive."""

import pytest

from tests.interpreter import compared


@pytest.mark.large
def test_statements_give_hives_answer_or_its_refusal(ws):
    session = []

    def send(sql):
        rows = ws.sql(";".join([*session, sql]), write=True)
        if sql.startswith("use"):
            # An earlier one's database may be dropped.
            session[:] = [each for each in session if not each.startswith("use")]
        if sql.startswith("use") or (sql.startswith("set") and "=" in sql):
            session.append(sql)
        return zip(*(column.to_pylist() for column in rows.columns), strict=True)

    found, hives = compared.answers(ws, send), compared.recorded()
    assert [(ours, theirs[1]) for ours, theirs in zip(found, hives, strict=True) if ours != theirs] == []
