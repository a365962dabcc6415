from contextlib import nullcontext
from threading import Event

import pytest

from sqlkit.errors import CancelledError, EngineError
from sqlkit.ui.jobs import Job, QueryCache


class SlowEngine:
    """An engine whose query runs until the test lets it end, or until it is cancelled."""

    def __init__(self):
        self.may_end, self.cancelled = Event(), False

    def session(self):
        return nullcontext()

    def cancel(self):
        self.cancelled = True
        self.may_end.set()

    def query(self):
        assert self.may_end.wait(30)
        if self.cancelled:
            raise CancelledError("Cancelled.")
        return "rows"


def test_two_requests_share_one_background_query():
    cache, engine = QueryCache(9), SlowEngine()
    first = cache.start("key", lambda: engine, SlowEngine.query, 60)
    assert cache.start("key", SlowEngine, SlowEngine.query, 60) is first and not first.wait()
    engine.may_end.set()
    assert first.result() == "rows" and cache.get("key") is first


def test_a_cancelled_query_is_not_reused():
    cache = QueryCache(9)
    job = cache.start("key", SlowEngine, SlowEngine.query, 60)
    job.cancel()
    assert cache.get("key") is None
    with pytest.raises(CancelledError):
        job.result()


def test_a_job_that_nobody_waits_for_is_cancelled():
    engine = SlowEngine()
    Job(engine.query, engine.cancel).start(abandoned_after=0)
    assert engine.may_end.wait(30) and engine.cancelled


def test_a_failure_is_reported_once_and_then_tried_again():
    def fail():
        raise EngineError("Down.")

    cache = QueryCache(9)
    with pytest.raises(EngineError, match="Down"):
        cache.run("key", fail, 60)
    assert cache.run("key", lambda: 1, 60) == cache.run("key", lambda: 2, 60) == 1


def test_expired_and_least_recently_used_results_are_dropped():
    cache = QueryCache(2)
    assert [cache.run("brief", lambda n=n: n, 0) for n in (1, 2)] == [1, 2]
    for key in "abac":
        cache.run(key, lambda: None, 60)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
