"""Rewrite a tree so that Hive 1.1, or Spark, reads its SQL as it was meant."""

import re

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import refers_to
from sqlkit.sql.ddl import NEEDS_ESCAPE
from sqlkit.sql.parsing.grammar import SUFFIX
from sqlkit.sql.rewriting.render import render

_PLAIN_HINT = re.compile(r"/\*\+[\w\s(),.`]+\*/")
_MAX_LIST_LENGTH = 40


def rewrite_for_hive(tree: exp.Expr) -> None:
    _inline_ctes(tree)
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ):
            node.replace(_null_safe(node))
        elif isinstance(node, exp.Struct) and all(isinstance(e, exp.PropertyEQ) for e in node.expressions):
            parts = [part for e in node.expressions for part in (build.literal(e.name), e.expression)]
            node.replace(build.call("named_struct", *parts))
        elif isinstance(node, exp.Literal) and node.meta.get(build.EXACT):
            # Hive 1 reads a number with a point, or one too large for a bigint, as a double.
            node.replace(exp.Var(this=f"{node.this}BD"))
        elif isinstance(node, exp.Cast) and (suffix := node.meta_get(SUFFIX)) and node.this.is_number:
            # Hive converts a number to the type of the column next to it, but does not convert a cast.
            node.replace(exp.Var(this=f"{node.this.sql()}{suffix}"))
        elif isinstance(node, exp.Anonymous) and node.name.lower() == "grouping":
            # Hive 2.3 knows this one name only in lower case.
            keys = (render(escape_strings(key.copy()), "hive") for key in node.expressions)
            node.replace(exp.Var(this=f"grouping({', '.join(keys)})"))
        elif isinstance(node, exp.Hint):
            # sqlglot writes hints only for Spark, whose syntax for them is Hive's.
            text = node.sql("spark")
            node.replace(exp.Var(this=f" {text}") if _PLAIN_HINT.fullmatch(text) else None)


def inline_duplicate_ctes(tree: exp.Expr) -> None:
    """Inline the CTEs if two share a name. For Spark, sqlglot merges all WITH clauses into one."""
    names = [cte.alias.lower() for cte in tree.find_all(exp.CTE)]
    if len(set(names)) < len(names):
        _inline_ctes(tree)


def hide_long_in_lists(tree: exp.Expr) -> None:
    """Hide each long IN list from the metastore, which makes a chain of ORs of it and overflows its stack.

    Behind a CASE, the engine still prunes partitions by the list. The metastore gets only the range.
    """
    for node in list(tree.find_all(exp.In)):
        if len(node.expressions) > _MAX_LIST_LENGTH and isinstance(column := node.this, exp.Column):
            hidden = node.copy()
            hidden.set("this", exp.paren(build.when(column.is_(exp.null()).not_(), column)))
            texts = [value.name if value.is_string else "" for value in node.expressions]
            # Such values sort alike as text, as numbers and as dates.
            if len({re.sub("[0-9]", "0", text) for text in texts}) == 1 and texts[0][:1].isdigit():
                low, high = build.literal(min(texts)), build.literal(max(texts))
                node.replace(exp.paren(exp.and_(column >= low, column <= high, hidden)))
            else:
                node.replace(hidden)


def escape_strings(tree: exp.Expr) -> exp.Expr:
    """Write special characters in string literals as octal escapes.

    The server substitutes `${x}` and strips comments before it parses, and both steps can damage strings.
    """

    def escape(node: exp.Expr) -> exp.Expr:
        if not (isinstance(node, exp.Literal) and node.is_string and NEEDS_ESCAPE.search(node.this)):
            return node
        return exp.Var(this="'" + NEEDS_ESCAPE.sub(lambda m: f"\\{ord(m[0]):03o}", node.this) + "'")

    return tree.transform(escape, copy=False)


def _null_safe(node: exp.Binary) -> exp.Expr:
    # Hive's optimizer has turned `not (a <=> b)` into `a <> b`, and only Hive 3 reads sqlglot's syntax.
    left, right = exp.paren(node.left), exp.paren(node.right)
    both_null = exp.and_(left.is_(exp.null()), right.is_(exp.null()))
    same = exp.Coalesce(this=left.eq(right), expressions=[both_null])
    return same if isinstance(node, exp.NullSafeEQ) else exp.paren(exp.not_(same))


def _inline_ctes(tree: exp.Expr) -> None:
    """Replace each CTE with a subquery.

    Hive accepts WITH only at the start of a statement, and runs a CTE once per use in any case.
    """
    for clause in reversed(list(tree.find_all(exp.With))):
        query, ctes = clause.parent, list(clause.pop().expressions)
        assert query
        for number, cte in enumerate(ctes, 1):
            if cte.alias_column_names:
                raise InputError(f"Hive takes no list of columns after WITH {cte.alias}; name them with AS.")
            readers = [table for scope in (*ctes[number:], query) for table in scope.find_all(exp.Table)]
            for table in readers:
                if refers_to(table, cte):
                    inlined = build.relation(cte.this, table.alias_or_name)
                    inlined.set("joins", table.args.get("joins"))
                    table.replace(inlined)


_WIDE_DECIMAL = "sqlkit_wide_decimal"


def lossless_cast(value: exp.Expr, kind: pa.DataType, to: exp.DType) -> exp.Expr:
    """Cast a value of type `kind` without losing digits, on any engine.

    Hive casts a decimal to text or a double through decimal(38, 18), so further digits are lost or give
    NULL.
    """
    cast = exp.Cast(this=value.copy(), to=exp.DataType(this=to))
    if pa.types.is_decimal(kind) and (kind.scale > 18 or kind.precision - kind.scale > 20):
        cast.meta[_WIDE_DECIMAL] = True
    return cast


def keep_digits_on_hive(tree: exp.Expr) -> None:
    """Send each wide decimal of a `lossless_cast` through concat(), which keeps all its digits."""
    for cast in [cast for cast in tree.find_all(exp.Cast) if cast.meta.get(_WIDE_DECIMAL)]:
        cast.set("this", build.call("concat", cast.this, build.literal("")))
