"""Tabs share a cache, and the embedded warehouse with other processes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import pytest
from sqlglot import exp

from sqlkit.engines import duckdb_file, fair_lock
from sqlkit.sql import build
from sqlkit.ui import page_context


def query_of(ws, number):
    return exp.select(build.literal(f"{ws.root} {number}"))


def rows(ws, number):
    return page_context.fetch(query_of(ws, number))


def worked_out(ws, number):
    return page_context.cached((ws.root, number), lambda engine: engine.query(query_of(ws, number)))


@pytest.mark.parametrize("fetch", [rows, worked_out])
def test_the_tab_that_has_the_file_does_not_wait_for_one_that_queues(ws, monkeypatch, fetch):
    turnstile, _ = duckdb_file.duckdb_file_locks(ws.project().warehouse_folder(ws.connection))
    wait_for, queues, has_file, may_go_on = fair_lock.wait_for, Event(), Event(), Event()

    def queue(lock, while_waiting):
        wait_for(lock, lambda: (queues.set(), while_waiting()))

    def first_tab():
        with page_context.begin(ws.snapshot()):
            fetch(ws, 1)
            has_file.set()
            may_go_on.wait()
            return fetch(ws, 2)

    def second_tab():
        with page_context.begin(ws.snapshot()):
            return fetch(ws, 2)

    monkeypatch.setattr(fair_lock, "wait_for", queue)
    with ThreadPoolExecutor() as pool, ExitStack() as command:
        command.callback(may_go_on.set)
        first = pool.submit(first_tab)
        assert has_file.wait(30), first.exception(0)
        # A command line that waits for the file holds this until it gets it.
        command.enter_context(turnstile)
        second = pool.submit(second_tab)
        assert queues.wait(30)
        may_go_on.set()
        found = first.result(30)
    assert found == second.result() and found[0].to_pylist() == [f"{ws.root} 2"]
