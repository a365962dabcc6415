"""Read one statement token by token, or hand the rest of it to sqlglot."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.files.parameters import bind
from sqlkit.sql.parsing.parse import COMMENT, PARAMETER, error_at_offset, parse_expression
from sqlkit.sql.parsing.script_reader import QUOTED, SourceStatement, strip_comments
from sqlkit.sql.parsing.user_sql import parse_user_sql
from sqlkit.sql.tables import Column, column_of
from sqlkit.sql.types import parse_type

T = TypeVar("T")
_TOKEN = re.compile(
    rf"(?:\s++|{COMMENT})*+({QUOTED}|\$\{{[^}}]*\}}|-?\d+\.\d+|-\d+|\w+|[<>!]=|<>|\S|\Z)", re.DOTALL
)
_INTERNAL_DATABASES = re.compile(r"sqlkit_(work|meta)")
_MAX_NAME_LENGTH = 128


class TokenReader:
    """A cursor over one statement, which the rules of `grammar.py` move forward.

    Whatever it returns has the parameters' values bound, and table names qualified with `database`.
    """

    next: str
    """The next token, or '' at the end of the statement."""
    offset: int
    """Where `next` starts."""

    def __init__(self, source: SourceStatement, values: Mapping[str, object], database: str) -> None:
        self.source, self.database, self._values = source, database, values
        self._seek(0)

    def accept(self, keywords: str) -> bool:
        """Consume these keywords if they all come next, and return whether they did."""
        start = self.offset
        for keyword in keywords.split():
            if self.next.upper() != keyword:
                self._seek(start)
                return False
            self._advance()
        return True

    def expect(self, keywords: str) -> None:
        if not self.accept(keywords):
            raise self.unexpected(keywords)

    def expect_end(self) -> None:
        if self.next:
            raise self.unexpected("the end of the statement (is a ; missing?)")

    def error(self, message: str, offset: int | None = None) -> InputError:
        """Return an error at `offset`, or by default at the next token."""
        return error_at_offset(
            message, self.source.file, self.source.text, self.offset if offset is None else offset
        )

    def unexpected(self, expected: str) -> InputError:
        actual = f"found '{self.next[:40]}'" if self.next else "the statement ends here"
        return self.error(f"expected {expected}, but {actual}.")

    def read_name(self) -> str:
        if PARAMETER.match(self.next):
            raise self.error(f"{self.next} is a value; it cannot name a table or a column. SET hivevar: can.")
        if not re.fullmatch(r"\w+|`.+`", self.next):
            raise self.unexpected("a name")
        return self._advance().strip("`").lower()

    def read_database(self) -> str:
        return _valid_database(self.read_name())

    def read_table(self) -> str:
        parts = [self.read_name()]
        while self.accept("."):
            parts.append(self.read_name())
        return self._qualify(parts)

    def read_string(self) -> str:
        if self.next[:1] not in ("'", '"', "$"):
            raise self.unexpected("a text in quotes")
        return self.read_constant()

    def read_constant(self) -> str:
        """Read a constant, and return the text that Hive would make of it."""
        self.accept("DATE")
        if not re.match(r"""['"]|\$\{|-?\d|(true|false)$""", self.next, re.IGNORECASE):
            raise self.unexpected("a value")
        start = self.offset
        try:
            return constant_text(self._bind(parse_expression(self._advance(), self.source.file)))
        except InputError as error:
            raise self.error(error.message, start) from error

    def read_column(self) -> Column:
        """Read a column's name and its type."""
        name, start, depth = self.read_name(), self.offset, 0
        if not re.fullmatch(r"\w+", self.next):
            raise self.unexpected(f"the type of {name}")
        if not self.accept("DOUBLE PRECISION"):
            self._advance()
        while self.next and (depth or self.next in ("(", "<")):
            token = self._advance()
            depth += (token in ("(", "<")) - (token in (")", ">"))
        try:
            return column_of(name, parse_type(strip_comments(self.source.text[start : self.offset]).strip()))
        except InputError as error:
            raise self.error(error.message, start) from error

    def read_list(self, read_item: Callable[[], T]) -> list[T]:
        """Read `(item, item, ...)`."""
        self.expect("(")
        items = [read_item()]
        while self.accept(","):
            items.append(read_item())
        self.expect(")")
        return items

    def parse_rest(self) -> exp.Expr:
        """Parse the rest of the statement with sqlglot."""
        text = self.source.text
        # Spaces replace the consumed tokens, so that lines and columns stay right.
        consumed = re.sub(r"[^\n]", " ", text[: self.offset])
        trees = parse_user_sql(consumed + text[self.offset :], self.source.file)
        if len(trees) != 1:
            raise self.unexpected("one statement")
        for node in trees[0].walk():
            node.comments = None
        tree = self._bind(trees[0])
        if any(not isinstance(table.this, exp.Identifier) for table in tree.find_all(exp.Table)):
            raise InputError(
                "only tables, views and subqueries can be read; no function can be used as a table."
            )
        for table in [table for table in table_references(tree) if not _is_leading_cte(table, tree)]:
            database, name = self._qualify([part.name.lower() for part in table.parts]).split(".")
            table.set("db", exp.to_identifier(database))
            table.this.set("this", name)
        self._seek(len(text))
        return tree

    def bind_text(self, text: str) -> str:
        """Return `text` with each parameter replaced by its value."""
        return self._bind(exp.Literal.string(text)).name

    def _bind(self, tree: exp.Expr) -> exp.Expr:
        # A node can be replaced only inside a parent, and `tree` may be a single parameter.
        bound: exp.Expr = bind(cast(exp.Query, exp.Paren(this=tree)), self._values).this.pop()
        return bound

    def _qualify(self, parts: list[str]) -> str:
        *qualifiers, name = ".".join(parts).split(".")
        if len(qualifiers) > 1:
            raise InputError(f"'{'.'.join(parts)}' has too many parts; a table is named database.table.")
        return f"{_valid_database(qualifiers[0]) if qualifiers else self.database}.{_valid_name(name)}"

    def _advance(self) -> str:
        token = self.next
        self._seek(self.offset + len(token))
        return token

    def _seek(self, offset: int) -> None:
        match = _TOKEN.match(self.source.text, offset)
        assert match
        self.next, self.offset = match[1], match.start(1)


def internal_database_error(database: str) -> InputError:
    return InputError(f"'{database}' holds sqlkit's own scratch and saved rows, which no script can reach.")


def constant_text(value: exp.Expr) -> str:
    """Return a constant as Hive writes it in the name of a partition."""
    # A negative parameter is bound in brackets, so this refuses only a number typed into the script.
    if isinstance(value, exp.Neg):
        raise InputError(f"Hive takes a partition's negative value in quotes, as '{value.sql('hive')}'.")
    value = value.unnest()
    if isinstance(value, exp.Cast) and value.to.is_type(exp.DType.DATE):
        value = value.this
    if isinstance(value, exp.Neg) and value.this.unnest().is_number:
        return f"-{constant_text(value.this)}".removeprefix("--")
    if isinstance(value, exp.Boolean):
        return str(value.this).lower()
    if not isinstance(value, exp.Literal):
        raise InputError(f"a partition's value must be a constant, and {value.sql('hive')} is not one.")
    return value.name if value.is_string else re.sub(r"^0+(?=\d)", "", value.name)


def _is_leading_cte(table: exp.Table, statement: exp.Expr) -> bool:
    """Return whether `table` names a CTE of `WITH ... INSERT`, where the WITH is outside the SELECT."""
    ctes = None if isinstance(statement, exp.Query) else statement.args.get("with_")
    if not ctes or table.db or table.find_ancestor(exp.With) is ctes:
        return False
    is_target = isinstance(table.parent, exp.Insert | exp.Schema)
    return not is_target and any(cte.alias.lower() == table.name.lower() for cte in ctes.expressions)


def _valid_name(name: str) -> str:
    if not re.fullmatch(r"\w+", name) or len(name) > _MAX_NAME_LENGTH:
        raise InputError(
            f"'{name[:200]}' is not a valid name: use up to {_MAX_NAME_LENGTH} letters, digits and _."
        )
    return name


def _valid_database(name: str) -> str:
    if _INTERNAL_DATABASES.fullmatch(name):
        raise internal_database_error(name)
    return _valid_name(name)
