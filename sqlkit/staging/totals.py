"""How a measure's values in several rows or partitions make one total, in SQL and in Python."""

from collections.abc import Collection, Mapping, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Literal

from msgspec import Struct, structs
from sqlglot import exp

from sqlkit.sql import build

Number = Decimal | int
Measures = dict[str, Number | None]
"""Values by measure. A minimum, a maximum or an average of no values is None."""
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)


class Rule(Struct, frozen=True, omit_defaults=True):
    """How to total one measure. A measure that has no rule is summed."""

    kind: Literal["sum", "min", "max", "avg", "distinct", "overlapping"] = "sum"
    """`distinct` is a count whose values may recur in other partitions, and `overlapping` in other rows."""
    weight: str = ""
    """For an average, the measure that counts its values. Without one, averages have no total."""
    sum: str = ""
    """For an average, the measure that sums its values. That is more exact than a rounded average."""
    places: int | None = None

    @property
    def is_nullable(self) -> bool:
        return self.kind in ("min", "max", "avg")

    @property
    def lacks_weight(self) -> bool:
        return self.kind == "avg" and not self.weight

    def basis(self, partition_count: int) -> str:
        """Say what `combine` returns, where that is not the measure itself."""
        if self.kind == "distinct" and partition_count > 1:
            return "mean per partition"
        return "sum of rows" if self.kind == "overlapping" else ""

    def limited_to(self, names: Collection[str]) -> "Rule":
        """Return the rule for a table that has only these measures."""
        lacking = (field for field in ("weight", "sum") if getattr(self, field) not in names)
        return structs.replace(self, **dict.fromkeys(lacking, ""))

    def aggregate(self, name: str) -> exp.Expr:
        """Return the SQL that totals the column `name`. The caller knows whether counts may be summed."""
        value = build.column(name)
        if self.lacks_weight:
            return build.when(exp.Min(this=value).eq(exp.Max(this=value.copy())), exp.Max(this=value.copy()))
        if self.kind != "avg":
            return {"min": exp.Min, "max": exp.Max}.get(self.kind, exp.Sum)(this=value)
        weight = build.column(self.weight)
        amount = build.column(self.sum) if self.sum else exp.cast(value, exp.DType.DOUBLE) * weight
        return quotient(exp.Sum(this=amount), exp.Sum(this=weight.copy()))

    def combine(self, name: str, rows: Sequence[Mapping[str, Number | None]]) -> Number | None:
        """Return the total of the measure `name` over `rows`, one for each partition."""
        values = [value for row in rows if (value := row.get(name)) is not None]
        if not self.is_nullable:
            total = sum(values)
            return mean(total, len(rows)) if self.kind == "distinct" and len(rows) > 1 else total
        if nans := [value for value in values if value != value]:
            return nans[0]
        if len(set(values)) < 2:
            return values[0] if values else None
        if self.kind != "avg":
            return (min if self.kind == "min" else max)(values)
        if not (weight := sum(row.get(self.weight) or 0 for row in rows)):
            return None
        amounts = (
            _exact(row[self.sum]) if self.sum in row else _exact(row.get(name)) * _exact(row.get(self.weight))
            for row in rows
        )
        return self.number(_WIDE.divide(sum(amounts), _exact(weight)))

    def number(self, value: object) -> Number | None:
        """Convert an engine's result. An average is rounded as its column is."""
        if value is None:
            return None if self.is_nullable else 0
        if isinstance(value, int):
            return value
        # A sum of doubles depends on the order of its terms in the last digits.
        number = Decimal(f"{value:.13g}" if isinstance(value, float) else str(value))
        if self.kind != "avg" or not number.is_finite():
            return number
        if self.places is None:
            return Decimal(f"{float(number):.13g}")
        return number.quantize(Decimal(1).scaleb(-self.places), context=_WIDE)


SUM = Rule()


def quotient(total: exp.Expr, count: exp.Expr) -> exp.Expr:
    """Return an average. It is a double, since each engine gives a quotient of decimals another scale."""
    return build.when(count > 0, exp.Div(this=exp.cast(total, exp.DType.DOUBLE), expression=count.copy()))


def mean(count: Number, partitions: int) -> Decimal:
    return round(Decimal(count) / max(partitions, 1), 2)


def _exact(value: Number | None) -> Decimal:
    return Decimal(str(value or 0))
