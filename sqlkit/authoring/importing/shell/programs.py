"""What the programs that a job's script calls would print, and the arguments of Hive's clients."""

import posixpath
import re
from collections.abc import Callable, Sequence

from sqlkit.authoring.importing.shell.date_command import date_output, edit_text
from sqlkit.authoring.importing.shell.state import Call
from sqlkit.authoring.importing.shell.words import unescape
from sqlkit.authoring.importing.symbols import SYMBOL, Symbols
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS

HIVE_CLIENT = re.compile(r"(?i)hive|beeline|spark\d?[-_]?sql")
_VARIABLE_OPTIONS = ("hivevar", "d", "define", "hiveconf", "conf")
_VALUE_OPTIONS = (*_VARIABLE_OPTIONS, "e", "f", "i", "u", "database", "n", "p", "w")
_ENGINE_SETTING = re.compile(r"(hive|mapred|mapreduce|tez|spark\.sql)\.(?!root\.logger|cli\.|log\.)")
# For each program that only runs another, its options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g"),
    "nohup": (),
    "time": (),
    "exec": (),
    "env": (),
    "command": (),
    "nice": ("-n",),
    "timeout": ("-s", "-k"),
}
_SED_COMMAND = re.compile(r"[\s;]*s(.)((?:\\.|(?!\1)[^\\])+)\1((?:\\.|(?!\1)[^\\])*)\1([gI]*)[\s;]*")

ReadFile = Callable[[str], str]


def without_wrappers(words: list[str]) -> list[str]:
    """Remove `sudo -u hive`, `nohup` and the like from the front of a command."""
    while words and (options := _WRAPPERS.get(posixpath.basename(words[0]))) is not None:
        words = words[1:]
        while words and re.match(r"-|\w+=|\d+[smh]?$", words[0]):
            words = words[2 if words[0] in options else 1 :]
    return words


def client_name(word: str, symbols: Symbols) -> str | None:
    """Return the name of the Hive client that a command starts with. It may be a variable from outside."""
    if (variable := symbols.date(word)) and (match := HIVE_CLIENT.search(variable.anchor.key)):
        return match[0].lower()
    return name if HIVE_CLIENT.fullmatch(name := posixpath.basename(word)) else None


def read_call(
    program: str,
    arguments: Sequence[str],
    stdin: str | None,
    line: int,
    read_file: ReadFile,
    symbols: Symbols,
) -> Call | None:
    """Return the SQL and the variables of a client's command line. Its address and account are ignored."""
    setup, scripts, variables, words = list[str](), list[str](), dict[str, str](), iter(arguments)
    for word in words:
        option, has_value, value = word.lstrip("-").partition("=")
        if joined := re.fullmatch(r"(?s)-([ef])(\W.*)", word):
            option, has_value, value = joined[1], "=", joined[2]
        if not word.startswith("-") or option not in _VALUE_OPTIONS:
            continue
        value = value if has_value else next(words, "")
        if option in ("e", "f"):
            scripts.append(value if option == "e" else read_file(value))
        elif option == "i":
            setup.append(f"{read_file(value)}\n")
        elif option == "database":
            setup.insert(0, f"use {value};\n")
        elif option == "u" and (url := re.match(rf"jdbc:\w+://[^/;]*/((?:\w|{SYMBOL.pattern})+)", value)):
            setup[:0] = [f"use {url[1]};\n"] * (url[1] != "default")
        elif option in _VARIABLE_OPTIONS and "=" in value:
            name, _, text = value.partition("=")
            if _ENGINE_SETTING.match(name):
                setup.append(f"set {name}={text};\n")
            elif option != "conf":
                variables[name] = text
    if not scripts and stdin is None:
        return None
    return Call("".join(setup) + ("\n;\n".join(scripts) or stdin or ""), variables, line, program)


def output_of(
    program: str, arguments: list[str], stdin: str | None, read_file: ReadFile, symbols: Symbols
) -> str | None:
    """Return what a program prints, or None if that is not known."""
    match program, arguments:
        case "echo", _:
            flags = arguments[0] if arguments and re.fullmatch("-[ne]+", arguments[0]) else ""
            text = " ".join(arguments[bool(flags) :]) + "\n" * ("n" not in flags)
            return unescape(text) if "e" in flags else text
        case "printf", [layout, *values] if layout.count("%") == layout.count("%s") == len(values):
            return unescape(layout) % tuple(values)
        case "cat", _:
            return "".join(stdin or "" if name == "-" else read_file(name) for name in arguments or ["-"])
        case "date", _:
            return date_output(arguments, symbols)
        case "dirname", [path]:
            return posixpath.dirname(path)
        case "basename", [path, *suffix]:
            return posixpath.basename(path).removesuffix("".join(suffix))
        case "readlink" | "realpath", [*_, path]:
            return path
        case "seq", [first, last] if re.fullmatch(r"\d{1,3} \d{1,3}", f"{first} {last}"):
            return "\n".join(map(str, range(int(first), int(last) + 1)))
        case "tee", _:
            return stdin
        case "tr", ["-d", "-"] if stdin:
            return edit_text(stdin, lambda text: text.replace("-", ""), symbols, "yyyy-MM-dd")
        case "cut", _ if stdin and (span := re.fullmatch(r"-[cb]([1-9]\d?)-(\d\d?)", "".join(arguments))):
            return edit_text(stdin, lambda text: text[int(span[1]) - 1 : int(span[2])], symbols)
    return None


def split_sed_arguments(arguments: Sequence[str]) -> tuple[str, list[str], list[str]]:
    """Return sed's script, its options and its files."""
    scripts, options, files, words = [], [], [], iter(arguments)
    for word in words:
        if word == "-e":
            scripts.append(next(words, ""))
        elif word.startswith("-"):
            options.append(word)
        elif word:
            files.append(word)
    return ";".join(scripts or files[:1]), options, files[0 if scripts else 1 :]


def sed(script: str, options: Sequence[str], text: str, symbols: Symbols) -> str | None:
    """Apply `s` commands that replace plain text. Return None for any other script."""
    script = symbols.plain(script)
    if _SED_COMMAND.sub("", script) or any(not re.fullmatch(r"-(i.*|E|r)", option) for option in options):
        return None
    is_extended = "-E" in options or "-r" in options
    for _, old, new, flags in _SED_COMMAND.findall(script):
        special = r"[*[^+?(|{]|\$$" if is_extended else r"[*[^]|\$$"
        if re.search(special, re.sub(r"\\.", "_", old)) or re.search(r"\\[\w(|+?<]|(?<!\\)&", old + new):
            return None
        pattern = re.sub(r"\\?(.)", lambda part: "." if part[0] == "." else re.escape(part[1]), old)
        if not (edited := _replace(text, pattern, re.sub(r"\\(.)", r"\1", new), flags, symbols)):
            return None
        text = edited
    return text


def _replace(text: str, pattern: str, new: str, flags: str, symbols: Symbols) -> str | None:
    old = re.compile(pattern, re.IGNORECASE if "I" in flags else 0)
    if len(old.findall(text)) * len(new) > MAX_SQL_CHARACTERS:
        return None

    def edit(lines: str) -> str:
        return "\n".join(
            old.sub(lambda _: new, line, count=int("g" not in flags)) for line in lines.split("\n")
        )

    return (
        edit_text(text, edit, symbols, "yyyy-MM-dd" * (pattern == r"\-"))
        if symbols.date(text)
        else edit(text)
    )
