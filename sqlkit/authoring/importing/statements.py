"""Split the SQL of one call of Hive into statements, fill in its constants, and parse it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate

from sqlkit.authoring.importing.symbols import DATE_NAME, SYMBOL, Date, Origin, Symbol, Symbols, Unknown
from sqlkit.errors import Error, InputError
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.parsing.parse import COMMENT, MAX_SQL_CHARACTERS
from sqlkit.sql.parsing.script_reader import (
    QUOTED,
    VARIABLE,
    SourceStatement,
    Variables,
    split_script,
    strip_comments,
)
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.grammar import parse_statement
from sqlkit.sql.scripts.token_reader import TokenReader
from sqlkit.sql.tables import DEFAULT_DATABASE, full_name

EXAMPLE_YEAR = "2087"
"""Statements are parsed with a date in this year for each date symbol, so it tells them from typed dates."""
_EXAMPLE = {"yyyy": EXAMPLE_YEAR, "yy": "87", "MM": "11", "dd": "26", "HH": "13"}
_NAMESPACE = re.compile(r"^(hive(?:var|conf):)?")
# A date may also be a placeholder in quotes that some other program fills: '$do_date', '@day@', '{dt}'.
_VARIABLE = re.compile(
    rf"{VARIABLE.pattern}|(?<=['\"])(?:\$|@|#|__|\{{)([A-Za-z]\w*?)(?:@|#|__|\}})?(?=['\" ])"
)
_CODE_OR_COMMENT = re.compile(rf"(?P<comment>{COMMENT})|{QUOTED}|[^-/'\"`]+|.", re.DOTALL)
_QUOTED = re.compile(QUOTED, re.DOTALL)
_CREATE_TABLE = re.compile(r"(?i)create (?:\w+ )*?table (?:if not exists )?([\w.`]+)")

Place = tuple[str, int]


@dataclass(eq=False)
class Part:
    """One statement of a job as its author wrote it, with a symbol for each date."""

    text: str
    places: Sequence[Place]
    """The file and the line that each line of `text` came from."""
    before: str = ""
    """The comments and the white space since the previous statement."""
    after: str = ";"
    database: str = DEFAULT_DATABASE
    statements: Sequence[s.Statement] = field(default_factory=list)
    error: Error | None = None

    @property
    def code(self) -> str:
        return SourceStatement("", self.text).code

    @property
    def created_name(self) -> str | None:
        """The table that it creates, even if it cannot be parsed."""
        if not (match := _CREATE_TABLE.match(self.code)):
            return None
        name = match[1].replace("`", "")
        return full_name(name if "." in name else f"{self.database}.{name}")

    def error_at(self, message: str, line: int | None = None) -> InputError:
        """Return an error at a line of `text`, as a place in the project."""
        file, line = self.places[max(min(line or 1, len(self.places)), 1) - 1]
        return InputError(message, file=file, line=line)

    def error_near(self, piece: str, message: str) -> InputError:
        """Return an error at the first `piece`, and best at one that is not part of a longer name."""
        patterns = (rf"(?<![\w.]){re.escape(piece)}(?![\w.])", re.escape(piece))
        match = next(
            filter(None, (re.search(pattern, self.text, re.IGNORECASE) for pattern in patterns)), None
        )
        return self.error_at(message, self.text.count("\n", 0, match.start() if match else 0) + 1)

    def comment_out(self) -> None:
        self.before += "".join(f"-- {line}\n" for line in f"{self.text};".split("\n"))
        self.text, self.after, self.statements = "", self.after.removeprefix(";"), []
        self.before = self.before.removesuffix("\n") if self.after.startswith("\n") else self.before


def read_parts(
    sql: str, start: Place, given: Mapping[str, str], options: Mapping[str, str], symbols: Symbols
) -> list[Part]:
    """Split SQL. `given` has the variables of the command line, and `options` those of --var."""
    places = list(_places(sql, start, symbols))
    text = symbols.plain(sql)
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    variables, parts, end = _HiveVariables(given, options, symbols), list[Part](), 0
    for source in split_script(text, start[0], checks="none"):
        offset, lines = line_starts[source.line - 1] + source.column - 1, source.text.count("\n") + 1
        before, end = text[end:offset], offset + len(source.text)
        closing = re.compile(rf"(?:\s|{COMMENT})*+;", re.DOTALL).match(text, end)
        part = Part(source.text, places[source.line - 1 :][:lines], before, closing[0] if closing else ";")
        end = closing.end() if closing else end
        variables.fill(part)
        parts.append(part)
    if parts:
        parts[-1].after += text[end:].rstrip() + "\n"
    return parts


def parse_parts(parts: Sequence[Part], symbols: Symbols) -> None:
    """Set each part's `statements`, or its `error`."""
    database, variables = DEFAULT_DATABASE, Variables("")
    for part in (part for part in parts if part.text):
        part.database, part.statements, part.error = database, [], None
        found = symbols.find(strip_comments(part.text))
        if unknown := next((symbol for symbol in found if isinstance(symbol, Unknown)), None):
            part.error = InputError(
                f"the SQL depends on {unknown.reason}.", file=unknown.file, line=unknown.line
            )
            continue
        try:
            source = variables.apply(SourceStatement("SQL", _with_examples(part.text, symbols)))
            _require_no_variable_in_name(part, symbols)
            part.statements = _parse(source.text, database)
        except Error as error:
            part.error = error if error.file != "SQL" else part.error_at(error.message, error.line)
        for statement in part.statements:
            database = statement.database if isinstance(statement, s.Use) else database


