"""The registry of the functions that are translated in Python, and checks for their arguments."""

import inspect
from collections.abc import Callable, Sequence

from sqlkit.sql.hiveql.refusals import Refusal
from sqlkit.sql.hiveql.values import Value

Function = Callable[..., Value]
FUNCTIONS: dict[str, Function] = {}
CONSTANTS_FROM: dict[str, int] = {}
"""Per function: the position from which constant arguments are evaluated before it is translated."""


def register(*names: str, constants_from: int | None = None) -> Callable[[Function], Function]:
    """Return a decorator that registers a function's translation under these names."""

    def decorate(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        if constants_from is not None:
            CONSTANTS_FROM.update(dict.fromkeys(names, constants_from))
        return function

    return decorate


def call_checked(name: str, function: Callable, *arguments: object) -> Value:
    """Call a translation, or refuse if the number of arguments is wrong."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise Refusal(f"{name}() has too many or too few arguments") from None
    return function(*arguments)


def string_constant(value: Value, what: str) -> str:
    if not isinstance(value.literal, str):
        raise Refusal(f"{what} must be a constant string here")
    return value.literal


def join_sql(values: Sequence[Value]) -> str:
    return ", ".join(value.sql for value in values)


def int_constant(value: Value, what: str, minimum: int, maximum: int) -> int:
    if not isinstance(value.literal, int) or not minimum <= value.literal <= maximum:
        raise Refusal(f"{what} must be a constant from {minimum} to {maximum} here")
    return value.literal
