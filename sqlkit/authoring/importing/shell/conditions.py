"""Decide a shell's tests, as far as that is possible without the script's arguments."""

import fnmatch
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

from tree_sitter import Node

from sqlkit.authoring.importing.shell.words import WordExpander, source_of
from sqlkit.authoring.importing.symbols import CLOCK, SYMBOL, Count, Date, Symbols

_NUMERIC: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
_AS_NUMERIC = {"=": "-eq", "==": "-eq", "!=": "-ne", "<": "-lt", ">": "-gt", "<=": "-le", ">=": "-ge"}


@dataclass(frozen=True)
class Truth:
    value: bool | None
    """None if only a run would tell."""
    if_given: bool = False
    """`value` holds if the script is given its argument. The other branch then shows the default."""
    by_date: bool = False
    """It is unknown because it differs from date to date."""

    def negated(self) -> "Truth":
        return self if self.value is None else replace(self, value=not self.value)

    def both(self, other: "Truth") -> "Truth":
        for truth in (self, other):
            if truth == FALSE:
                return truth
        if self.value is None or other.value is None:
            return Truth(None, by_date=self.by_date or other.by_date)
        return Truth(self.value and other.value, self.if_given or other.if_given)

    def either(self, other: "Truth") -> "Truth":
        return self.negated().both(other.negated()).negated()


TRUE, FALSE, UNDECIDED = Truth(True), Truth(False), Truth(None)


class Tests:
    """Evaluates `[ ... ]`, and collects the words that the script compares its arguments with."""

    def __init__(self, shell: WordExpander) -> None:
        self._shell, self._symbols = shell, shell.symbols
        self.choices: dict[tuple[str, str], None] = {}
        """Each argument's position with a word, such as a label of `case $1`, in the script's order."""

    def evaluate(self, node: Node) -> Truth:
        parts, operation = node.named_children, source_of(node.child_by_field_name("operator"))
        if node.type in ("test_command", "parenthesized_expression"):
            return self.evaluate(parts[0]) if len(parts) == 1 else UNDECIDED
        if node.type == "unary_expression":
            if operation == "!":
                return self.evaluate(parts[-1]).negated()
            return self.of_words([operation, self._shell.text(parts[-1])])
        if node.type != "binary_expression":
            return self.of_words([self._shell.text(node)])
        left, right = parts[0], parts[-1]
        if operation in ("&&", "-a"):
            return self.evaluate(left).both(self.evaluate(right))
        if operation in ("||", "-o"):
            return self.evaluate(left).either(self.evaluate(right))
        if left.type.endswith("_expression") or right.type.endswith("_expression"):
            return UNDECIDED
        return self.of_words([self._shell.text(left), operation, self._shell.text(right)])

    def of_words(self, words: list[str]) -> Truth:
        match list(map(self._symbols.plain, words)):
            case ["!", *rest]:
                return self.of_words(rest).negated()
            case [text] | ["-n", text]:
                return self.compare(text, "!=", "")
            case ["-z", text]:
                return self.compare(text, "=", "")
            case [left, operation, right]:
                return self.compare(left, operation, right)
        return UNDECIDED

    def compare(self, left: str, operation: str, right: str) -> Truth:
        symbols, is_equality = self._symbols, operation in ("=", "==", "!=")
        found = symbols.find(left + right)
        if not found or all(isinstance(symbol, Count) for symbol in found):
            left, right = (symbols.substitute(side, lambda _: "0") for side in (left, right))
            if is_equality and not found:
                return Truth(fnmatch.fnmatchcase(left, right) != (operation == "!="))
            compare = _NUMERIC.get(_AS_NUMERIC.get(operation, operation))
            if not (compare and left.isdecimal() and right.isdecimal() and len(left + right) < 40):
                return UNDECIDED
            return Truth(compare(int(left), int(right)) != bool(found), if_given=bool(found))
        dates = [symbol for symbol in found if isinstance(symbol, Date)]
        if is_equality and len(dates) == len(found) == 1:
            if _without(symbols, left) == _without(symbols, right):
                return Truth(operation == "!=", if_given=dates[0].anchor.kind == "variable")
            if self.note_choice(left, right) or self.note_choice(right, left):
                return Truth(operation == "!=")
        by_date = any(date.anchor == CLOCK or not date.is_plain_variable for date in dates)
        return Truth(None, by_date=by_date)

    def note_choice(self, subject: str, word: str) -> bool:
        """Note that an argument may be `word`. Return False if `subject` is not an argument."""
        # In the old idiom x"$1" = x"word", both sides have the same padding.
        before, *rest = SYMBOL.split(subject)
        if len(rest) == 1 and word.startswith(before) and word.endswith(rest[0]):
            subject, word = (side.removeprefix(before).removesuffix(rest[0]) for side in (subject, word))
        date = self._symbols.date(subject)
        if not (date and date.is_plain_variable and date.anchor.key.isdigit()):
            return False
        if (constant := self._symbols.constant(word)) and not set(constant) & set("*?["):
            self.choices[date.anchor.key, constant] = None
        return True


def _without(symbols: Symbols, text: str) -> str:
    return symbols.substitute(text, lambda _: "")
