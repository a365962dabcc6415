from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from sqlkit.engines.fair_lock import FairLock
from sqlkit.errors import CancelledError
from sqlkit.project.locks import file_lock


def test_waiting_threads_share_one_acquisition_and_a_later_thread_needs_the_next(tmp_path, monkeypatch):
    ours, theirs = file_lock(tmp_path, "turnstile"), file_lock(tmp_path, "turnstile")
    fair_lock, acquisitions, passed, acquire = FairLock(ours), [], [], ours.acquire
    monkeypatch.setattr(ours, "acquire", lambda **options: acquisitions.append(acquire(**options)))

    def join(name, waits, inside=lambda: None):
        with fair_lock.acquire(waits.set):
            passed.append((name, len(acquisitions)))
            inside()

    def arrive(name, *more):
        joined = pool.submit(join, name, waits := Event(), *more)
        assert waits.wait(30)
        return joined

    def give_up():
        raise CancelledError("Cancelled.")

    with ThreadPoolExecutor(4) as pool:
        with theirs:
            joins = [arrive("a"), arrive("b", lambda: arrive("late")), arrive("c")]
            with pytest.raises(CancelledError), fair_lock.acquire(give_up):
                pass
        for each in joins:
            each.result()
    assert passed == [("a", 1), ("b", 1), ("c", 1), ("late", 2)]
    assert not ours.is_locked
