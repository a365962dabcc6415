"""Rewrite a tree so that it renders as SQL that Hive 1.1, or Spark, reads as it was meant."""

import re

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import refers_to
from sqlkit.sql.parsing.grammar import SUFFIX
from sqlkit.sql.rewriting.render import render

_NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\x7f\\';]|(?<=\$)\{")
_PLAIN_HINT = re.compile(r"/\*\+[\w\s(),.`]+\*/")
_LONGEST_LIST = 40


def rewrite_for_hive(tree: exp.Expr) -> None:
    _inline_steps(tree)
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ):
            node.replace(_null_safe(node))
        elif isinstance(node, exp.Struct) and all(isinstance(e, exp.PropertyEQ) for e in node.expressions):
            parts = [part for e in node.expressions for part in (build.literal(e.name), e.expression)]
            node.replace(build.call("named_struct", *parts))
        elif isinstance(node, exp.Literal) and node.meta.get(build.EXACT):
            # Hive 1 reads a number with a point, or one too great for a bigint, as a double.
            node.replace(exp.Var(this=f"{node.this}BD"))
        elif isinstance(node, exp.Cast) and (suffix := node.meta_get(SUFFIX)) and node.this.is_number:
            # Beside a column, Hive gives a number that column's type. It does not do so for a cast.
            node.replace(exp.Var(this=f"{node.this.sql()}{suffix}"))
        elif isinstance(node, exp.Anonymous) and node.name.lower() == "grouping":
            # Hive 2.3 knows this one name only in lower case.
            keys = (render(escape_strings(key.copy()), "hive") for key in node.expressions)
            node.replace(exp.Var(this=f"grouping({', '.join(keys)})"))
        elif isinstance(node, exp.Hint):
            # sqlglot writes hints only for Spark, whose spelling is Hive's.
            text = node.sql("spark")
            node.replace(exp.Var(this=f" {text}") if _PLAIN_HINT.fullmatch(text) else None)


def inline_duplicate_ctes(tree: exp.Expr) -> None:
    """For Spark, sqlglot joins all WITH clauses into one, where no name may come twice."""
    names = [step.alias.lower() for step in tree.find_all(exp.CTE)]
    if len(set(names)) < len(names):
        _inline_steps(tree)


def hide_long_in_lists(tree: exp.Expr) -> None:
    """A metastore makes a chain of ORs of a list of partitions, and a long one overflows its stack.

    Behind a CASE, the list is left for the engine to prune by. The metastore gets just the range.
    """
    for node in list(tree.find_all(exp.In)):
        if len(node.expressions) > _LONGEST_LIST and isinstance(column := node.this, exp.Column):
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
    """Spell awkward characters by their codes.

    The server replaces `${x}` and strips comments before it parses, and neither step knows strings well.
    """

    def spell(node: exp.Expr) -> exp.Expr:
        if not (isinstance(node, exp.Literal) and node.is_string and _NEEDS_ESCAPE.search(node.this)):
            return node
        return exp.Var(this="'" + _NEEDS_ESCAPE.sub(lambda m: f"\\{ord(m[0]):03o}", node.this) + "'")

    return tree.transform(spell, copy=False)


def _null_safe(node: exp.Binary) -> exp.Expr:
    # Hive's optimizer has turned `not (a <=> b)` into `a <> b`, and sqlglot spells it as only Hive 3 does.
    left, right = exp.paren(node.left), exp.paren(node.right)
    both_null = exp.and_(left.is_(exp.null()), right.is_(exp.null()))
    same = exp.Coalesce(this=left.eq(right), expressions=[both_null])
    return same if isinstance(node, exp.NullSafeEQ) else exp.paren(exp.not_(same))


def _inline_steps(tree: exp.Expr) -> None:
    """Hive takes WITH only at the start of a statement, and runs a step once per use in any case."""
    for clause in reversed(list(tree.find_all(exp.With))):
        query, steps = clause.parent, list(clause.pop().expressions)
        assert query
        for number, step in enumerate(steps, 1):
            if step.alias_column_names:
                raise InputError(f"Hive takes no list of columns after WITH {step.alias}; name them with AS.")
            users = [table for scope in (*steps[number:], query) for table in scope.find_all(exp.Table)]
            for table in users:
                if refers_to(table, step):
                    inlined = build.relation(step.this, table.alias_or_name)
                    inlined.set("joins", table.args.get("joins"))
                    table.replace(inlined)


_WIDE = "sqlkit_wide_decimal"


def lossless_cast(value: exp.Expr, kind: pa.DataType, to: exp.DType) -> exp.Expr:
    """A cast of a value of `kind` that sees all its digits, on any engine."""
    cast = exp.Cast(this=value.copy(), to=exp.DataType(this=to))
    if pa.types.is_decimal(kind) and (kind.scale > 18 or kind.precision - kind.scale > 20):
        cast.meta[_WIDE] = True
    return cast


def keep_digits_on_hive(tree: exp.Expr) -> None:
    for cast in [cast for cast in tree.find_all(exp.Cast) if cast.meta.get(_WIDE)]:
        cast.set("this", build.call("concat", cast.this, build.literal("")))
