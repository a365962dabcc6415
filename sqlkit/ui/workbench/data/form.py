"""A script's form, with a typed field for each `${name}`, and the edits that the page makes to scripts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter import Script
from sqlkit.sql.files.parameters import ANY, Parameter, parse_declaration
from sqlkit.sql.parsing.parse import PARAMETER, parse_script
from sqlkit.sql.tables import Table, full_name
from sqlkit.sql.types import is_number

SCRIPT_NAME = "The SQL"
"""The name of the editor's script in error messages."""
_MAX_FIELDS = 60
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_HEADER = re.compile(r"(?:[ \t]*(?:--.*)?\n)*")
_DECLARATION = re.compile(r"(?i)\s*--\s*param\s+([\w.]+)")
_CURLY_QUOTES = ("‘", "’", "“", "”", "„")
# The first line matches comments and correct strings. The named groups are strings with a curly quote.
_QUOTED_TEXT = re.compile(
    r"""--.*|/\*(?s:.*?)\*/|'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`[^`]*`"""
    r"""|['‘’](?P<single>[^‘’\n]*+)[‘’]|["“”„](?P<double>[^“”\n]*+)[“”]"""
    r"""|[‘’](?P<half_single>[^'\n]*+)'|[“”](?P<half_double>[^"\n]*+)\""""
)


def form_fields(script: Script, tables: Mapping[str, Table]) -> list[Parameter]:
    """Return a field for each parameter. An undeclared one gets the type of the column it is compared to."""
    names = script.parameter_names
    if len(names) > _MAX_FIELDS:
        raise InputError(f"The script has {len(names):,} parameters; a form takes {_MAX_FIELDS}.")
    inferred: dict[str, set[str]] = {}
    if set(names) - set(script.parameters):
        with suppress(InputError):
            for statement in parse_script(script.text, SCRIPT_NAME):
                for name, type_name in _infer_types(statement, tables):
                    inferred.setdefault(name, set()).add(type_name)

    def undeclared_field(name: str) -> Parameter:
        types = inferred.get(name, set())
        return parse_declaration(f"{name}: {types.pop()}") if len(types) == 1 else Parameter(name, ANY)

    return [script.parameters.get(name) or undeclared_field(name) for name in names]


def with_field_types(script: Script, fields: Iterable[Parameter]) -> Script:
    """Return the script with the types of its form, ready to run. Its text is unchanged."""
    return replace(script, parameters={field.name: field for field in fields if _needs_declaration(field)})


def format_field_type(field: Parameter) -> str:
    """Return a field's type as a `-- param` line writes it."""
    detail = field.period.pattern if field.period else ", ".join(field.choices)
    return f"{field.type}({detail})" if detail else field.type


def with_declarations(text: str, fields: Iterable[Parameter]) -> str:
    """Return the text with a `-- param` line in its header for each field, in place of any older one."""
    header, body = _split_header(text)
    declarations = {}
    for field in fields:
        default = "" if field.default is None else f" = {field.default}"
        if len(default.splitlines()) > 1:
            raise InputError(f"The default of {field.name} cannot have a line break.")
        line = f"-- param {field.name}: {format_field_type(field)}{default}\n"
        declarations[field.name] = line if _needs_declaration(field) else ""
    lines = [
        declarations.pop(match[1].lower(), line) if (match := _DECLARATION.match(line)) else line
        for line in header
    ]
    return "".join([*lines, *declarations.values(), body])


def text_to_save(script: Script, fields: Iterable[Parameter], defaults: Mapping[str, str]) -> str:
    """Return the script's text with the form's types and these defaults declared. No value decides a type."""
    fields = (replace(field, default=defaults.get(field.name, field.default)) for field in fields)
    return with_declarations(script.text, [f for f in fields if f != script.parameters.get(f.name)])


def first_comment(text: str) -> str:
    """Return the first comment of the header, which is the query's description."""
    return next(filter(None, map(_comment_text, _split_header(text)[0])), "")


def with_description(text: str, description: str, old: str = "") -> str:
    """Return the text with a description in place of the comment `old`, or else on top."""
    header, body = _split_header(text)
    description = " ".join(description.split())
    if description.lower().startswith("param "):
        raise InputError("A description cannot start with 'param', which declares a parameter.")
    comments = list(map(_comment_text, header))
    if description and description not in (" ".join(comment.split()) for comment in comments):
        if old and old in comments:
            header[comments.index(old)] = f"-- {description}\n"
        else:
            header.insert(0, f"-- {description}\n")
    return "".join([*header, body])


def is_curly_quote_at(text: str, line: int, column: int | None) -> bool:
    lines = text.split("\n")
    return bool(column and line <= len(lines) and lines[line - 1].startswith(_CURLY_QUOTES, column - 1))


def straighten_quotes(text: str) -> str:
    """Replace the curly quotes of pasted SQL. Those inside a string or a comment stay."""

    def straighten(match: re.Match[str]) -> str:
        if not match.lastgroup:
            return match[0]
        quote = "'" if match.lastgroup.endswith("single") else '"'
        return quote + match[match.lastgroup].replace(quote, f"\\{quote}") + quote

    return _QUOTED_TEXT.sub(straighten, text)


def _needs_declaration(field: Parameter) -> bool:
    return field.type != ANY or field.default is not None


def _comment_text(line: str) -> str:
    return "" if _DECLARATION.match(line) else line.strip().lstrip("-").strip()


def _split_header(text: str) -> tuple[list[str], str]:
    """Return the blank lines and comments at the top of a script, and the rest of it."""
    match = _HEADER.match(text)
    assert match
    return match[0].splitlines(keepends=True), text[match.end() :]


def _infer_types(statement: exp.Expr, tables: Mapping[str, Table]) -> Iterator[tuple[str, str]]:
    """Yield a parameter's name and a type for each use of it in a LIMIT or in a comparison with a column."""
    sources = [tables[name] for t in statement.find_all(exp.Table) if (name := full_name(t)) in tables]
    for node in statement.find_all(exp.Parameter, exp.Literal):
        quoted = PARAMETER.fullmatch(node.name) if node.is_string else None
        if not quoted and not isinstance(node, exp.Parameter):
            continue
        name, parent = (quoted[1] if quoted else node.name).lower(), node.parent
        if isinstance(parent, exp.Limit):
            yield name, "int"
        elif isinstance(parent, _COMPARISONS):
            for column in (child for child in parent.iter_expressions() if isinstance(child, exp.Column)):
                types = (_field_type(table, column.name) for table in sources)
                yield from ((name, type_name) for type_name in types if type_name)


def _field_type(table: Table, column_name: str) -> str | None:
    if not (column := table.find(column_name)):
        return None
    if table.period and column.name == table.partition_by[0]:
        period = table.period.of_first_column
        return f"{period.unit}({period.pattern})"
    if pa.types.is_date(column.type):
        return "day"
    if is_number(column.type):
        return "int" if pa.types.is_integer(column.type) else "decimal"
    return "string" if pa.types.is_string(column.type) else None
