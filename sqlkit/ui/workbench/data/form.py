"""A script's form: a typed field for each `${name}`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.interpreter import Script
from sqlkit.sql.files.parameters import ANY as ANY
from sqlkit.sql.files.parameters import Parameter, parse_declaration
from sqlkit.sql.parsing.parse import PARAMETER, parse_script
from sqlkit.sql.tables import Table, full_name
from sqlkit.sql.types import is_number

MOST_FIELDS = 60
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_HEADER = re.compile(r"(?:[ \t]*(?:--.*)?\n)*")
_DECLARED = re.compile(r"(?i)\s*--\s*param\s+([\w.]+)")


def fields(script: Script, tables: Mapping[str, Table]) -> list[Parameter]:
    """A field has its declared type, or else that of the column that it is compared with."""
    if len(script.parameter_names) > MOST_FIELDS:
        raise InputError(
            f"The script has {len(script.parameter_names):,} parameters; a form takes {MOST_FIELDS}."
        )
    implied: dict[str, set[str]] = {}
    if set(script.parameter_names) - set(script.parameters):
        with suppress(InputError):
            for statement in parse_script(script.text, "The SQL"):
                for name, kind in _implied_types(statement, tables):
                    implied.setdefault(name, set()).add(kind)

    def field(name: str) -> Parameter:
        kinds = implied.get(name, set())
        return parse_declaration(f"{name}: {kinds.pop()}") if len(kinds) == 1 else Parameter(name, ANY)

    return [script.parameters.get(name) or field(name) for name in script.parameter_names]


def typed(script: Script, form: Iterable[Parameter]) -> Script:
    return replace(script, parameters={field.name: field for field in form if _needs_declaring(field)})


def _needs_declaring(field: Parameter) -> bool:
    return field.type != ANY or field.default is not None


def type_text(field: Parameter) -> str:
    """As a declaration spells it."""
    detail = field.period.pattern if field.period else ", ".join(field.choices)
    return f"{field.type}({detail})" if detail else field.type


def with_declarations(text: str, form: Iterable[Parameter]) -> str:
    """The script, with a `-- param` line for each of these fields in its header."""
    header, body = _split(text)
    wanted = {}
    for field in form:
        default = "" if field.default is None else f" = {field.default}"
        if len(default.splitlines()) > 1:
            raise InputError(f"The default of {field.name} cannot have a line break.")
        wanted[field.name] = f"-- param {field.name}: {type_text(field)}{default}\n" * _needs_declaring(field)
    lines = [
        wanted.pop(found[1].lower(), line) if (found := _DECLARED.match(line)) else line for line in header
    ]
    return "".join([*lines, *wanted.values(), body])


def as_saved(script: Script, form: Iterable[Parameter], defaults: Mapping[str, str]) -> str:
    """The script, declaring the types that its form shows. A value never decides a type."""
    wanted = (replace(field, default=defaults.get(field.name, field.default)) for field in form)
    return with_declarations(script.text, [f for f in wanted if f != script.parameters.get(f.name)])


def first_comment(text: str) -> str:
    """The line of the header that describes the query. Others may follow it."""
    return next(filter(None, map(_comment, _split(text)[0])), "")


def with_description(text: str, description: str, old: str = "") -> str:
    """The description takes the place of the comment `old`, or else goes on top. Other comments stay."""
    header, body = _split(text)
    words = " ".join(description.split())
    if words.lower().startswith("param "):
        raise InputError("A description cannot start with 'param', which declares a parameter.")
    comments = list(map(_comment, header))
    if words and words not in (" ".join(comment.split()) for comment in comments):
        if old and old in comments:
            header[comments.index(old)] = f"-- {words}\n"
        else:
            header.insert(0, f"-- {words}\n")
    return "".join([*header, body])


def _comment(line: str) -> str:
    return "" if _DECLARED.match(line) else line.strip().lstrip("-").strip()


def _split(text: str) -> tuple[list[str], str]:
    found = _HEADER.match(text)
    assert found
    return found[0].splitlines(keepends=True), text[found.end() :]


def _implied_types(statement: exp.Expr, tables: Mapping[str, Table]) -> Iterator[tuple[str, str]]:
    read = [tables[name] for t in statement.find_all(exp.Table) if (name := full_name(t)) in tables]
    for node in statement.find_all(exp.Parameter, exp.Literal):
        quoted = PARAMETER.fullmatch(node.name) if node.is_string else None
        if not quoted and not isinstance(node, exp.Parameter):
            continue
        name, parent = (quoted[1] if quoted else node.name).lower(), node.parent
        if isinstance(parent, exp.Limit):
            yield name, "int"
        elif isinstance(parent, _COMPARISONS):
            for other in (each for each in parent.iter_expressions() if isinstance(each, exp.Column)):
                yield from ((name, kind) for table in read if (kind := _column_type(table, other.name)))


def _column_type(table: Table, name: str) -> str | None:
    if not (column := table.find(name)):
        return None
    if table.period and column.name == table.partition_by[0]:
        return f"{table.period.unit}({table.period.pattern})"
    if pa.types.is_date(column.type):
        return "day"
    if is_number(column.type):
        return "int" if pa.types.is_integer(column.type) else "decimal"
    return "string" if pa.types.is_string(column.type) else None
