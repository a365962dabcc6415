"""A script: a header of comments as in a saved query, then statements."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.scripts.grammar import read_statements
from sqlkit.scripts.places import Piece, ScriptError
from sqlkit.scripts.splitting import pieces, uncommented
from sqlkit.scripts.statements import Statement, Use
from sqlkit.scripts.words import Words
from sqlkit.sql.files import SqlFile, parse_sql_file
from sqlkit.sql.params import Parameter
from sqlkit.sql.parse import MAX_SQL_CHARACTERS, PARAMETER
from sqlkit.sql.tables import DEFAULT_DATABASE

_HEADER = re.compile(r"(?:\s++|--[^\n]*+)*+")


@dataclass(frozen=True)
class Script:
    text: str
    origin: str
    uses: list[str]
    """The names of the parameters, in order."""
    description: str
    parameters: Mapping[str, Parameter]
    """Those that have a declared type."""

    def statements(self, given: Mapping[str, object]) -> list[tuple[Piece, Statement]]:
        """Each statement, with its values bound and its tables named in full."""
        cut = list(pieces(self.text, self.origin))
        if not cut:
            raise InputError(f"{self.origin} has no statement.")
        defaults = {p.name: p.read(p.default) for p in self.parameters.values() if p.default is not None}
        taking = exp.Select(expressions=[exp.Parameter(this=exp.Var(this=name)) for name in self.uses])
        values = {**defaults, **SqlFile(self.origin, "", self.parameters, taking).read_values(given)}
        database, found = DEFAULT_DATABASE, []
        for piece in cut:
            with piece.placing():
                for statement in read_statements(Words(piece, values, database)):
                    found.append((piece, statement))
                    database = statement.database if isinstance(statement, Use) else database
        return found


def read_script(text: str, origin: str = "The SQL") -> Script:
    """Faults in the statements wait until they are asked for, so that a form can be shown meanwhile."""
    if len(text) > MAX_SQL_CHARACTERS:
        raise InputError(f"{origin}: the SQL is longer than {MAX_SQL_CHARACTERS:,} characters.")
    text = text.removeprefix("\ufeff")
    names: dict[str, None] = {}
    with suppress(ScriptError):
        for piece in pieces(text, origin, careful=False):
            names |= dict.fromkeys(name.lower() for name in PARAMETER.findall(uncommented(piece.text)))
    comments = _HEADER.match(text)
    header = parse_sql_file(f"{comments[0] if comments else ''}\nSELECT 1", origin)
    return Script(text, origin, list(names), header.description, header.parameters)
