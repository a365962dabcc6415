"""Compute Hive's hash function in SQL, for the engines that have a different one or none.

Every step uses bigints and is cut to 32 bits, so that nothing overflows. Text is split as hex digits.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import count

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.types import UNION_TAG, format_type

_SEED = 104_729
_SMALL_INTEGERS = (exp.DType.TINYINT, exp.DType.SMALLINT, exp.DType.INT)
_SAME_WIDTH = {exp.DType.FLOAT: exp.DType.INT, exp.DType.DOUBLE: exp.DType.BIGINT}
_TIMESTAMPS = (exp.DType.TIMESTAMP, exp.DType.TIMESTAMP_NS)

_Operand = exp.Expr | int | str


def hive_hash(arguments: Sequence[tuple[exp.Expr, exp.DataType]], dialect: str, version: int = 1) -> exp.Expr:
    """Return `hash(...)`, or for version 2 `murmur_hash(...)`, of values paired with their Hive types."""
    hasher = _Hasher(dialect)
    hash_one = hasher.murmur if version == 2 else hasher.java
    combined = _combine([hash_one(value, kind) for value, kind in arguments])
    return exp.cast(_signed(combined, 32), exp.DType.INT)


class _Hasher:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._numbers = count()

    def java(self, value: exp.Expr, kind: exp.DataType) -> exp.Expr:
        """Hash a value by version 1: mostly Java's hashCode, and 0 for NULL."""
        return _call("coalesce", self._java(value, kind), 0)

    def murmur(self, value: exp.Expr, kind: exp.DataType) -> exp.Expr:
        if kind.this == exp.DType.TEXT:
            digits = self._hex(value, text=True)
        elif kind.this == exp.DType.INT:
            digits = self._hex_of_word(_bigint(value))
        elif kind.this == exp.DType.BIGINT:
            halves = self._hex_of_word(self._shift_right(value, 32)), self._hex_of_word(value)
            digits = exp.DPipe(this=halves[0], expression=halves[1])
        else:
            raise InputError(
                f"Hive's hash for bucketing_version 2 is known here for int, bigint and string, "
                f"not for {format_type(kind)}."
            )
        return _call("coalesce", self._let(digits, self._murmur3), 0)

    def _java(self, value: exp.Expr, kind: exp.DataType) -> exp.Expr:
        this = kind.this
        if this == exp.DType.NULL:
            return _bigint(0)
        if this in _SMALL_INTEGERS:
            return _low_bits(_bigint(value))
        if this == exp.DType.BOOLEAN:
            return _bigint(exp.cast(value, exp.DType.INT))
        if this == exp.DType.BIGINT:
            return self._let(_bigint(value), self._mix_halves)
        if this == exp.DType.DATE:
            first = exp.cast(build.literal("1970-01-01"), exp.DType.DATE)
            spark = self._dialect == "spark"
            return _low_bits(
                _bigint(_call("datediff", value, first) if spark else _call("date_diff", "day", first, value))
            )
        if this in (exp.DType.TEXT, exp.DType.VARCHAR, exp.DType.CHAR, exp.DType.BINARY):
            text = _call("rtrim", value) if this == exp.DType.CHAR else value
            pairs = self._split(self._hex(text, text=this != exp.DType.BINARY), 2)
            # All but a string start from 1, as Hadoop's own types do.
            return self._polynomial(self._map(pairs, self._byte), int(this != exp.DType.TEXT))
        if self._dialect == "duckdb" and (hashed := self._only_on_duckdb(value, kind)):
            return hashed
        raise InputError(f"Hive's hash of a {format_type(kind)} cannot be computed on {self._dialect}.")

    def _only_on_duckdb(self, value: exp.Expr, kind: exp.DataType) -> exp.Expr | None:
        this, inner = kind.this, kind.expressions
        if this in _SAME_WIDTH:
            bits = exp.cast(exp.cast(exp.cast(value, this), exp.DType.BIT), _SAME_WIDTH[this])
            return self._java(bits, exp.DataType(this=_SAME_WIDTH[this]))
        if this in _TIMESTAMPS:
            return self._let(value, self._time)
        if this == exp.DType.ARRAY:
            return self._polynomial(self._map(value, lambda item: self.java(item, inner[0])), 0)
        if this == exp.DType.MAP:
            return _low_bits(
                _bigint(_call("list_sum", self._map(_call("map_entries", value), self._entry(*inner))))
            )
        if this == exp.DType.STRUCT and inner[0].name != UNION_TAG:
            return self._let(value, lambda row: _combine([self._field(row, f.name, f.kind) for f in inner]))
        return None

    def _field(self, row: exp.Expr, name: str, kind: exp.DataType) -> exp.Expr:
        return self.java(_call("struct_extract", row, name), kind)

    def _entry(self, key: exp.DataType, item: exp.DataType) -> Callable[[exp.Expr], exp.Expr]:
        return lambda entry: _xor(self._field(entry, "key", key), self._field(entry, "value", item))

    def _time(self, time: exp.Expr) -> exp.Expr:
        """Hash a timestamp. Hive packs the seconds above 30 bits of nanoseconds."""
        plain = exp.cast(time.copy(), exp.DType.TEXT)
        nanos = _bigint(_call("rpad", _call("split_part", plain, ".", 2), 9, "0"))
        seconds = _bigint(_call("epoch", exp.cast(_call("split_part", plain, ".", 1), exp.DType.TIMESTAMP)))
        low = _op(exp.BitwiseOr, _op(exp.Mul, _op(exp.BitwiseAnd, seconds, 3), 2**30), nanos)
        return _low_bits(_xor(self._shift_right(seconds, 2), low))

    def _mix_halves(self, number: exp.Expr) -> exp.Expr:
        return _low_bits(_xor(number, self._shift_right(number, 32)))

    def _polynomial(self, numbers: exp.Expr, start: int) -> exp.Expr:
        return self._fold(numbers, start, lambda so_far, number: _combine([so_far, number]))

    def _murmur3(self, digits: exp.Expr) -> exp.Expr:
        """Apply Hive's Murmur3, which reads the bytes after the last full word as signed."""
        length = _bigint(_call("length", digits))
        words = self._map(self._split(digits, 8), lambda word: self._scramble(self._little_endian(word)))
        body = self._fold(
            words,
            _SEED,
            lambda so_far, word: _low_bits(
                _op(exp.Add, _multiply(self._rotate_left(_xor(so_far, word), 13), 5), 0xE6546B64)
            ),
        )
        rest = _call("substr", digits, _op(exp.Add, _op(exp.BitwiseAnd, length, -8), 1))
        tail = self._let(
            _call("rpad", rest, 6, "0"),
            lambda padded: reduce(
                _xor, (_multiply(self._byte(_call("substr", padded, 2 * n + 1, 2)), 256**n) for n in range(3))
            ),
        )
        state = _xor(_xor(body, self._scramble(tail)), self._shift_right(length, 1))
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            state = _multiply(self._xor_shift(state, shift), factor)
        return state

    def _xor_shift(self, word: exp.Expr, shift: int) -> exp.Expr:
        return self._let(word, lambda x: _xor(x, self._shift_right(x, shift)))

    def _scramble(self, word: exp.Expr) -> exp.Expr:
        return _multiply(self._rotate_left(_multiply(word, 0xCC9E2D51), 15), 0x1B873593)

    def _rotate_left(self, word: exp.Expr, bits: int) -> exp.Expr:
        return self._let(
            word, lambda x: _op(exp.BitwiseOr, _multiply(x, 2**bits), self._shift_right(x, 32 - bits))
        )

    def _little_endian(self, digits: exp.Expr) -> exp.Expr:
        return self._number(_call("concat", *(_call("substr", digits, start, 2) for start in (7, 5, 3, 1))))

    def _byte(self, digits: exp.Expr) -> exp.Expr:
        return _signed(self._number(digits), 8)

    def _for_dialect(self, duckdb: exp.Expr, spark: exp.Expr, trino: exp.Expr) -> exp.Expr:
        return {"duckdb": duckdb, "spark": spark}.get(self._dialect, trino)

    def _hex(self, value: exp.Expr, text: bool) -> exp.Expr:
        if self._dialect in ("duckdb", "spark"):
            return _call("hex", exp.cast(value, exp.DType.TEXT) if text else value)
        return _call("to_hex", _call("to_utf8", exp.cast(value, exp.DType.TEXT)) if text else value)

    def _hex_of_word(self, number: exp.Expr) -> exp.Expr:
        low = _low_bits(number)
        return _call(
            "lpad", self._for_dialect(_call("hex", low), _call("hex", low), _call("to_base", low, 16)), 8, "0"
        )

    def _number(self, digits: exp.Expr) -> exp.Expr:
        prefixed = _op(exp.DPipe, "0x", digits)
        return _bigint(
            self._for_dialect(prefixed, _call("conv", digits, 16, 10), _call("from_base", digits, 16))
        )

    def _split(self, digits: exp.Expr, size: int) -> exp.Expr:
        return _call("regexp_extract_all", digits, "." * size, 0)

    def _shift_right(self, number: exp.Expr, bits: int) -> exp.Expr:
        shifted = _op(exp.BitwiseRightShift, number, bits)
        return self._for_dialect(
            shifted, _call("shiftright", number, bits), _call("bitwise_right_shift", number, bits)
        )

    def _lambda(self, body: Callable[..., exp.Expr], arity: int = 1) -> exp.Expr:
        names = [build.column(f"sqlkit_{next(self._numbers)}") for _ in range(arity)]
        function = build.lambda_function(names, body(*names))
        function.set("colon", self._dialect == "duckdb")
        return function

    def _map(self, items: exp.Expr, change: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
        return _call(
            "list_transform" if self._dialect == "duckdb" else "transform", items, self._lambda(change)
        )

    def _let(self, value: exp.Expr, use: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
        """Bind a value to a name, so that it is not repeated and evaluated at each use."""
        first = "list_extract" if self._dialect == "duckdb" else "element_at"
        return _call(first, self._map(exp.Array(expressions=[value.copy()]), use), 1)

    def _fold(self, items: exp.Expr, start: int, step: Callable[[exp.Expr, exp.Expr], exp.Expr]) -> exp.Expr:
        function, first = self._lambda(step, 2), _bigint(start)
        return self._for_dialect(
            _call("list_reduce", items, function, first),
            _call("aggregate", items, first, function),
            _call("reduce", items, first, function, self._lambda(lambda result: result)),
        )


def _node(operand: _Operand) -> exp.Expr:
    return operand.copy() if isinstance(operand, exp.Expr) else build.literal(operand)


def _call(function: str, *arguments: _Operand) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(map(_node, arguments)))


def _op(operator: type[exp.Expr], left: _Operand, right: _Operand) -> exp.Expr:
    return exp.Paren(this=operator(this=_node(left), expression=_node(right)))


def _bigint(value: _Operand) -> exp.Expr:
    return exp.Cast(this=_node(value), to=exp.DataType(this=exp.DType.BIGINT))


def _low_bits(number: exp.Expr) -> exp.Expr:
    return _op(exp.BitwiseAnd, number, 2**32 - 1)


def _xor(left: _Operand, right: _Operand) -> exp.Expr:
    return _op(exp.BitwiseXor, left, right)


def _multiply(word: exp.Expr, factor: int) -> exp.Expr:
    """Multiply in 32 bits. As a signed int, the factor is small enough for the product to fit a bigint."""
    return _low_bits(_op(exp.Mul, word, factor if factor < 2**31 else factor - 2**32))


def _signed(number: exp.Expr, bits: int) -> exp.Expr:
    return _op(exp.Sub, _xor(number, 2 ** (bits - 1)), 2 ** (bits - 1))


def _combine(hashes: Sequence[exp.Expr]) -> exp.Expr:
    if not hashes:
        return _bigint(0)
    return reduce(lambda so_far, one: _low_bits(_op(exp.Add, _op(exp.Mul, so_far, 31), one)), hashes)
