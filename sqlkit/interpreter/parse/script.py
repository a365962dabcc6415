"""A script: a header of comments as in a saved query, then statements."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter.parse.grammar import read_statements
from sqlkit.interpreter.parse.statements import Select, Statement, Use
from sqlkit.interpreter.parse.token_reader import TokenReader
from sqlkit.interpreter.source_span import QUOTED, ScriptError, SourceStatement
from sqlkit.interpreter.splitting import pieces, uncommented
from sqlkit.sql.files.dialects import HIVE
from sqlkit.sql.files.parameters import Parameter
from sqlkit.sql.files.sql_file import SqlFile, parse_sql_file, read_header
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS, PARAMETER
from sqlkit.sql.rewriting.render import qualify
from sqlkit.sql.tables import DEFAULT_DATABASE

# A value's shape, and what stands before its parameter: in quotes, a list, or a column's name.
_LIKE_SQL = (
    (r"'.*'", ""),
    (r".*,.*", r"\bin\s*\("),
    (r"[A-Za-z_].*", r"\b(by|(sum|avg|min|max|count)\s*\()"),
)


@dataclass(frozen=True)
class Script:
    text: str
    origin: str
    parameter_names: list[str]
    """The names of the parameters, in order."""
    description: str
    parameters: Mapping[str, Parameter]
    """Those that have a declared type."""
    dialect: str = HIVE

    def statements(self, given: Mapping[str, object]) -> list[tuple[SourceStatement, Statement]]:
        """Each statement, with its values bound and its tables named in full."""
        if self.dialect != HIVE:
            return [self._native_select(given)]
        cut = list(pieces(self.text, self.origin))
        if not cut:
            raise InputError(f"{self.origin} has no statement.")
        defaults = {p.name: p.read(p.default) for p in self.parameters.values() if p.default is not None}
        taking = exp.Select(
            expressions=[exp.Parameter(this=exp.Var(this=name)) for name in self.parameter_names]
        )
        values = {**defaults, **SqlFile(self.origin, "", self.parameters, taking).read_values(given)}
        database, found = DEFAULT_DATABASE, []
        for piece in cut:
            with piece.placing():
                for statement in read_statements(TokenReader(piece, values, database)):
                    found.append((piece, statement))
                    database = statement.database if isinstance(statement, Use) else database
        return found

    def _native_select(self, given: Mapping[str, object]) -> tuple[SourceStatement, Statement]:
        file = parse_sql_file(self.text, self.origin)
        qualify(query := file.bind(file.read_values(given)))
        return SourceStatement(self.origin, self.text), Select(query)

    def doubts(self, piece: SourceStatement, given: Mapping[str, object]) -> Iterator[str]:
        """Where a value looks like SQL, which Hive would paste in, and sqlkit never does."""
        bare = re.sub(QUOTED, "''", uncommented(piece.text))
        for name, value in given.items():
            if isinstance(value, str) and name.lower() not in self.parameters:
                used = rf"\s*\$\{{(\w+:)?{re.escape(name)}\}}"
                if any(re.fullmatch(v, value) and re.search(at + used, bare, re.I) for v, at in _LIKE_SQL):
                    yield f"${{{name}}} is one value, never SQL. Its quotes, commas and names are just text."


def read_script(text: str, origin: str = "The SQL") -> Script:
    """Faults in the statements wait until they are asked for, so that a form can be shown meanwhile."""
    if len(text) > MAX_SQL_CHARACTERS:
        raise InputError(f"{origin}: the SQL is longer than {MAX_SQL_CHARACTERS:,} characters.")
    text = text.removeprefix("\ufeff")
    names: dict[str, None] = {}
    with suppress(ScriptError):
        for piece in pieces(text, origin, careful=False):
            names |= dict.fromkeys(name.lower() for name in PARAMETER.findall(uncommented(piece.text)))
    header = read_header(text, origin)
    return Script(text, origin, list(names), header.description, header.parameters, header.dialect or HIVE)
