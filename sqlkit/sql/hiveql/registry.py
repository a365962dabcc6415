"""The functions that are written in Python, by name. Each topic's module adds its own."""

import inspect
from collections.abc import Callable, Sequence

from sqlkit.sql.hiveql.values import Refusal, Value

Function = Callable[..., Value]
FUNCTIONS: dict[str, Function] = {}
CONSTANTS_FROM: dict[str, int] = {}
"""From this place on, a function's constant arguments are evaluated before it is translated."""


def named(*names: str, constants_from: int | None = None) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        if constants_from is not None:
            CONSTANTS_FROM.update(dict.fromkeys(names, constants_from))
        return function

    return register


def checked(name: str, function: Callable, *arguments: object) -> Value:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise Refusal(f"{name}() has too many or too few arguments") from None
    return function(*arguments)


def constant(value: Value, what: str) -> str:
    if not isinstance(value.literal, str):
        raise Refusal(f"{what} must be a constant string here")
    return value.literal


def listed(values: Sequence[Value]) -> str:
    return ", ".join(value.sql for value in values)


def whole_constant(value: Value, what: str, least: int, most: int) -> int:
    if not isinstance(value.literal, int) or not least <= value.literal <= most:
        raise Refusal(f"{what} must be a constant from {least} to {most} here")
    return value.literal
