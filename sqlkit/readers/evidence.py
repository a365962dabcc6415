"""What the values of a file prove about how to read it, when the file is read in several parts."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

Facts = Mapping[Any, Any]
"""What was found, such as a decimal mark, each with an example."""


class Evidence:
    """The evidence of a file that is read whole, so that each reader has all of it already.

    A rule that lets one row decide how another is read must pass its findings through here.
    """

    def merge(self, subject: Hashable, found: Facts) -> Facts:
        """Add what this part shows of a subject, and return what the whole file shows."""
        return found

    def gather(self, subject: Hashable, find: Callable[[], Facts], is_needed: bool = True) -> Facts:
        """Do the same for facts that are costly to find. The parts look only once one of them needs them."""
        return find() if is_needed else {}

    def earliest(self, subject: Hashable, found: Facts) -> Facts:
        """Do the same as `merge`, for facts that concern only the rows after them."""
        return found


class SharedEvidence(Evidence):
    """Facts that grow from part to part. If one comes too late for an earlier part, `is_stale` is set."""

    def __init__(self) -> None:
        self._facts: dict[Hashable, dict[Any, Any]] = {}
        self._used_earlier: set[Hashable] = set()
        self._used: set[Hashable] = set()
        self._is_first_part = True
        self.is_stale = False

    def begin_part(self, is_first: bool) -> None:
        self._is_first_part = is_first
        self._used_earlier, self._used = set() if is_first else self._used_earlier | self._used, set()
        self.is_stale &= not is_first

    def merge(self, subject: Hashable, found: Facts) -> Facts:
        self.is_stale |= subject in self._used_earlier and not found.keys() <= self._facts[subject].keys()
        self._used.add(subject)
        return self.earliest(subject, found)

    def gather(self, subject: Hashable, find: Callable[[], Facts], is_needed: bool = True) -> Facts:
        if subject not in self._facts:
            if not is_needed:
                return {}
            self.is_stale |= not self._is_first_part
        return self.merge(subject, find())

    def earliest(self, subject: Hashable, found: Facts) -> Facts:
        known = self._facts.setdefault(subject, {})
        for fact, example in found.items():
            known.setdefault(fact, example)
        return known


def flags(**conditions: object) -> Facts:
    """Return the names of the conditions that hold, as facts."""
    return {name: True for name, holds in conditions.items() if holds}
