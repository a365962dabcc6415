"""Read a `.sql` file: a header of comments, then one SELECT."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from sqlglot import exp

from sqlkit.errors import InputError, located
from sqlkit.sql import build
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.files.dialects import HIVE, parse_native_query, read_dialect
from sqlkit.sql.files.parameters import (
    Parameter,
    ParameterValue,
    bind,
    infer_value,
    parameter_names,
    parse_declaration,
)
from sqlkit.sql.parsing.parse import PARAMETER, parse_query, tokenize
from sqlkit.sql.parsing.user_sql import parse_user_query

_DIALECT = re.compile(r"dialect\s*[:=]\s*[\"']?(\w*)[\"']?", re.IGNORECASE)


@dataclass(frozen=True)
class SqlFile:
    """A parsed `.sql` file, with the description and the parameters that its header declares.

    Tasks, checks and pages keep their SQL in such files, and call `bind` to get a query that can run.
    """

    origin: str
    description: str
    parameters: Mapping[str, Parameter]
    query: exp.Query
    text: str = ""
    dialect: str = HIVE

    # These are cached because a page reads every task each time that it is drawn.
    @cached_property
    def uses(self) -> list[str]:
        """The names of the parameters that the query uses."""
        return parameter_names(self.query)

    @cached_property
    def tables(self) -> frozenset[str]:
        return frozenset(table_names(self.query))

    @cached_property
    def nondeterminism(self) -> list[tuple[int | None, str]]:
        return list(find_nondeterminism(self.query, self.text, self.dialect))

    @cached_property
    def native_text(self) -> str:
        """The SQL of a file in an engine's own dialect, without its comments and layout."""
        return " ".join(self.text[token.start : token.end + 1] for token in tokenize(self.text, self.dialect))

    def require_deterministic(self) -> None:
        for line, cause in self.nondeterminism:
            raise InputError(cause, file=self.origin, line=line)

    def line_of_parameter(self, name: str) -> int | None:
        """Return the first line that uses the parameter outside a comment."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if name in map(str.lower, PARAMETER.findall(line.partition("--")[0])):
                return number
        return None

    def read_values(self, raw_values: Mapping[str, object]) -> dict[str, ParameterValue]:
        """Validate a user's values against the declarations, and convert them to the declared types."""
        known = self.uses
        values = {}
        for typed_name, value in raw_values.items():
            name = typed_name.lower()
            if name not in known:
                takes = f"it takes {', '.join(known)}" if known else "it takes none"
                raise InputError(f"{self.origin} has no parameter '{typed_name}'; {takes}.")
            if value is not None:
                declared = self.parameters.get(name)
                values[name] = declared.read(value) if declared else infer_value(name, value)
        return values

    def bind(
        self, values: Mapping[str, object], tables: Mapping[str, build.Source] | None = None
    ) -> exp.Query:
        """Return a copy of the query with these values, or the defaults, and with `tables` replaced."""
        defaults = {p.name: p.read(p.default) for p in self.parameters.values() if p.default is not None}
        with located(self.origin):
            return bind(self.query, {**defaults, **values}, tables)


@dataclass(frozen=True)
class Header:
    description: str
    parameters: Mapping[str, Parameter]
    dialect: str | None


@lru_cache(maxsize=2048)
def parse_sql_file(text: str, origin: str, dialect: str = HIVE) -> SqlFile:
    """Parse a user's file. It is in `dialect`, unless its header names another."""
    header = read_header(text, origin)
    dialect = header.dialect or dialect
    query = parse_user_query(text, origin) if dialect == HIVE else parse_native_query(text, origin, dialect)
    return SqlFile(origin, header.description, header.parameters, query, text, dialect)


def read_header(text: str, origin: str) -> Header:
    description, parameters, dialect = [], {}, None
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("--"):
            break
        comment = line.strip().removeprefix("--").strip()
        with located(origin, number):
            if match := _DIALECT.fullmatch(comment):
                dialect = read_dialect(match[1])
            elif comment.lower().startswith("param "):
                parameter = parse_declaration(comment[len("param ") :])
                parameters[parameter.name] = parameter
            else:
                description.append(comment)
    return Header(" ".join(filter(None, description)), parameters, dialect)


@cache
def packaged_query(module_file: str, name: str) -> SqlFile:
    """Load one of sqlkit's own queries from the `sql` folder beside a module."""
    path = Path(module_file).parent / "sql" / f"{name}.sql"
    text = path.read_text(encoding="utf-8")
    header = read_header(text, path.name)
    return SqlFile(path.name, header.description, header.parameters, parse_query(text, path.name), text)


def named_statements(path: Path) -> dict[str, str]:
    """Load a file of statements in an engine's own SQL, each under a `-- name:` line."""
    _, *parts = re.split(r"^-- name: (\w+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {name: text.strip() for name, text in zip(parts[::2], parts[1::2], strict=True)}
