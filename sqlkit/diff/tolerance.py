"""The tolerance of a diff: how far apart two numbers may be and still count as equal."""

import re
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Decimal

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.rewriting.for_hive import lossless_cast
from sqlkit.sql.types import sql_type

_PATTERN = re.compile(r"±?\s*((?:[0-9]{1,30}\.?[0-9]{0,38}|\.[0-9]{1,38})(?:[eE][+-]?[0-9]{1,2})?)\s*(%?)")
# In doubles, 1.01 - 1.00 is a little more than 0.01.
_MARGIN = Decimal("1.000000001")
_EXACT = Context(prec=200, rounding=ROUND_DOWN)


@dataclass(frozen=True)
class Tolerance:
    amount: Decimal = Decimal(0)
    relative: bool = False
    """If True, `amount` is a share of the old value."""

    @classmethod
    def parse(cls, text: object) -> "Tolerance":
        if not (match := _PATTERN.fullmatch(str(text or 0).strip() or "0")):
            raise InputError(
                f"The tolerance '{text}' is neither an amount, such as 0.01, nor a share, such as 0.5%. "
                "Write it with a decimal point and no sign."
            )
        return cls(Decimal(match[1]) / (100 if match[2] else 1), bool(match[2]))

    def __bool__(self) -> bool:
        return bool(self.amount)

    def covers(self, before: exp.Expr, after: exp.Expr, kind: pa.DataType) -> exp.Expr:
        """Build a condition that is true if two values of the type `kind` are within the tolerance."""
        allowed = _double(self.amount * _MARGIN)
        if self.relative:
            allowed = allowed * exp.Abs(this=lossless_cast(before, kind, exp.DType.DOUBLE))
        if self.relative or pa.types.is_floating(kind):
            return exp.paren(difference(before, after, kind)) <= allowed
        scale = kind.scale if pa.types.is_decimal(kind) else 0
        # In the column's own scale, the comparison needs no more digits than an engine has.
        amount = min(self.amount, Decimal(10) ** (37 - scale))
        digits = format(amount.quantize(Decimal(1).scaleb(-scale), context=_EXACT), "f")
        limit = exp.Cast(this=build.literal(digits), to=sql_type(pa.decimal128(38, scale)))
        return build.when(
            _difference_fits(before, after, kind), _exact_difference(before, after, kind) <= limit
        )


def difference(before: exp.Expr, after: exp.Expr, kind: pa.DataType) -> exp.Expr:
    """Build the absolute difference as a double. It is NULL if either value is NULL, NaN or infinite."""
    rough = _rough_difference(before, after, kind)
    if pa.types.is_floating(kind):
        return build.when(rough <= _double(Decimal("1.7e308")), rough)
    exact = lossless_cast(_exact_difference(before, after, kind), kind, exp.DType.DOUBLE)
    return build.when(_difference_fits(before, after, kind), exact, rough)


def _difference_fits(before: exp.Expr, after: exp.Expr, kind: pa.DataType) -> exp.Expr:
    """Build a condition that is true if the exact difference fits a decimal."""
    scale = kind.scale if pa.types.is_decimal(kind) else 0
    return _rough_difference(before, after, kind) < _double(9 * Decimal(10) ** (37 - scale))


def _exact_difference(before: exp.Expr, after: exp.Expr, kind: pa.DataType) -> exp.Expr:
    wide = sql_type(pa.decimal128(38, kind.scale) if pa.types.is_decimal(kind) else pa.decimal128(20, 0))
    return exp.Abs(this=exp.Cast(this=after.copy(), to=wide) - exp.Cast(this=before.copy(), to=wide.copy()))


def _rough_difference(before: exp.Expr, after: exp.Expr, kind: pa.DataType) -> exp.Expr:
    return exp.Abs(
        this=lossless_cast(after, kind, exp.DType.DOUBLE) - lossless_cast(before, kind, exp.DType.DOUBLE)
    )


def _double(number: Decimal) -> exp.Expr:
    return exp.cast(build.literal(repr(float(number))), exp.DType.DOUBLE)
