"""Expand a shell's words: quotes, variables, here-documents and command substitution."""

import fnmatch
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from sqlkit.authoring.importing.shell.date_command import edit_text
from sqlkit.authoring.importing.shell.state import State
from sqlkit.authoring.importing.symbols import Count, Origin, Symbols, Unknown
from sqlkit.errors import InputError
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS

_BASH = Language(tree_sitter_bash.language())
# tree-sitter misreads a $ that starts no expansion, so a noncharacter stands in for it while parsing.
_DOLLAR, _LONE_DOLLAR = "\ufdd0", re.compile(r"(?<![\\$])\$(?![\w{(\[*@#?$!'\"-])|\$(?=\{\w+\.[\w.]+\})")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_PARAMETER = re.compile(
    r"\$\{(#(?=.[^}]*\})|!)?(\w+|[@*#?])(?:\[([^]]*)\])?(:?[-=?+]|:|//?|##?|%%?|\^\^|,,)?"
)
_ISO, _COMPACT = "yyyy-MM-dd", "yyyyMMdd"
_SLICED_FORMATS = {
    (0, 7): _ISO,
    (5, 2): _ISO,
    (8, 2): _ISO,
    (0, 6): _COMPACT,
    (4, 2): _COMPACT,
    (6, 2): _COMPACT,
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: int(left / right),
}
_MAX_NUMBER = 2**53


def parse_shell(text: str, file: str, first_line: int = 1) -> Node:
    source = "\n" * (first_line - 1) + _LONE_DOLLAR.sub(_DOLLAR, text) + "\n\n"
    node = root = Parser(_BASH).parse(source.encode()).root_node
    if not root.has_error:
        return root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    raise InputError("this is not valid bash.", file=file, line=line_of(node))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def source_of(node: Node | None) -> str:
    return (node.text or b"").decode().replace(_DOLLAR, "$") if node else ""


