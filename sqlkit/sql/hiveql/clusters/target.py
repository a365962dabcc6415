"""How one engine writes names, literals and types, and its templates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.templates import (
    ACCEPTED_INTEGERS,
    HelperCall,
    Template,
    expand,
    load_templates,
    parse_template,
)
from sqlkit.sql.hiveql.values import INT, PRIMITIVE_TYPES, STRING, VOID, Value, family, hive_name
from sqlkit.sql.rewriting.for_hive import escape_strings

_FILES = {"spark": ("spark",), "trino": ("trino",), "presto": ("trino", "presto")}
_STRING = re.compile(r"'(?:[^']|'')*'")
# A column, a lambda's variable or a literal, which costs nothing to repeat.
_SIMPLE = re.compile(r"""(?:[\w.]|"[^"]*"|`[^`]*`|'[^']*')+""")
_MAX_REPEATED_CHARACTERS = 240


class TargetEngine:
    """Spark, Trino or Presto. The second pass makes every piece of SQL through it.

    A `Value` that it takes or returns holds that engine's SQL, not DuckDB's.
    """

    def __init__(self, dialect: str) -> None:
        self.dialect, self.is_spark, self.title = dialect, dialect == "spark", dialect.capitalize()
        files = (load_templates(f"clusters/{file}") for file in ("common", *_FILES[dialect]))
        self._templates = {name: forms for file in files for name, forms in file.items()}
        self._parse_cached = cache(self._parse)

    @staticmethod
    @cache
    def of(dialect: str) -> "TargetEngine":
        return TargetEngine(dialect)

    def refusal(self, what: str) -> Refusal:
        return DialectRefusal(f"{what} is not known to give Hive's answer on {self.title}")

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
        formatted = (
            format(value, "f") if isinstance(value, Decimal) else str(value).replace("inf", "Infinity")
        )
        return Value(f"CAST('{formatted}' AS {self.type(kind)})", kind, value)

    def constant(self, value: Value) -> Value | None:
        """Return `value` as this engine's literal, or None if it is not a constant."""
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
        if name not in PRIMITIVE_TYPES:
            raise self.refusal(f"the type {name}")
        return name.upper()

    def array(self, items: Sequence[str]) -> str:
        return ("array({})" if self.is_spark else "ARRAY[{}]").format(", ".join(items))

    def has(self, name: str) -> bool:
        """Return whether one of Hive's functions has a template. A helper of that name does not count."""
        return any(template.result and template.text for template in self._templates.get(name, ()))

    def helper(self, name: str, /, *arguments: object, over: str = "", distinct: bool = False) -> str:
        (template,) = self._templates[name]
        return self._fill(template, list(map(str, arguments)), over, distinct)

    def fill(self, text: str, /, **arguments: str) -> str:
        """Fill a template that is built at run time, for example from a date pattern."""
        template = Template("given", dict.fromkeys(arguments, ""), "", text)
        return self._fill(template, list(arguments.values()))

    def call(self, name: str, arguments: Sequence[Value], over: str = "", distinct: bool = False) -> Value:
        """Fill the first of a function's templates that accepts these arguments."""
        if not self.has(name):
            raise self.refusal(f"{name}()")
        for template in self._templates[name]:
            if len(template.parameters) != len(arguments):
                continue
            coerced = [
                self._try_coerce(*pair) for pair in zip(template.parameters.values(), arguments, strict=True)
            ]
            if len(accepted := [value for value in coerced if value]) == len(coerced):
                sql = self._fill(template, [value.sql for value in accepted], over, distinct)
                return Value(
                    sql, accepted[0].type if template.result == "same" else PRIMITIVE_TYPES[template.result]
                )
        raise self.refusal(f"{name}({', '.join(hive_name(value.type) for value in arguments)})")

    def coerce(self, kind: str, value: Value) -> Value:
        """Convert `value` for a parameter of type `kind`, or refuse it."""
        if coerced := self._try_coerce(kind, value):
            return coerced
        raise self.refusal(f"reading {hive_name(value.type)} as {kind}")

    def _try_coerce(self, kind: str, value: Value) -> Value | None:
        if kind == "day" and (day := date_literal(value)):
            return day
        if coercions := self._templates.get(f"as_{kind}"):
            for template in coercions:
                if coerced := self._try_coerce(template.parameters["x"], value):
                    changed = Value(self._fill(template, [coerced.sql]), PRIMITIVE_TYPES[template.result])
                    return coerced if template.text == "{x}" else changed
            return None
        if value.type == VOID and kind in (*PRIMITIVE_TYPES, "any"):
            return self.null(PRIMITIVE_TYPES.get(kind, STRING))
        return value if kind == "any" or family(value.type) in ACCEPTED_INTEGERS.get(kind, (kind,)) else None

    def _parse(self, text: str) -> tuple[list[str | HelperCall], dict[str, int]]:
        return parse_template(
            _STRING.sub(lambda match: self.text(match[0][1:-1].replace("''", "'")).sql, text)
        )

    def _fill(
        self, template: Template, arguments: Sequence[str], over: str = "", distinct: bool = False
    ) -> str:
        """Return the SQL. A long, repeated argument is evaluated once, or nesting would double it."""
        if not template.text:
            raise self.refusal(f"{template.name}()")
        body, uses = self._parse_cached(template.text)
        sql_of = dict(zip(template.parameters, arguments, strict=True))
        costly = [name for name, sql in sql_of.items() if name != "type" and not _SIMPLE.fullmatch(sql)]
        repeated = "".join(sql_of[name] * (uses[name] - 1) for name in costly)
        # No aggregate, window or subquery is allowed inside a lambda.
        is_bound = "->" in template.text or len(repeated) > _MAX_REPEATED_CHARACTERS or is_random(repeated)
        if uses["over"] or not costly or not is_bound:
            return expand(body, {**sql_of, "over": over, "distinct": "DISTINCT " * distinct}, self.helper)
        variable, values = f"_{template.name}", ", ".join(sql_of[name] for name in costly)
        names = {costly[0]: variable}
        if len(costly) > 1:
            pairs = ", ".join(f"'{name}', {sql_of[name]}" for name in costly)
            values = f"named_struct({pairs})" if self.is_spark else f"ROW({values})"
            names = {
                name: f"{variable}.`{name}`" if self.is_spark else f"{variable}[{place}]"
                for place, name in enumerate(costly, 1)
            }
        function = f"{variable} -> {expand(body, sql_of | names, self.helper)}"
        return f"element_at(transform({self.array([values])}, {function}), 1)"


def is_random(sql: str) -> bool:
    return "rand()" in sql or "uuid()" in sql


def date_literal(value: Value) -> Value | None:
    """Return a constant such as '2019-07-25' as a DATE literal, which lets the engine prune partitions."""
    if isinstance(value.literal, str) and re.fullmatch(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}", value.literal):
        with suppress(ValueError):
            return Value(f"DATE '{date.fromisoformat(value.literal)}'", PRIMITIVE_TYPES["date"])
    return None
