"""A script: a header of comments, as in a saved query, followed by statements."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.files.dialects import HIVE
from sqlkit.sql.files.parameters import Parameter
from sqlkit.sql.files.sql_file import SqlFile, parse_sql_file, read_header
from sqlkit.sql.parsing.parse import PARAMETER, require_allowed_length
from sqlkit.sql.parsing.script_reader import (
    QUOTED,
    SourceStatement,
    read_statements,
    strip_comments,
)
from sqlkit.sql.rewriting.render import qualify
from sqlkit.sql.scripts.grammar import parse_statement
from sqlkit.sql.scripts.statements import Select, Statement, Use
from sqlkit.sql.scripts.token_reader import TokenReader
from sqlkit.sql.tables import DEFAULT_DATABASE

# Values that look like SQL: a quoted string, a list after IN, and a column name after BY or in an aggregate.
# Each pair is a pattern for the value, and a pattern for the SQL just before its parameter.
_SQL_LIKE_VALUES = (
    (r"'.*'", ""),
    (r".*,.*", r"\bin\s*\("),
    (r"[A-Za-z_].*", r"\b(by|(sum|avg|min|max|count)\s*\()"),
)


@dataclass(frozen=True)
class Script:
    """A user's script, before its parameters have values.

    `read_script` creates it, the Workbench builds a form from its parameters, and `Session.run` runs it.
    """

    text: str
    file: str
    parameter_names: list[str]
    """All parameters, in the order of their first use."""
    description: str
    parameters: Mapping[str, Parameter]
    """The parameters that have a declared type."""
    dialect: str = HIVE

    def parse(self, values: Mapping[str, object]) -> list[tuple[SourceStatement, Statement]]:
        """Return each statement, with `values` bound and with a database in every table name."""
        if self.dialect != HIVE:
            return [self._parse_native_select(values)]
        sources = self.statements()
        if not sources:
            raise InputError(f"{self.file} has no statement.")
        values = self._typed_values(values)
        database, statements = DEFAULT_DATABASE, []
        for source in sources:
            with source.locate_errors():
                for statement in parse_statement(TokenReader(source, values, database)):
                    statements.append((source, statement))
                    database = statement.database if isinstance(statement, Use) else database
        return statements

    def statements(self) -> list[SourceStatement]:
        return list(read_statements(self.text, self.file))

    def value_warnings(self, source: SourceStatement, values: Mapping[str, object]) -> Iterator[str]:
        """Warn about each value that looks like SQL. Hive would paste it in, but sqlkit never does."""
        code = re.sub(QUOTED, "''", strip_comments(source.text))
        for name, value in values.items():
            if isinstance(value, str) and name.lower() not in self.parameters:
                parameter = rf"\s*\$\{{(\w+:)?{re.escape(name)}\}}"
                if any(
                    re.fullmatch(shape, value) and re.search(before + parameter, code, re.IGNORECASE)
                    for shape, before in _SQL_LIKE_VALUES
                ):
                    yield f"${{{name}}} is one value, never SQL. Its quotes, commas and names are just text."

    def _typed_values(self, values: Mapping[str, object]) -> dict[str, object]:
        """Check the values as those of a saved query with the same parameters, and add the defaults."""
        defaults = {p.name: p.read(p.default) for p in self.parameters.values() if p.default is not None}
        parameters = [exp.Parameter(this=exp.Var(this=name)) for name in self.parameter_names]
        query = SqlFile(self.file, "", self.parameters, exp.Select(expressions=parameters))
        return {**defaults, **query.read_values(values)}

    def _parse_native_select(self, values: Mapping[str, object]) -> tuple[SourceStatement, Statement]:
        file = parse_sql_file(self.text, self.file)
        qualify(query := file.bind(file.read_values(values)))
        return SourceStatement(self.file, self.text), Select(query)


def read_script(text: str, file: str = "The SQL") -> Script:
    """Read a script's header and find its parameters.

    Errors in the statements are raised later, by `Script.parse`, so that a form can be shown meanwhile.
    """
    require_allowed_length(text, file)
    text = text.removeprefix("\ufeff")
    names: dict[str, None] = {}
    with suppress(InputError):
        for source in read_statements(text, file, checks="none"):
            names |= dict.fromkeys(name.lower() for name in PARAMETER.findall(strip_comments(source.text)))
    header = read_header(text, file)
    return Script(text, file, list(names), header.description, header.parameters, header.dialect or HIVE)
