"""The verbs that run people's SQL."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from sqlkit.project.config_files import read_text, unknown_name
from sqlkit.workspace.base import Base

if TYPE_CHECKING:
    from sqlkit.interpreter import Result, Session


class Scripting(Base):
    def query(self, name: str, parameters: Mapping[str, object] | None = None, /, **more: object) -> pa.Table:
        """The rows of a saved query, which only reads."""
        project, values = self.project(), {**(parameters or {}), **more}
        if not (path := project.query_paths().get(name.lower())):
            raise unknown_name("saved query", name, project.query_paths())
        from sqlkit.interpreter import read_script

        script = read_script(read_text(path, project.origin(path)), project.origin(path))
        return _last_rows(self.session(mapped=True, any_function=True).run(script, values))

    def sql(
        self,
        text: str,
        parameters: Mapping[str, object] | None = None,
        /,
        *,
        write: bool = False,
        allow_shrink: bool = False,
        **more: object,
    ) -> pa.Table:
        """Run a HiveQL script over the tables as they are stored, and give the rows of its last query."""
        from sqlkit.interpreter import read_script

        session = self.session(write=write, allow_shrink=allow_shrink, any_function=True)
        return _last_rows(session.run(read_script(text), {**(parameters or {}), **more}))

    def session(
        self,
        write: bool = False,
        allow_shrink: bool = False,
        mapped: bool = False,
        any_file: bool = False,
        any_function: bool = False,
    ) -> Session:
        """For the CLI and the pages; it is not part of the public API."""
        from sqlkit.interpreter.context import SessionOptions
        from sqlkit.interpreter.session import Session

        return Session(
            self.project,
            SessionOptions(lambda: self.ledger, write, allow_shrink, any_file, mapped, any_function),
        )


def _last_rows(results: Iterable[Result]) -> pa.Table:
    last = pa.table({})
    for result in results:
        last = last if result.rows is None else result.rows
    return last