def is_bare(code: str, character: str) -> bool:
    """Return whether a symbol stands outside quotes somewhere in the code."""
    return character in _QUOTED.sub("", code)


@lru_cache(maxsize=64)
def _parse(text: str, database: str) -> list[s.Statement]:
    """A branch such as `all` repeats the statements of the others, hence the cache."""
    [source] = split_script(text, "SQL")[:1]
    try:
        with source.locate_errors():
            return parse_statement(TokenReader(source, {}, database))
    except InputError as error:
        if not _CREATE_TABLE.match(source.code):
            raise
        # tables/ also takes definitions that no script could run, such as those of HBase tables.
        try:
            return [s.CreateTable(table, False) for table in parse_tables(f"use `{database}`;{text}", "SQL")]
        except InputError:
            raise error from None


def _with_examples(text: str, symbols: Symbols) -> str:
    is_definition = bool(re.match(r"(?i)create\s+(external\s+)?table\b", text))

    def example(symbol: Symbol) -> str:
        if not isinstance(symbol, Date):
            return ""
        # tables/ can keep a variable in a LOCATION.
        if is_definition and symbol.is_plain_variable and not DATE_NAME.search(symbol.name):
            return f"${{{symbol.name}}}"
        usual = "yyyyMMdd" if is_bare(strip_comments(text), symbols.add(symbol)) else "yyyy-MM-dd"
        pattern = symbol.format or symbols.formats.get(symbol.anchor, usual)
        return re.sub(r"([A-Za-z])\1*", lambda field: _EXAMPLE.get(field[0], "1" * len(field[0])), pattern)

    examples = {symbol: example(symbol) for symbol in set(symbols.find(text))}
    return symbols.substitute(text, examples.__getitem__)


def _require_no_variable_in_name(part: Part, symbols: Symbols) -> None:
    """A date may be part of a temporary table's name. Any other variable there needs a value."""
    code = re.sub(QUOTED, lambda quoted: quoted[0][1:-1] if quoted[0][0] == "`" else "''", part.code)
    mark = SYMBOL.pattern
    whole = rf"(?i)(?:^|\b(?:from|join|table|use|exists|database) )({mark})|({mark})\.[a-z_]"
    for match in (
        ()
        if code.lower().startswith("set ")
        else re.finditer(rf"{whole}|[a-z_.]({mark})|({mark})[a-z_]", code)
    ):
        date = symbols.date(character := "".join(filter(None, match.groups())))
        if date and date.is_plain_variable and (match[1] or match[2] or not DATE_NAME.search(date.name)):
            raise part.error_near(character, missing_value(date))


def missing_value(variable: Date) -> str:
    name = variable.name
    return f"${{{variable.namespace}{name}}} has no value. Give it one with --var {name}=VALUE."


def _places(sql: str, start: Place, symbols: Symbols) -> Iterator[Place]:
    file, number = start
    for line in sql.split("\n"):
        for origin in symbols.find(line):
            if isinstance(origin, Origin):
                file, number = origin.file, origin.line
        yield file, number
        number += 1


class _HiveVariables:
    """Fills in the variables that come from outside. What a script sets for itself stays as it is written."""

    def __init__(self, given: Mapping[str, str], options: Mapping[str, str], symbols: Symbols) -> None:
        self._options, self._symbols, self._added_length = options, symbols, 0
        self._values = {name: symbols.assigned(name, value) for name, value in given.items()}
        self._own: dict[str, str] = {}
        """The spellings that a run of the script replaces, each with the variable's name."""

    def fill(self, part: Part) -> None:
        setting = SourceStatement("", part.text).setting
        part.text = _CODE_OR_COMMENT.sub(
            lambda m: m[0] if m["comment"] else self._fill(m[0], part), part.text
        )
        if not setting or setting.value is None or "." in setting.name:
            return
        name = setting.name.removeprefix("hivevar:")
        value = self._symbols.assigned(name, self._fill(setting.value, part, keep_own=False))
        self._values[name] = value
        self._own = {spelling: other for spelling, other in self._own.items() if other != name}
        if name in self._options or self._symbols.date(value.strip("'\"")):
            part.comment_out()
        else:
            spellings = (name, setting.name) if name != setting.name else (f"hiveconf:{name}",)
            self._own |= dict.fromkeys(spellings, name)

    def _fill(self, code: str, part: Part, keep_own: bool = True) -> str:
        def value_of(match: re.Match[str]) -> str:
            spelling = (match[1] or match[2]).strip()
            _, namespace, name = _NAMESPACE.split(spelling)
            is_known = name in self._options or name in self._values
            if (match[2] and not (is_known or DATE_NAME.search(name))) or (
                keep_own and match[1] in self._own
            ):
                return match[0]
            value = self._options.get(name, self._values.get(name, self._symbols.variable(name)))
            value = self._symbols.plain(value).replace("\n", " ")
            self._added_length += len(value)
            if self._added_length > MAX_SQL_CHARACTERS:
                raise part.error_at(
                    f"its variables make the SQL longer than {MAX_SQL_CHARACTERS:,} characters."
                )
            if date := self._symbols.date(value):
                return self._symbols.add(replace(date, name=name, namespace=namespace or ""))
            return value

        return _VARIABLE.sub(value_of, code)
