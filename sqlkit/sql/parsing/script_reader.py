"""Split a HiveQL script into statements, and substitute the variables that it sets.

The interpreter, the importer and `validate` all read scripts here. The reader works on text and not on
sqlglot's tokens, because Hive substitutes variables before it parses, and because SET and ADD JAR are
followed by text that is not SQL.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from sqlkit.errors import CancelledError, Error, InputError
from sqlkit.sql.parsing.parse import (
    COMMENT,
    MAX_SQL_CHARACTERS,
    SQLGLOT_COMMENT,
    error_at_offset,
    line_and_column,
    require_allowed_length,
    unclosed_error,
)

MAX_STATEMENTS_TO_RUN = 1_000
MAX_STATEMENTS_TO_READ = 5_000
MAX_BRACKET_DEPTH = 60

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`"""
VARIABLE = re.compile(r"\$\{([^{}$\n]+)\}")

_CURLY_QUOTE = re.compile("[\u2018\u2019\u201a\u201c\u201d\u201e\u2032\u2033\u00b4]")
# Full-width punctuation, dashes and invisible characters, which come with pasted text.
_PASTED = "[\uff01-\uff20\u3001\u3002\u2010-\u2015\u2212\u200b-\u200f\u2060\ufeff]"
_TOKEN = re.compile(
    rf"(?P<comment>{COMMENT})|{QUOTED}|(?P<end>;)|(?P<open>\()|(?P<close>\))"
    rf"|(?P<unclosed>['\"`]|/\*)|(?P<pasted>{_CURLY_QUOTE.pattern}|{_PASTED})|\w+|\S",
    re.DOTALL,
)
_COMMENT_OR_QUOTED = re.compile(rf"({COMMENT})|{QUOTED}", re.DOTALL)
_SPACE_OR_QUOTED = re.compile(rf"(\s+)|{QUOTED}", re.DOTALL)
_NAME = re.compile(rf"{COMMENT}|`([^`]*)`|{QUOTED}|(\w+)", re.DOTALL)
_QUOTED_NAME = re.compile(r"""["'`]([\w.]+)["'`]""")
_SET = re.compile(r"set\s+(?:(hivevar|hiveconf):)?([^=\s]+)\s*(?:=(.*))?", re.DOTALL | re.IGNORECASE)

Checks = Literal["all", "quotes", "none"]
"""The mistakes that the reader refuses.

- "all", for a script that will run: an open quote or comment, pasted punctuation, and deeply nested brackets.
- "quotes", for a file that sqlglot will read with its comments: a quote or a comment that is never closed.
- "none", for a script that is still being typed: an open quote runs to the end of the text.
"""


@dataclass(frozen=True)
class Setting:
    """A SET statement. `name` keeps the prefix `hivevar:`, but not `hiveconf:`, which is the default."""

    name: str
    value: str | None


