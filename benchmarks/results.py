"""A case's figures against its goal, and the table of them all."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.measuring import Cost

_HEADINGS = ("Work", "Beside", "Ours", "Theirs", "Ratio", "By processor time", "Peak memory", "Goal", "Met")


@dataclass(frozen=True)
class Ratio:
    work: str
    beside: str
    ours: Cost
    theirs: Cost
    faster: float | None = None
    """The goal, as how many times faster ours must be."""
    at_most: float | None = None
    """Or else, how many times their time ours may take."""
    memory_share: float | None = None
    """The most of their peak memory that ours may take."""
    most_megabytes: float | None = None

    @property
    def met(self) -> bool:
        ours, theirs = self.ours, self.theirs
        allowed = (theirs.megabytes or 0) * self.memory_share if self.memory_share else self.most_megabytes
        in_time = ours.seconds <= theirs.seconds * (self.at_most or 1 / (self.faster or 1))
        return in_time and (allowed is None or (ours.megabytes or 0) <= allowed)

    def cells(self) -> list[str]:
        ours, theirs = self.ours, self.theirs
        goal = f"{self.faster:g}x faster" if self.faster else f"at most {self.at_most:g}x"
        goal += f", {self.memory_share:g}x the memory" if self.memory_share else ""
        goal += f", under {self.most_megabytes:,.0f} MB" if self.most_megabytes else ""
        return [
            self.work,
            self.beside,
            f"{ours.seconds:.2f} s",
            f"{theirs.seconds:.2f} s",
            self._ratio(ours.seconds, theirs.seconds),
            self._ratio(ours.processor, theirs.processor),
            f"{ours.megabytes:,.0f} / {theirs.megabytes:,.0f} MB" if ours.megabytes else "",
            goal,
            "yes" if self.met else "NO",
        ]

    def _ratio(self, ours: float | None, theirs: float | None) -> str:
        if not (ours and theirs):
            return ""
        return f"{theirs / ours:.1f}x faster" if self.faster else f"{ours / theirs:.2f}x the time"


@dataclass(frozen=True)
class Bound:
    """A figure that is not a ratio of two times."""

    work: str
    found: str
    goal: str
    met: bool

    def cells(self) -> list[str]:
        return [self.work, "", self.found, "", "", "", "", self.goal, "yes" if self.met else "NO"]


Result = Ratio | Bound


def line(result: Result) -> str:
    work, *rest = zip(_HEADINGS, result.cells(), strict=True)
    return f"{work[1]}\n    " + "; ".join(f"{heading.lower()}: {cell}" for heading, cell in rest if cell)


def markdown(results: Sequence[Result]) -> str:
    rows = [_HEADINGS, ["---"] * len(_HEADINGS), *(result.cells() for result in results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def machine() -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t: ")
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores ({processor or platform.machine()}), {gigabytes:.0f} GB, "
        f"Python {platform.python_version()}, DuckDB {version('duckdb')}"
    )
