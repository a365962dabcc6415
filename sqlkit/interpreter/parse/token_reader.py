"""Read a statement word by word, or whole as a tree."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter.source_span import COMMENT, QUOTED, ScriptError, SourceStatement
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.files.parameters import bind
from sqlkit.sql.parsing.parse import PARAMETER, parse_expression
from sqlkit.sql.parsing.user_sql import parse_user_sql

T = TypeVar("T")
_WORD = re.compile(
    rf"(?:\s++|{COMMENT})*+({QUOTED}|\$\{{[^}}]*\}}|-?\d+\.\d+|-\d+|\w+|[<>!]=|<>|\S|\Z)", re.DOTALL
)
_OWN_DATABASES = re.compile(r"sqlkit_(work|meta)")
_LONGEST_NAME = 128


class TokenReader:
    def __init__(self, piece: SourceStatement, values: Mapping[str, object], database: str) -> None:
        self.piece, self.database, self._values = piece, database, values
        self._look(0)

    def take(self, phrase: str) -> bool:
        """Pass these words, if they come next."""
        before = self.offset
        for word in phrase.split():
            if self.next.upper() != word:
                self._look(before)
                return False
            self._pass()
        return True

    def expect(self, phrase: str) -> None:
        if not self.take(phrase):
            raise self.unexpected(phrase)

    def finish(self) -> None:
        if self.next:
            raise self.unexpected("the end of the statement (is a ; missing?)")

    def unexpected(self, wanted: str) -> ScriptError:
        found = f"found '{self.next[:40]}'" if self.next else "the statement ends here"
        return self.piece.error(f"expected {wanted}, but {found}.", self.offset)

    def name(self) -> str:
        if PARAMETER.match(self.next):
            cause = f"{self.next} stands for a value; it cannot name a table or a column. SET hivevar: can."
            raise self.piece.error(cause, self.offset)
        if not re.fullmatch(r"\w+|`.+`", self.next):
            raise self.unexpected("a name")
        return self._pass().strip("`").lower()

    def database_name(self) -> str:
        return plain_name(self.name(), database=True)

    def table(self) -> str:
        parts = [self.name()]
        while self.take("."):
            parts.append(self.name())
        return self._in_full(parts)

    def text(self) -> str:
        if self.next[:1] not in ("'", '"', "$"):
            raise self.unexpected("a text in quotes")
        return self.value()

    def value(self) -> str:
        """A constant, as the text that Hive would make of it."""
        self.take("DATE")
        if not re.match(r"""['"]|\$\{|-?\d|(true|false)$""", self.next, re.IGNORECASE):
            raise self.unexpected("a value")
        start = self.offset
        try:
            return constant(self._bound(parse_expression(self._pass(), "")))
        except InputError as error:
            raise self.piece.error(re.sub(r"^[^:]*: ", "", str(error)), start) from None

    def listed(self, item: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = [item()]
        while self.take(","):
            items.append(item())
        self.expect(")")
        return items

    def tree(self) -> exp.Expr:
        """All that is left of the statement."""
        passed = re.sub(r"[^\n]", " ", self.piece.text[: self.offset])
        trees = parse_user_sql(passed + self.piece.text[self.offset :], self.piece.origin)
        if len(trees) != 1:
            raise self.unexpected("one statement")
        for node in trees[0].walk():
            node.comments = None
        tree = self._bound(trees[0])
        for table in tree.find_all(exp.Table):
            if not isinstance(table.this, exp.Identifier):
                raise InputError(
                    "only tables, views and subqueries can be read; no function can stand for one."
                )
        for table in [table for table in table_references(tree) if not _names_a_leading_step(table, tree)]:
            database, name = self._in_full([part.name.lower() for part in table.parts]).split(".")
            table.set("db", exp.to_identifier(database))
            table.this.set("this", name)
        self._look(len(self.piece.text))
        return tree

    def filled(self, text: str) -> str:
        """`text` with the values of its parameters."""
        return self._bound(exp.Literal.string(text)).name

    def _bound(self, tree: exp.Expr) -> exp.Expr:
        # The brackets give a lone parameter a parent to be replaced in.
        bound: exp.Expr = bind(cast(exp.Query, exp.Paren(this=tree)), self._values).this.pop()
        return bound

    def _in_full(self, parts: list[str]) -> str:
        *before, name = ".".join(parts).split(".")
        if len(before) > 1:
            raise InputError(f"'{'.'.join(parts)}' has too many parts; a table is named database.table.")
        return f"{plain_name(before[0], database=True) if before else self.database}.{plain_name(name)}"

    def _pass(self) -> str:
        word = self.next
        self._look(self.offset + len(word))
        return word

    def _look(self, offset: int) -> None:
        found = _WORD.match(self.piece.text, offset)
        assert found
        self.next, self.offset = found[1], found.start(1)


def _names_a_leading_step(table: exp.Table, statement: exp.Expr) -> bool:
    """Hive puts an INSERT's WITH before it, outside its SELECT."""
    steps = None if isinstance(statement, exp.Query) else statement.args.get("with_")
    if not steps or table.db or table.find_ancestor(exp.With) is steps:
        return False
    is_target = isinstance(table.parent, exp.Insert | exp.Schema)
    return not is_target and any(step.alias.lower() == table.name.lower() for step in steps.expressions)


def plain_name(name: str, database: bool = False) -> str:
    if not re.fullmatch(r"\w+", name) or len(name) > _LONGEST_NAME:
        raise InputError(f"'{name[:200]}' is no name: one has up to {_LONGEST_NAME} letters, digits and _.")
    if database and _OWN_DATABASES.fullmatch(name):
        raise out_of_reach(name)
    return name


def out_of_reach(database: str) -> InputError:
    return InputError(f"'{database}' holds sqlkit's own scratch and saved rows, which no script can reach.")


def constant(value: exp.Expr) -> str:
    # A parameter's negative number comes in brackets.
    if isinstance(value, exp.Neg):
        raise InputError(f"Hive takes a partition's negative value in quotes, as '{value.sql('hive')}'.")
    value = value.unnest()
    if isinstance(value, exp.Cast) and value.to.is_type(exp.DType.DATE):
        value = value.this
    if isinstance(value, exp.Neg) and value.this.unnest().is_number:
        return f"-{constant(value.this)}".removeprefix("--")
    if isinstance(value, exp.Boolean):
        return str(value.this).lower()
    if not isinstance(value, exp.Literal):
        raise InputError(f"a partition's value must be a constant, and {value.sql('hive')} is none.")
    return value.name if value.is_string else re.sub(r"^0+(?=\d)", "", value.name)
