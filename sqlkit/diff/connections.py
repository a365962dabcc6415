"""The engines that one diff uses, which are cancelled together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import CancelledError
from sqlkit.project import Project


class Warehouse(Protocol):
    """A workspace, on one connection."""

    connection: str

    def project(self) -> Project: ...

    def engine(self, writing: bool = False) -> Engine: ...

    def read(self, query: exp.Query, engine: Engine | None = None) -> pa.Table: ...


class Connections:
    def __init__(self) -> None:
        self.cancelled = False
        self._open: list[Engine] = []

    @contextmanager
    def session(self) -> Iterator[None]:
        """Holds nothing: the embedded warehouse stays free for others while a cluster is read."""
        yield

    @contextmanager
    def using(self, engine: Engine) -> Iterator[Engine]:
        self._open.append(engine)
        try:
            if self.cancelled:
                raise CancelledError("Cancelled.")
            with engine.session():
                yield engine
        finally:
            self._open.remove(engine)

    def cancel(self) -> None:
        self.cancelled = True
        for engine in list(self._open):
            engine.cancel()
