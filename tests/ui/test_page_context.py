"""Tabs share one cache, and they share the embedded warehouse with other processes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import pytest
import streamlit as st
from sqlglot import exp

from sqlkit.engines import duckdb_file, fair_lock
from sqlkit.engines.cluster.stored_table import StoredTable
from sqlkit.errors import RefusedError
from sqlkit.masking import MASK
from sqlkit.project.access import User
from sqlkit.sql import build
from sqlkit.ui import page_context
from sqlkit.ui.queries import TableMetadata


@pytest.fixture(autouse=True)
def empty_cache():
    """The cache is for a server with one workspace, and each test has another."""
    st.cache_resource.clear()


def query_of(ws, number):
    return exp.select(build.literal(f"{ws.root} {number}"))


def rows(ws, number):
    return page_context.fetch(query_of(ws, number))


def cached(ws, number):
    return page_context.cached((ws.root, number), lambda engine: engine.query(query_of(ws, number)))


@pytest.mark.parametrize("fetch", [rows, cached])
def test_the_tab_that_has_the_file_does_not_wait_for_one_that_queues(ws, monkeypatch, fetch):
    turnstile, _ = duckdb_file.duckdb_file_locks(ws.project().warehouse_folder(ws.connection))
    wait_for, queues, has_file, may_continue = fair_lock.wait_for, Event(), Event(), Event()

    def queue(lock, while_waiting):
        wait_for(lock, lambda: (queues.set(), while_waiting()))

    def first_tab():
        with page_context.begin(ws.snapshot()):
            fetch(ws, 1)
            has_file.set()
            may_continue.wait()
            return fetch(ws, 2)

    def second_tab():
        with page_context.begin(ws.snapshot()):
            return fetch(ws, 2)

    monkeypatch.setattr(fair_lock, "wait_for", queue)
    with ThreadPoolExecutor() as pool, ExitStack() as command:
        command.callback(may_continue.set)
        first = pool.submit(first_tab)
        assert has_file.wait(30), first.exception(0)
        # A command that waits for the file holds this lock until it gets the file.
        command.enter_context(turnstile)
        second = pool.submit(second_tab)
        assert queues.wait(30)
        may_continue.set()
        result = first.result(30)
    assert result == second.result() and result[0].to_pylist() == [f"{ws.root} 2"]


def test_a_viewer_does_not_get_the_rows_that_were_cached_for_an_operator(ws):
    ws.write(
        "tables/people.sql",
        "create table people (phone string) tblproperties ('sqlkit.sensitive.columns' = 'phone')",
    )
    ws.load_text("people", "phone\n13800000001\n")

    def phones(user):
        with page_context.begin(ws.for_user(user).snapshot()):
            return page_context.fetch(exp.select("phone").from_("people"))["phone"].to_pylist()

    viewer = User(None, read_only=True)
    assert [phones(user) for user in (None, viewer, None)] == [["13800000001"], [MASK], ["13800000001"]]


def test_a_snapshot_checks_the_role_again_for_a_write(ws):
    ws.write("sqlkit.toml", '[sharing]\nsign_in = "oidc"\noperators = ["ann"]\nviewers = ["*"]')
    snapshot = ws.for_user(User("ann")).snapshot()
    ws.edit("sqlkit.toml", "ann", "bob")
    with pytest.raises(RefusedError, match="is a viewer"):
        snapshot.run("sale_daycount", "2021-01-01")


@pytest.mark.parametrize("is_view", [True, False])
def test_on_a_cluster_a_write_to_another_table_expires_only_the_rows_of_a_view(ws, monkeypatch, is_view):
    ws.write("sqlkit.toml", "[connections.local]\nengine = 'hive'\nhost = '127.0.0.1'")
    metadata = TableMetadata(StoredTable("default.shown", (), view=is_view), [])
    monkeypatch.setattr(page_context, "require_table_metadata", lambda name: metadata)
    with page_context.begin(ws.snapshot()) as context:
        before = page_context._table_version("default.shown")
        context.table_writes["default.other"] = 1000
        assert (page_context._table_version("default.shown") != before) == is_view
