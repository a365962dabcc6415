"""What a case is given: the options, a cache of prepared data, and a scratch folder."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.measuring import apart

_DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Bench:
    scale: float
    repeats: int
    seed: int
    cache: Path
    scratch: Path

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def prepared(self, make: Callable[..., None], *arguments: Any) -> Path:
        """Return the folder that `make` fills, cached until its arguments, its source or DuckDB change."""
        topic = make.__module__.rpartition(".")[2]
        sources = [path.read_bytes() for path in sorted(_DATA.rglob(f"{topic}*")) if path.suffix != ".pyc"]
        digest = hashlib.sha256(repr([sources, arguments, version("duckdb")]).encode()).hexdigest()[:12]
        folder = self.cache / "data" / f"{topic}-{make.__name__}-{digest}"
        if not folder.exists():
            unfinished = self.scratch / folder.name
            unfinished.mkdir()
            apart(make, unfinished, *arguments)
            folder.parent.mkdir(parents=True, exist_ok=True)
            unfinished.rename(folder)
        return folder

    def folder(self, name: str) -> Path:
        """Return an empty folder, whatever an earlier trial left there."""
        shutil.rmtree(folder := self.scratch / name, ignore_errors=True)
        folder.mkdir()
        return folder
