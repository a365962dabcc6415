"""The verbs that run people's SQL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.files import SqlFile, parse_sql_file
from sqlkit.workspace.base import Base

if TYPE_CHECKING:
    pass


class Scripting(Base):
    def query(self, name: str, parameters: Mapping[str, object] | None = None, /, **more: object) -> pa.Table:
        """The rows of a saved query."""
        return self.ask(_bound(self.project().query(name), {**(parameters or {}), **more}))

    def sql(self, text: str, parameters: Mapping[str, object] | None = None, /, **more: object) -> pa.Table:
        """The rows of one HiveQL SELECT, over the tables as they are stored."""
        return self.read(_bound(parse_sql_file(text, "The SQL"), {**(parameters or {}), **more}))


def _bound(file: SqlFile, given: Mapping[str, object]) -> exp.Query:
    return file.bind(file.read_values(given))
