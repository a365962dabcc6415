"""Read a file of DDL as people keep it, with USE, variables, and a DROP before each CREATE."""

import re
from collections.abc import Iterator

from sqlglot import exp

from sqlkit.errors import InputError, RefusedError
from sqlkit.sql.create_table import table_from_create
from sqlkit.sql.parsing.parse import parse_script
from sqlkit.sql.parsing.script_reader import VARIABLE, SourceStatement, read_statements
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.grammar import parse_statement
from sqlkit.sql.scripts.hive_settings import require_supported
from sqlkit.sql.scripts.token_reader import TokenReader
from sqlkit.sql.tables import DEFAULT_DATABASE, Table

_CREATE_TABLE = re.compile(r"(?i)create (?:\w+ )*?table\b ?(?:if not exists\b ?)?((?:\$\{.*?\}|[\w.`])*)")
# These say nothing about a definition. A DROP is there so that the file can be run twice.
_SKIPPED = (
    s.Set,
    s.AddJar,
    s.CreateFunction,
    s.Ignored,
    s.Drop,
    s.DropDatabase,
    s.RepairTable,
    s.ShowNames,
    s.ShowFunctions,
    s.ShowTable,
    s.ShowPartitions,
)
Definition = Table | s.CreateDatabase


class TableFile:
    """One file of tables/. Pass each of `statements` to `read`, in order, since a USE applies to the rest."""

    def __init__(self, text: str, origin: str) -> None:
        self.statements = list(read_statements(text.removeprefix("\ufeff"), origin, checks="quotes"))
        self._database = DEFAULT_DATABASE

    def definitions(self) -> Iterator[Definition]:
        return filter(None, map(self.read, self.statements))

    def table_name(self, source: SourceStatement) -> str | None:
        """Return the full name in a CREATE TABLE, even if the rest of the statement has an error."""
        created = _CREATE_TABLE.match(source.code)
        return self._qualify(created[1].replace("`", "")) if created else None

    def read(self, source: SourceStatement) -> Definition | None:
        """Return the table or the database that a statement defines, if any."""
        with source.locate_errors():
            if created := _CREATE_TABLE.match(source.code):
                _require_no_variable(created[1])
                return self._read_table(source)
            # The value of a SET matters only where it is used.
            if (setting := source.setting) and not setting.name.startswith("hive.default.fileformat"):
                return None
            return self._read_other(source)

    def _read_table(self, source: SourceStatement) -> Table:
        [tree] = parse_script(source.text, source.file)
        if not (isinstance(tree, exp.Create) and isinstance(tree.this, exp.Schema)):
            raise _not_a_definition(source, " Or one of its clauses is mistyped, or a ; is missing.")
        # A task may well read such a table on a cluster, where only its columns matter.
        for handler in list(tree.find_all(exp.StorageHandlerProperty)):
            handler.pop()
        name = tree.this.this
        if not name.db and "." not in name.name:
            name.set("db", exp.to_identifier(self._database))
        try:
            return table_from_create(tree)
        except InputError as error:
            raise InputError(f"table {name.name}: {error}") from error

    def _read_other(self, source: SourceStatement) -> s.CreateDatabase | None:
        if not re.match(r"(?i)(use|set|add|drop|create|show|desc|describe|msck|analyze)\b", source.text):
            raise _not_a_definition(source)
        if source.code.lower().startswith(("use ", "drop ", "create database ", "create schema ")):
            _require_no_variable(source.code)
        statement = parse_statement(TokenReader(source, {}, self._database))[0]
        if isinstance(statement, s.CreateDatabase):
            return statement
        if isinstance(statement, s.Use):
            self._database = statement.database
        elif isinstance(statement, s.Set):
            try:
                require_supported(statement)
            except RefusedError as error:
                raise InputError(f"{error} Give each table its STORED AS.") from error
        elif not isinstance(statement, _SKIPPED):
            raise _not_a_definition(source)
        return None

    def _qualify(self, name: str) -> str:
        return (name if "." in name else f"{self._database}.{name}").lower()


def _require_no_variable(text: str) -> None:
    if variable := VARIABLE.search(text):
        name = variable[1] if variable[1].startswith("hiveconf:") else f"hivevar:{variable[1].split(':')[-1]}"
        raise InputError(f"{variable[0]} has no value. Give it one above, with SET {name}=...;")


def _not_a_definition(source: SourceStatement, advice: str = "") -> InputError:
    start = " ".join(source.code.split()[:6])[:100]
    return InputError(f"'{start} …' is not a CREATE TABLE with a list of columns.{advice}")
