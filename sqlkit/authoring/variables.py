"""A script's `${...}` variables. Hive replaces them as text, so those with a fixed value are here too."""

import re
from collections.abc import Iterator, Mapping

from sqlglot.tokens import TokenType

from sqlkit.authoring.statements import line_at, tokens_of
from sqlkit.errors import InputError
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS
from sqlkit.sql.periods import Period

VARIABLE = re.compile(r"\$\{([^{}$\n]+)\}")
_NAMESPACE = re.compile(r"^hive(var|conf):")
_FOREIGN = re.compile(r"\$[A-Za-z_]\w*|\$\[[A-Za-z][^]]*\]|\$\(|\{\{\s*[A-Za-z_].*?\}\}")
_USUAL_FORMATS = ("yyyy-MM-dd", "yyyyMMdd", "yyyy/MM/dd", "yyyy-MM", "yyyyMM", "yyyy")


def bare(name: str) -> str:
    return _NAMESPACE.sub("", name.strip())


def period_spelling(value: str) -> Period | None:
    return next((period for period in map(Period, _USUAL_FORMATS) if period.matches(value)), None)


class Variables:
    def __init__(self, given: Mapping[str, str], origin: str) -> None:
        self._origin = origin
        self._given = {bare(name): " ".join(value.splitlines()) for name, value in given.items()}
        self._set: dict[str, str] = {}
        self.dates: dict[str, str] = {}
        """Those that the script sets to a date. They stay unreplaced: one may be the partition."""

    def assign(self, name: str, value: str) -> None:
        """As `SET name=value` does. A value from the command line takes its place."""
        if bare(name) in self._given:
            return
        if period_spelling(date := value.strip("'\"")):
            if self.dates.setdefault(bare(name), date) != date:
                raise InputError(f"{bare(name)} is set to two dates. Keep one.")
            value = value.replace(date, f"${{{bare(name)}}}")
        else:
            value = self.expand(value)
        self._set[name if ":" in name else f"hiveconf:{name}"] = value

    def expand(self, text: str) -> str:
        """`text` with what is known put in. What is left is spelt without `hivevar:` and `hiveconf:`."""
        size = 0

        def value(match: re.Match[str]) -> str:
            nonlocal size
            name = bare(match[1])
            spellings = [match[1]] if ":" in match[1] else [f"hivevar:{name}", f"hiveconf:{name}"]
            found = next((self._set[each] for each in spellings if each in self._set), f"${{{name}}}")
            found = VARIABLE.sub(lambda inner: f"${{{bare(inner[1])}}}", self._given.get(name, found))
            if (size := size + len(found)) > MAX_SQL_CHARACTERS:
                raise InputError(f"its variables make it longer than {MAX_SQL_CHARACTERS:,} characters.")
            return found

        return VARIABLE.sub(value, text)

    def uses(self, text: str) -> Iterator[tuple[str, int, bool]]:
        """Each variable of expanded `text` outside comments: its name, its line, and if it is in quotes."""
        for token in tokens_of(text, self._origin):
            kind, spelt = token.token_type, text[token.start : token.end + 1]
            if kind == TokenType.STRING and (other := _FOREIGN.search(spelt)):
                raise InputError(
                    f"{self._origin}, line {line_at(text, token.start)}: {other[0]} looks like a variable "
                    "of a shell or a scheduler. Spell it as ${name}."
                )
            if kind == TokenType.PARAMETER and (match := VARIABLE.match(text, token.start)):
                yield match[1], line_at(text, token.start), False
            elif kind in (TokenType.STRING, TokenType.IDENTIFIER):
                for name in VARIABLE.findall(spelt):
                    yield name, line_at(text, token.start), True

    def in_names(self, text: str) -> Iterator[tuple[str, int]]:
        """The variables that are part of a name or of a number, where no parameter can stand."""
        for token in tokens_of(text, self._origin):
            if token.token_type == TokenType.IDENTIFIER:
                yield from ((name, token.line) for name in VARIABLE.findall(token.text))
            elif token.token_type == TokenType.PARAMETER and (match := VARIABLE.match(text, token.start)):
                around = text[token.start - 1] + text[match.end() : match.end() + 1]
                if re.search(r"[\w.$}]", around):
                    yield match[1], token.line


def fill_in(text: str, values: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda match: values.get(match[1], match[0]), text)
