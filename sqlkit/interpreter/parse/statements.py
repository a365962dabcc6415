"""What a statement asks for. Tables are named in full, and values are bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from sqlglot import exp

from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.tables import Table

Kind = Literal["rows", "write", "ddl", "setting"]


@dataclass(frozen=True)
class Term:
    """One part of PARTITION (...). With no value, the rows give it."""

    column: str
    value: str | None = None
    operator: str = "="


Spec = Sequence[Term]


class Statement:
    kind: ClassVar[Kind] = "ddl"

    @property
    def writes(self) -> bool:
        return self.kind in ("write", "ddl")

    @property
    def selection(self) -> exp.Query | None:
        """The SELECT in it."""
        return next((part for part in vars(self).values() if isinstance(part, exp.Query)), None)

    @property
    def target(self) -> str | None:
        """The table or view that it is about."""
        table = vars(self).get("table")
        return table.name if isinstance(table, Table) else table

    @property
    def databases(self) -> set[str]:
        """Those that it names."""
        names = {name for name in (self.target, vars(self).get("database"), vars(self).get("like")) if name}
        names |= table_names(query) if (query := self.selection) else set()
        return {name.split(".")[0] for name in names}


@dataclass(frozen=True)
class Select(Statement):
    kind = "rows"
    query: exp.Query
    explain: bool = False


@dataclass(frozen=True)
class Use(Statement):
    kind = "setting"
    database: str


@dataclass(frozen=True)
class Set(Statement):
    kind = "setting"
    name: str
    value: str | None


@dataclass(frozen=True)
class AddJar(Statement):
    kind = "setting"


@dataclass(frozen=True)
class ShowNames(Statement):
    kind = "rows"
    what: Literal["databases", "tables", "views"]
    database: str
    pattern: str


@dataclass(frozen=True)
class ShowTable(Statement):
    kind = "rows"
    what: Literal["describe", "formatted", "create", "columns", "properties"]
    table: str


@dataclass(frozen=True)
class ShowPartitions(Statement):
    kind = "rows"
    table: str
    spec: Spec


@dataclass(frozen=True)
class CreateDatabase(Statement):
    database: str
    if_absent: bool
    comment: str


@dataclass(frozen=True)
class DropDatabase(Statement):
    database: str
    if_present: bool
    cascade: bool


@dataclass(frozen=True)
class CreateTable(Statement):
    table: Table
    """With LIKE or AS SELECT, it has no columns yet."""
    if_absent: bool
    like: str | None = None
    query: exp.Query | None = None
    has_format: bool = False


@dataclass(frozen=True)
class CreateView(Statement):
    table: str
    query: exp.Query
    columns: Sequence[tuple[str, str]]
    """Names and comments, if they are listed."""
    comment: str
    if_there: Literal["refuse", "keep", "replace", "alter"]


@dataclass(frozen=True)
class Drop(Statement):
    table: str
    view: bool
    if_present: bool


@dataclass(frozen=True)
class SetProperties(Statement):
    table: str
    properties: Mapping[str, str]


@dataclass(frozen=True)
class Insert(Statement):
    kind = "write"
    table: str
    spec: Spec
    columns: Sequence[str]
    rows: exp.Query | exp.Values
    overwrite: bool


@dataclass(frozen=True)
class LoadData(Statement):
    kind = "write"
    table: str
    spec: Spec
    path: str
    local: bool
    overwrite: bool


@dataclass(frozen=True)
class Truncate(Statement):
    kind = "write"
    table: str
    spec: Spec


@dataclass(frozen=True)
class AddPartitions(Statement):
    kind = "write"
    table: str
    partitions: Sequence[tuple[Spec, str | None]]
    """Each with its LOCATION."""
    if_absent: bool


@dataclass(frozen=True)
class DropPartitions(Statement):
    kind = "write"
    table: str
    specs: Sequence[Spec]


@dataclass(frozen=True)
class Repair(Statement):
    kind = "write"
    table: str
