"""The parts of Hive's grammar that sqlglot lacks."""

from sqlglot import exp
from sqlglot.parsers.hive import HiveParser
from sqlglot.tokens import TokenType


class HiveQLParser(HiveParser):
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
        # As if in a schema everywhere, or a char and a varchar would lose their length.
        return super()._parse_types(check_func, True, allow_identifiers, with_collation)

    def _parse_struct_types(self, type_required: bool = False) -> exp.Expr | None:
        """A field may be called `date` or `order`."""
        if not self._next or self._next.token_type != TokenType.COLON:
            return super()._parse_struct_types(type_required)
        name = self._parse_id_var(any_token=True)
        self._match(TokenType.COLON)
        return self._parse_column_def(name)

    def _parse_table_sample(self, as_modifier: bool = False) -> exp.TableSample | None:
        """Buckets may be made on several expressions, which then stand in a Tuple."""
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
