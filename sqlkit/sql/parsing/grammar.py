"""The parts of Hive's grammar that sqlglot lacks."""

from typing import Any

from sqlglot import exp
from sqlglot.parsers.hive import HiveParser
from sqlglot.tokens import TokenType

_UNITS = {unit + end for unit in ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND") for end in ("", "S")}
_SUFFIXES = ("Y", "S", "L", "D")
SUFFIX = "sqlkit_suffix"
"""sqlglot parses a number such as 0.1D as a cast. This `meta` key of the cast holds the suffix."""


class HiveQLParser(HiveParser):
    # Otherwise `d - interval 1 day + 2 hours` would subtract both.
    SUPPORTS_MULTI_PART_INTERVAL_ADD = False

    def build_cast(self, strict: bool, **parts: Any) -> exp.Expr:
        cast = super().build_cast(strict, **parts)
        if cast.this.is_number and (suffix := self._prev.text.upper()) in _SUFFIXES:
            cast.meta[SUFFIX] = suffix
        return cast

    def _parse_type(
        self, parse_interval: bool = True, fallback_to_identifier: bool = False
    ) -> exp.Expr | None:
        """Read `30 days` as an interval, even without the word INTERVAL."""
        if (
            parse_interval
            and self._curr
            and self._next
            and self._curr.token_type in (TokenType.NUMBER, TokenType.STRING)
            and self._next.token_type not in (TokenType.STRING, TokenType.IDENTIFIER)
            and self._next.text.upper() in _UNITS
            and not self._follows_interval()
        ):
            count, unit = self._curr.text, self._next.text.upper().removesuffix("S")
            self._advance(2)
            return self.expression(exp.Interval(this=exp.Literal.string(count), unit=exp.var(unit)))
        return super()._parse_type(parse_interval, fallback_to_identifier)

    def _follows_interval(self) -> bool:
        before = [token.token_type for token in self._tokens[max(self._index - 2, 0) : self._index]]
        signs = (TokenType.DASH, TokenType.PLUS)
        return [kind for kind in before if kind not in signs][-1:] == [TokenType.INTERVAL]

    def _parse_partition_and_order(self) -> tuple[list[exp.Expr], exp.Expr | None]:
        """Read a window's CLUSTER BY as both PARTITION BY and ORDER BY."""
        if not self._match(TokenType.CLUSTER_BY):
            return super()._parse_partition_and_order()
        keys = self._parse_csv(self._parse_assignment)
        return keys, exp.Order(expressions=[exp.Ordered(this=key.copy(), nulls_first=True) for key in keys])

    def _parse_types(
        self,
        check_func: bool = False,
        schema: bool = False,
        allow_identifiers: bool = True,
        with_collation: bool = False,
    ) -> exp.Expr | None:
        if not check_func and self._match_text_seq("UNIONTYPE", "<"):
            members = self._parse_csv(self._parse_types)
            if not self._match(TokenType.GT):
                self.raise_error("Expecting >")
            return exp.DataType(this=exp.DType.UNION, expressions=members, nested=True)
        if not check_func and self._match_text_seq("TIMESTAMP_NS"):
            return exp.DataType(this=exp.DType.TIMESTAMP_NS)
        # Always pass schema=True. Otherwise a char or a varchar would lose its length.
        return super()._parse_types(check_func, True, allow_identifiers, with_collation)

    def _parse_struct_types(self, type_required: bool = False) -> exp.Expr | None:
        """Allow a keyword such as `date` or `order` as a field's name."""
        if not self._next or self._next.token_type != TokenType.COLON:
            return super()._parse_struct_types(type_required)
        name = self._parse_id_var(any_token=True)
        self._match(TokenType.COLON)
        return self._parse_column_def(name)

    def _parse_table_sample(self, as_modifier: bool = False) -> exp.TableSample | None:
        """Allow several expressions after ON. They are returned as a Tuple."""
        if not self._match_text_seq("TABLESAMPLE", "(", "BUCKET"):
            return super()._parse_table_sample(as_modifier)
        bucket = self._parse_number()
        count = self._parse_number() if self._match_text_seq("OUT", "OF") else None
        if not bucket or not count:
            self.raise_error("Expected TABLESAMPLE (BUCKET x OUT OF y)")
        keys = self._parse_csv(self._parse_disjunction) if self._match(TokenType.ON) else []
        self._match_r_paren()
        key = exp.Tuple(expressions=keys) if len(keys) > 1 else next(iter(keys), None)
        return exp.TableSample(bucket_numerator=bucket, bucket_denominator=count, bucket_field=key)