class WordExpander(ABC):
    """The half of the shell that turns words into text. `Shell` adds the commands."""

    def __init__(self, file: str, symbols: Symbols, arguments: Mapping[str, str]) -> None:
        self.script = self.file = file
        self.symbols, self.state = symbols, State()
        self.given = arguments
        """The values of --var, and of the script's arguments that choose a branch."""
        self.in_loop = False

    @abstractmethod
    def output_of(self, commands: list[Node]) -> str:
        """Return what the commands print."""

    def unknown(self, reason: str, node: Node) -> str:
        return self.symbols.add(Unknown(reason, self.file, line_of(node)))

    def words(self, node: Node) -> list[str]:
        """Return the arguments that a word becomes. Outside quotes, an expansion is split at white space."""
        if many := re.fullmatch(r'"(?:\$@|\$\{@\}|\$\{(\w+)\[@\]\})"', source_of(node)):
            known = self.state.arrays.get(many[1]) if many[1] else self.state.arguments
            if known is not None:
                return list(known)
        words: list[str | None] = [None]
        for part in node.children if node.type == "concatenation" else [node]:
            text = self.text(part)
            pieces = re.split(r"[ \t\n]+", self.symbols.plain(text)) if part.type in _EXPANSIONS else [text]
            for number, piece in enumerate(pieces):
                words += [None] * bool(number)
                if piece or part.type not in _EXPANSIONS:
                    words[-1] = (words[-1] or "") + piece
        return [word for word in words if word is not None]

    def text(self, node: Node | None) -> str:
        text = self._text(node) if node else ""
        if node and len(text) > MAX_SQL_CHARACTERS:
            message = f"this value is longer than {MAX_SQL_CHARACTERS:,} characters."
            raise InputError(message, file=self.file, line=line_of(node))
        return text

    def here_document(self, redirect: Node) -> str:
        parts = {child.type: child for child in redirect.children}
        if not (body := parts.get("heredoc_body")):
            return ""
        if re.search(r"['\"\\]", source_of(parts["heredoc_start"])):
            return self._marked(source_of(body), line_of(body))
        return self._interpolate(body, 0, None, escaped="$`\\")

    def variable(self, name: str, node: Node) -> str:
        state = self.state
        if name == "0" or name == "BASH_SOURCE":
            return f"/{self.script if name == '0' else self.file}"
        if name == "?":
            return "0"
        if state.arguments is not None and (name.isdigit() or name in "@*#"):
            if name.isdigit():
                return "".join(state.arguments[int(name) - 1 : int(name)])
            return str(len(state.arguments)) if name == "#" else " ".join(state.arguments)
        if name == "#":
            return self.symbols.add(Count())
        if name in ("@", "*", "$", "!", "-", "RANDOM"):
            return self.unknown(f"${name}", node)
        if name in state.arrays:
            return "".join(state.arrays[name][:1])
        if name in state.variables:
            return state.variables[name]
        key = str(int(name) + state.shifts) if name.isdigit() else name
        # A loop over the options reads another value through the same name in each of its branches.
        if self.in_loop and (name.isdigit() or name == "OPTARG"):
            return self.symbols.variable(f"{key} in line {line_of(node)}", key)
        return self.given.get(key, self.symbols.variable(key))

    def _text(self, node: Node) -> str:
        source = source_of(node)
        match node.type:
            case "string":
                return self._interpolate(node, (node.text or b"").index(b'"') + 1, -1, escaped='$`"\\')
            case "raw_string":
                return self._marked(source[1:-1], line_of(node))
            case "ansi_c_string":
                return unescape(source[2:-1])
            case "concatenation" | "command_name":
                return "".join(map(self.text, node.children))
            case "simple_expansion":
                return self.variable(source.strip()[1:], node)
            case "expansion":
                return self._expand_parameter(node)
            case "command_substitution":
                return self.output_of(node.named_children).rstrip("\n")
            case "arithmetic_expansion":
                return self._calculate(node)
            case "brace_expression" | "process_substitution":
                return self.unknown(source[:40], node)
        return re.sub(r"\\(.)", r"\1", source.replace("\\\n", ""))

    def _interpolate(self, node: Node, start: int, end: int | None, escaped: str) -> str:
        """Expand the bytes of `node` from `start` to `end`. What lies between its expansions is literal."""
        source, pieces, length = (node.text or b"")[:end], list[str](), 0

        def literal(stop: int) -> Iterator[str]:
            line = line_of(node) + source.count(b"\n", 0, start)
            text = source[start:stop].decode().replace(_DOLLAR, "$")
            # tree-sitter does not look for backquotes in a here-document.
            for number, piece in enumerate(re.split(r"(?<!\\)`((?:[^`\\]|\\.)*)`", text)):
                if number % 2:
                    yield self.output_of(parse_shell(piece, self.file, line).named_children).rstrip("\n")
                else:
                    yield self._marked(re.sub(rf"\\\n|\\([{re.escape(escaped)}])", r"\1", piece), line)
                line += piece.count("\n")

        for child in node.named_children:
            is_dynamic = child.type in (*_EXPANSIONS, "string", "raw_string", "concatenation")
            offset = child.start_byte - node.start_byte
            is_dynamic = is_dynamic and offset >= start
            if is_dynamic and not len(re.findall(rb"(?<!\\)`", source[start:offset])) % 2:
                text = child.text or b""
                pieces += literal(child.end_byte - node.start_byte - len(text.lstrip()))
                pieces.append(self.text(child))
                start = child.end_byte - node.start_byte
                if (length := length + len(pieces[-1])) > MAX_SQL_CHARACTERS:
                    break  # `text` refuses it.
        return "".join([*pieces, *literal(len(source))])

    def _marked(self, text: str, line: int) -> str:
        return self.symbols.add(Origin(self.file, line)) + text if "\n" in text else text

    def _expand_parameter(self, node: Node) -> str:
        source, symbols = source_of(node), self.symbols
        unknown = self.unknown(source.strip()[:60], node)
        if not (match := _PARAMETER.search(source)):
            return unknown
        prefix, name, index, operation = match.groups()
        value = self.variable(name, node)
        if (entry := re.sub("['\"]", "", f"{name}[{index}]")) in self.state.variables:
            value = self.state.variables[entry]
        elif index is not None and name != "BASH_SOURCE":
            if (
                (items := self.state.arrays.get(name)) is None
                or prefix
                or not re.fullmatch(r"[@*]|\d+", index)
            ):
                return unknown
            value = "".join(items[int(index) :][:1]) if index.isdigit() else " ".join(items)
        if prefix == "!":
            return self.variable(target, node) if (target := symbols.constant(value)) else unknown
        if prefix:
            return symbols.add(Count()) if (text := symbols.constant(value)) is None else str(len(text))
        if not operation:
            return value if source[match.end() :] == "}" else unknown
        operand = self._interpolate(node, len(source[: match.end()].encode()), -1, escaped="/}")
        if operation[-1] == "?":
            return value
        if operation[-1] in "-=":
            value = symbols.with_default(value, operand) if symbols.plain(value) else operand
            if operation[-1] == "=":
                self.state.variables[name] = symbols.assigned(name, value)
            return value
        if (text := symbols.constant(operand)) is None:
            return unknown
        edited = self._edit(value, operation, text)
        return unknown if edited is None else edited

    def _edit(self, value: str, operation: str, operand: str) -> str | None:
        """Apply an operation such as ${value:0:4}, ${value//-/} or ${value%.*}."""
        symbols = self.symbols
        if operation == ":" and (span := re.fullmatch(r" *(-?\d+) *(?:: *(\d+) *)?", operand)):
            start, length = int(span[1]), int(span[2]) if span[2] else None
            if (start, length) == (0, 4) and (date := symbols.date(value)) and date.is_plain_variable:
                return symbols.add(replace(date, format="yyyy", name=""))
            implied = _SLICED_FORMATS.get((start, length or 0), "")
            return edit_text(value, lambda text: text[start:][:length], symbols, implied)
        if operation in ("/", "//") and not re.search(r"^[#%]|[*?[]", operand):
            old, _, new = operand.partition("/")
            count = 1 if operation == "/" else -1
            return edit_text(value, lambda text: text.replace(old, new, count), symbols, _ISO * (old == "-"))
        if operation[0] in "#%" and operand.count("*") < 3:
            return edit_text(value, lambda text: _trim(text, operation, operand), symbols)
        if operation in ("^^", ",,") and (text := symbols.constant(value)) is not None:
            return text.upper() if operation == "^^" else text.lower()
        return None

    def _calculate(self, node: Node) -> str:
        """Evaluate $((...)) on constants, or recognise the quarter of a month."""
        months = set()

        def number(part: Node, month: int) -> int:
            inner = part.named_children
            if part.type in ("arithmetic_expansion", "parenthesized_expression") and len(inner) == 1:
                return number(inner[0], month)
            if part.type == "binary_expression":
                apply = _ARITHMETIC[source_of(part.child_by_field_name("operator"))]
                if abs(result := apply(number(inner[0], month), number(inner[1], month))) > _MAX_NUMBER:
                    raise ValueError
                return result
            is_name = part.type in ("variable_name", "word")
            text = self.variable(source_of(part), part) if is_name else self.text(part)
            if (date := self.symbols.date(text := text.removeprefix("10#"))) and date.format in ("M", "MM"):
                months.add(replace(date, format="Q", name=""))
                return month
            return int(text)

        try:
            results = [number(node, month) for month in range(1, 13)]
        except (KeyError, ValueError, ZeroDivisionError):
            results = []
        if results and not months:
            return str(results[0])
        if len(months) == 1 and results == [month // 3 + 1 for month in range(12)]:
            return self.symbols.add(months.pop())
        return self.unknown(f"the calculation {source_of(node).strip()[:60]}", node)


def unescape(text: str) -> str:
    """Replace the escapes of `echo -e`, `printf` and $'...'."""
    return re.sub(r"\\([nt\\'])", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), text)


def _trim(text: str, operation: str, pattern: str) -> str:
    """Remove a prefix (#) or a suffix (%). A doubled operator removes the longest."""
    for size in sorted(range(min(len(text), 1000) + 1), reverse=len(operation) == 2):
        cut = size if operation[0] == "#" else len(text) - size
        removed, kept = (text[:cut], text[cut:]) if operation[0] == "#" else (text[cut:], text[:cut])
        if fnmatch.fnmatchcase(removed, pattern):
            return kept
    return text
