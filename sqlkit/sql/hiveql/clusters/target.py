"""One engine's spelling of names, literals, types and templates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.templates import Call, Template, parsed_template, templates
from sqlkit.sql.hiveql.values import INT, PLAIN_TYPES, STRING, VOID, Refusal, Value, family, in_hive
from sqlkit.sql.rewriting.for_hive import escape_strings

_FILES = {"spark": ("spark",), "trino": ("trino",), "presto": ("trino", "presto")}
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_ACCEPTS = {"int": _INTEGERS[:3], "bigint": _INTEGERS}
_STRING = re.compile(r"'(?:[^']|'')*'")
# A column, a lambda's variable or a literal, which costs nothing to repeat.
_SIMPLE = re.compile(r"""(?:[\w.]|"[^"]*"|`[^`]*`|'[^']*')+""")
_MOST_REPEATED = 240


class Target:
    """Spark, Trino or Presto. A Value that passes through here holds that engine's SQL."""

    def __init__(self, dialect: str) -> None:
        self.dialect, self.is_spark, self.title = dialect, dialect == "spark", dialect.capitalize()
        files = (templates(f"clusters/{file}") for file in ("common", *_FILES[dialect]))
        self._templates = {name: forms for file in files for name, forms in file.items()}
        self._parsed = cache(self._parse)

    @staticmethod
    @cache
    def of(dialect: str) -> "Target":
        return Target(dialect)

    def unknown(self, what: str) -> Refusal:
        return Refusal(f"{what} is not known to give Hive's answer on {self.title}")

    def name(self, name: str) -> str:
        return exp.Identifier(this=name, quoted=True).sql(self.dialect)

    def is_name(self, sql: str) -> bool:
        return sql[0] in '"`' and bool(_SIMPLE.fullmatch(sql))

    def text(self, value: str) -> Value:
        literal = exp.Literal.string(value)
        return Value((escape_strings(literal) if self.is_spark else literal).sql(self.dialect), STRING, value)

    def number(self, value: int | Decimal | float, kind: pa.DataType = INT) -> Value:
        if kind == INT and value >= 0:
            return Value(str(value), kind, value)
        spelt = format(value, "f") if isinstance(value, Decimal) else str(value).replace("inf", "Infinity")
        return Value(f"CAST('{spelt}' AS {self.type(kind)})", kind, value)

    def constant(self, value: Value) -> Value | None:
        if value.literal is None:
            return None
        return (
            self.text(value.literal)
            if isinstance(value.literal, str)
            else self.number(value.literal, value.type)
        )

    def null(self, kind: pa.DataType) -> Value:
        return Value("NULL" if kind == VOID else f"CAST(NULL AS {self.type(kind)})", kind)

    def type(self, kind: pa.DataType) -> str:
        start, end = "<>" if self.is_spark else "()"
        match name := family(kind):
            case "decimal":
                return f"DECIMAL({kind.precision}, {kind.scale})"
            case "array":
                return f"ARRAY{start}{self.type(kind.value_type)}{end}"
            case "map":
                return f"MAP{start}{self.type(kind.key_type)}, {self.type(kind.item_type)}{end}"
            case "struct":
                fields = ", ".join(f"{self.name(field.name)} {self.type(field.type)}" for field in kind)
                return f"{'STRUCT' if self.is_spark else 'ROW'}{start}{fields}{end}"
            case "string" | "void":
                return "STRING" if self.is_spark else "VARCHAR"
            case "binary":
                return "BINARY" if self.is_spark else "VARBINARY"
            case "float":
                return "REAL"
            case "timestamp":
                return "TIMESTAMP(6)" if self.dialect == "trino" else "TIMESTAMP"
        if name not in PLAIN_TYPES:
            raise self.unknown(f"the type {name}")
        return name.upper()

    def array(self, items: Sequence[str]) -> str:
        return ("array({})" if self.is_spark else "ARRAY[{}]").format(", ".join(items))

    def has(self, name: str) -> bool:
        """Whether there is a template of one of Hive's functions, and not just a helper of that name."""
        return any(form.result and form.text for form in self._templates.get(name, ()))

    def helper(self, name: str, /, *arguments: object, over: str = "", distinct: bool = False) -> str:
        (form,) = self._templates[name]
        return self._fill(form, list(map(str, arguments)), over, distinct)

    def fill(self, text: str, /, **arguments: str) -> str:
        """A template that depends on a pattern, and so is in no file."""
        form = Template("given", dict.fromkeys(arguments, ""), "", text)
        return self._fill(form, list(arguments.values()))

    def call(self, name: str, arguments: Sequence[Value], over: str = "", distinct: bool = False) -> Value:
        """The first of a function's templates that takes these arguments."""
        if not self.has(name):
            raise self.unknown(f"{name}()")
        for form in self._templates[name]:
            if len(form.parameters) != len(arguments):
                continue
            taken = [self._read_as(*pair) for pair in zip(form.parameters.values(), arguments, strict=True)]
            if len(ready := [value for value in taken if value]) == len(taken):
                sql = self._fill(form, [value.sql for value in ready], over, distinct)
                return Value(sql, ready[0].type if form.result == "same" else PLAIN_TYPES[form.result])
        raise self.unknown(f"{name}({', '.join(in_hive(value.type) for value in arguments)})")

    def read(self, kind: str, value: Value) -> Value:
        """`value` for a parameter of that type or reading."""
        if taken := self._read_as(kind, value):
            return taken
        raise self.unknown(f"reading {in_hive(value.type)} as {kind}")

    def _read_as(self, kind: str, value: Value) -> Value | None:
        if kind == "day" and (day := plain_day(value)):
            return day
        if readings := self._templates.get(f"as_{kind}"):
            for form in readings:
                if taken := self._read_as(form.parameters["x"], value):
                    changed = Value(self._fill(form, [taken.sql]), PLAIN_TYPES[form.result])
                    return taken if form.text == "{x}" else changed
            return None
        if value.type == VOID and kind in (*PLAIN_TYPES, "any"):
            return self.null(PLAIN_TYPES.get(kind, STRING))
        return value if kind == "any" or family(value.type) in _ACCEPTS.get(kind, (kind,)) else None

    def _parse(self, text: str) -> tuple[list[str | Call], dict[str, int]]:
        return parsed_template(
            _STRING.sub(lambda found: self.text(found[0][1:-1].replace("''", "'")).sql, text)
        )

    def _fill(self, form: Template, arguments: Sequence[str], over: str = "", distinct: bool = False) -> str:
        """A long argument that is needed twice is worked out once, or nested calls would double the SQL."""
        if not form.text:
            raise self.unknown(f"{form.name}()")
        body, uses = self._parsed(form.text)
        given = dict(zip(form.parameters, arguments, strict=True))
        costly = [name for name, sql in given.items() if name != "type" and not _SIMPLE.fullmatch(sql)]
        repeated = "".join(given[name] * (uses[name] - 1) for name in costly)
        # No aggregate, window or subquery may stand in a lambda.
        is_bound = "->" in form.text or len(repeated) > _MOST_REPEATED or is_random(repeated)
        if uses["over"] or not costly or not is_bound:
            return self._filled(body, {**given, "over": over, "distinct": "DISTINCT " * distinct})
        variable, values = f"_{form.name}", ", ".join(given[name] for name in costly)
        names = {costly[0]: variable}
        if len(costly) > 1:
            pairs = ", ".join(f"'{name}', {given[name]}" for name in costly)
            values = f"named_struct({pairs})" if self.is_spark else f"ROW({values})"
            names = {
                name: f"{variable}.`{name}`" if self.is_spark else f"{variable}[{place}]"
                for place, name in enumerate(costly, 1)
            }
        function = f"{variable} -> {self._filled(body, given | names)}"
        return f"element_at(transform({self.array([values])}, {function}), 1)"

    def _filled(self, body: list[str | Call], given: dict[str, str]) -> str:
        return "".join(
            self.helper(piece.name, *(self._filled(each, given).strip() for each in piece.arguments if each))
            if isinstance(piece, Call)
            else given[piece[1:-1]]
            if piece[0] == "{" and piece[-1] == "}"
            else piece
            for piece in body
        )


def is_random(sql: str) -> bool:
    return "rand()" in sql or "uuid()" in sql


def plain_day(value: Value) -> Value | None:
    """A constant such as '2019-07-25' needs no parsing, and lets the engine prune partitions."""
    if isinstance(value.literal, str) and re.fullmatch(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}", value.literal):
        with suppress(ValueError):
            return Value(f"DATE '{date.fromisoformat(value.literal)}'", PLAIN_TYPES["date"])
    return None
