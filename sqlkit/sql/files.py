"""`.sql` files: a header of comments, then one SELECT."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.bind import bind, parameter_names
from sqlkit.sql.params import Parameter, Value, declare, undeclared
from sqlkit.sql.parse import parse_query
from sqlkit.sql.repeatable import unrepeatable
from sqlkit.sql.sources import table_names


@dataclass(frozen=True)
class SqlFile:
    origin: str
    description: str
    parameters: Mapping[str, Parameter]
    query: exp.Query
    text: str = ""

    # Files are parsed once, and a page reads every task each time that it is drawn.
    @cached_property
    def uses(self) -> list[str]:
        return parameter_names(self.query)

    @cached_property
    def tables(self) -> frozenset[str]:
        return frozenset(table_names(self.query))

    @cached_property
    def unrepeatable(self) -> list[tuple[int | None, str]]:
        return list(unrepeatable(self.query, self.text))

    def require_repeatable(self) -> None:
        for line, cause in self.unrepeatable:
            raise InputError(f"{self.origin}{f', line {line}' if line else ''}: {cause}")

    def read_values(self, given: Mapping[str, object]) -> dict[str, Value]:
        """Check what a user gave against the declarations."""
        known = self.uses
        values = {}
        for spelt, value in given.items():
            name = spelt.lower()
            if name not in known:
                takes = f"it takes {', '.join(known)}" if known else "it takes none"
                raise InputError(f"{self.origin} has no parameter '{spelt}'; {takes}.")
            if value is not None:
                declared = self.parameters.get(name)
                values[name] = declared.read(value) if declared else undeclared(name, value)
        return values

    def bind(
        self, values: Mapping[str, object], tables: Mapping[str, build.Source] | None = None
    ) -> exp.Query:
        defaults = {p.name: p.read(p.default) for p in self.parameters.values() if p.default is not None}
        try:
            return bind(self.query, {**defaults, **values}, tables)
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None


@lru_cache(maxsize=256)
def parse_sql_file(text: str, origin: str) -> SqlFile:
    description, parameters = [], {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("--"):
            break
        comment = line.strip().removeprefix("--").strip()
        if not comment.lower().startswith("param "):
            description.append(comment)
            continue
        try:
            parameter = declare(comment[len("param ") :])
        except InputError as error:
            raise InputError(f"{origin}, line {number}: {error}") from None
        parameters[parameter.name] = parameter
    return SqlFile(origin, " ".join(filter(None, description)), parameters, parse_query(text, origin), text)


@cache
def packaged(module_file: str, name: str) -> SqlFile:
    """One of sqlkit's own queries, from the `sql` folder beside a module."""
    path = Path(module_file).parent / "sql" / f"{name}.sql"
    return parse_sql_file(path.read_text(encoding="utf-8"), path.name)


def named_statements(path: Path) -> dict[str, str]:
    """The statements of a file in an engine's own SQL, each under a `-- name:` line."""
    _, *parts = re.split(r"^-- name: (\w+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {name: text.strip() for name, text in zip(parts[::2], parts[1::2], strict=True)}