@dataclass(frozen=True)
class SourceStatement:
    """The text of one statement, without its semicolon, and the place in its file where it starts."""

    file: str
    text: str
    line: int = 1
    column: int = 1
    leading_comments: str = ""
    """The comments and the white space between the previous semicolon and `text`."""

    @property
    def code(self) -> str:
        """The statement on one line, without comments."""
        return _SPACE_OR_QUOTED.sub(lambda match: " " if match[1] else match[0], strip_comments(self.text))

    @property
    def padded_text(self) -> str:
        """The statement with its leading comments, padded so that a parser counts the file's lines."""
        return "\n" * (self.line - 1 - self.leading_comments.count("\n")) + self.leading_comments + self.text

    @property
    def setting(self) -> Setting | None:
        """The name and the value of a SET statement, or None for any other statement."""
        if not (match := _SET.fullmatch(strip_comments(self.text))):
            return None
        namespace, name, value = match.groups()
        prefix = "hivevar:" if namespace and namespace.lower() == "hivevar" else ""
        return Setting(prefix + name, value and value.strip())

    def error(self, message: str) -> InputError:
        return InputError(message, file=self.file, line=self.line, column=self.column)

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Give each error of the block its line and column in the script.

        Inside the block, places count from the start of `text`, as a parser of `text` reports them.
        An error without a place points at a name that its message quotes, or else at the statement.
        """
        try:
            yield
        except RecursionError as error:
            raise self.error("the SQL is nested too deeply.") from error
        except CancelledError:
            raise
        except Error as error:
            if error.file != self.file:
                error.message, error.file, error.line, error.part = str(error), self.file, None, ""
            if error.line:
                line, column = error.line, error.column or 1
            else:
                line, column = line_and_column(self.text, self._offset_of_quoted_name(error.message))
            error.line = self.line + line - 1
            error.column = column + (self.column - 1 if line == 1 else 0)
            raise

    def _offset_of_quoted_name(self, message: str) -> int:
        for name in _QUOTED_NAME.findall(message)[:3]:
            for match in _NAME.finditer(self.text):
                if (match[1] or match[2] or "").lower() == name.rpartition(".")[2].lower():
                    return match.start()
        return 0


class Variables:
    """The variables that one script has SET so far. They are substituted as text, as Hive does.

    Only the script's own text is substituted. A `${name}` without a value stays, and becomes a parameter.
    In Hive, `SET x=5` is read back only as `${hiveconf:x}`. With `lenient`, `${x}` reads it too.
    """

    def __init__(self, script: str, lenient: bool = False) -> None:
        self.values: dict[str, str] = {}
        """The values by `Setting.name`."""
        self._lenient = lenient
        self._script_length = len(script)

    def apply(self, statement: SourceStatement) -> SourceStatement:
        """Return the statement with its variables substituted. If it is a SET, remember its value."""

        def substitute(match: re.Match[str]) -> str:
            value = self.expand(match[1])
            self._script_length += len(value) - len(match[0])
            if self._script_length > MAX_SQL_CHARACTERS:
                raise statement.error(
                    f"its variables make the SQL longer than {MAX_SQL_CHARACTERS:,} characters."
                )
            return value

        expanded = replace(statement, text=VARIABLE.sub(substitute, statement.text))
        if (setting := expanded.setting) and setting.value is not None:
            self.values[setting.name] = setting.value
        return expanded

    def expand(self, name: str) -> str:
        """Return the text that replaces `${name}`."""
        if name.startswith(("hivevar:", "hiveconf:")):
            keys = [name.removeprefix("hiveconf:")]
        else:
            keys = [f"hivevar:{name}", name] if self._lenient else [f"hivevar:{name}"]
        return next((self.values[key] for key in keys if key in self.values), f"${{{name}}}")


def read_statements(
    text: str, file: str, checks: Checks = "all", variables: Variables | None = None
) -> Iterator[SourceStatement]:
    """Yield each statement, with the variables of the SET statements above it substituted."""
    return map((variables or Variables(text)).apply, split_script(text, file, checks))


def split_script(text: str, file: str, checks: Checks = "all") -> list[SourceStatement]:
    """Split at each semicolon outside quotes and comments. Empty statements are left out."""
    require_allowed_length(text, file)
    limit = MAX_STATEMENTS_TO_RUN if checks == "all" else MAX_STATEMENTS_TO_READ
    statements: list[SourceStatement] = []
    line, previous_start = 1, 0
    for comments_start, start, end in _statement_spans(text, file, checks):
        line, previous_start = line + text.count("\n", previous_start, start), start
        column = start - text.rfind("\n", 0, start)
        statements.append(SourceStatement(file, text[start:end], line, column, text[comments_start:start]))
        if len(statements) > limit:
            raise statements[-1].error(f"a script may have {limit:,} statements.")
    return statements


def strip_comments(text: str) -> str:
    return _COMMENT_OR_QUOTED.sub(lambda match: " " if match[1] else match[0], text)


def _statement_spans(text: str, file: str, checks: Checks) -> Iterator[tuple[int, int, int]]:
    """Yield the offsets of each statement: where its leading comments start, its start, and its end."""
    comments_start, start, end, depth = 0, None, 0, 0
    for token in _TOKEN.finditer(text):
        if token["comment"]:
            if checks == "quotes" and not re.fullmatch(SQLGLOT_COMMENT, token[0]):
                raise unclosed_error(text, file, token.start())
            continue
        if token["end"]:
            if start is not None:
                yield comments_start, start, end
            comments_start, start, depth = token.end(), None, 0
            continue
        start, end = token.start() if start is None else start, token.end()
        depth += bool(token["open"]) - bool(token["close"])
        if checks == "all":
            _require_runnable(text, file, start, token, depth)
        if token["unclosed"] and checks == "none":
            end = len(text)
            break
        if token["unclosed"]:
            raise unclosed_error(text, file, token.start())
    if start is not None:
        yield comments_start, start, end


def _require_runnable(text: str, file: str, statement_start: int, token: re.Match[str], depth: int) -> None:
    if depth > MAX_BRACKET_DEPTH:
        message = f"the SQL is nested too deeply; brackets may nest {MAX_BRACKET_DEPTH} deep."
        raise error_at_offset(message, file, text, token.start())
    # A string that opens with a straight quote and ends with a curly one looks like an unclosed quote.
    if token["unclosed"] in ("'", '"'):
        curly = _CURLY_QUOTE.search(text, statement_start)
    else:
        curly = _CURLY_QUOTE.match(text, token.start())
    if curly:
        message = (
            f"{curly[0]} is a curly quote, as web pages and word processors make them. "
            "Type a straight one, ' or \", in its place."
        )
        raise error_at_offset(message, file, text, curly.start())
    if character := token["pasted"]:
        name = unicodedata.name(character, "character").lower()
        message = f"this {name} (U+{ord(character):04X}) is not SQL. Delete it, or type the plain character."
        raise error_at_offset(message, file, text, token.start())
