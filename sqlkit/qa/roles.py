"""Tell what a column is for, from its type, its name and its values. The role decides how it is judged."""

import re
from collections.abc import Mapping
from typing import get_args

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.project.config_files import unknown_name
from sqlkit.qa.annotations import Role, editing_annotations, read_annotations
from sqlkit.qa.column_sql import is_scalar
from sqlkit.qa.forms import NUMBER
from sqlkit.qa.profile import FEW_VALUES, ColumnProfile, Profile
from sqlkit.sql.tables import Column
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask

ROLES: tuple[Role, ...] = get_args(Role)
Roles = Mapping[str, Role]
"""The role of each column, by name. Arrays, maps, structs and binary columns have none."""

_WORDS: dict[Role, str] = {
    "key": "id key no nr number uuid guid sku sn seq serial phone mobile tel zip zipcode postcode pk fk ref",
    "code": "type status state flag level code kind category class channel gender sex grade tier rank",
    "measure": "amt amount price fee cost cnt count qty quantity total sum sales revenue profit balance "
    "score scores rate ratio weight volume value salary tax discount",
    "time": "date time dt ds day week month quarter year hour minute weekday period timestamp ts at",
}
_ROLE_OF_WORD = {word: role for role, words in _WORDS.items() for word in words.split()}
# A column of whole numbers that is named after one of these holds its id.
_ENTITIES = re.compile(
    "user|customer|client|member|buyer|seller|vendor|supplier|merchant|employee|manager|driver|rider|owner|"
    "author|agent|patient|student|account|device|store|shop|branch|product|article|brand|invoice|ticket"
)
_DATE = re.compile(r"(1[89]|2[0-9]|99)[0-9]{2}([-/.][01][0-9][-/.][0-3][0-9]|[01][0-9][0-3][0-9]$)")
_FEW_CODES = 60
_ROWS_PER_CODE = 4


def column_roles(table_range: TableRange, profile: Profile) -> Roles:
    """Return each column's role: the one that a user has set, or else the one that it seems to have."""
    chosen, task = chosen_roles(table_range), table_range.task
    measures = task.measures if isinstance(task, SelectTask) else {}
    return {
        c.name: chosen.get(c.name) or ("measure" if c.name in measures else _guess(c))
        for c in profile.columns
        if is_scalar(c.column)
    }


def chosen_roles(table_range: TableRange) -> Roles:
    """Return the roles that users have set, the oldest first, if they still fit their columns."""
    stored = read_annotations(table_range.project, table_range.table.name).roles
    columns = ((table_range.table.find(name), role) for name, role in stored.items())
    return {column.name: role for column, role in columns if column and role in possible_roles(column)}


def possible_roles(column: Column) -> tuple[Role, ...]:
    if not is_scalar(column):
        return ()
    can_add = is_number(column.type) or pa.types.is_string(column.type)
    return tuple(role for role in ROLES if can_add or role != "measure")


def set_role(table_range: TableRange, name: str, role: str | None) -> None:
    """Set a column's role, or with None let QA tell it again."""
    table = table_range.table
    with editing_annotations(table_range.project, table.name) as annotations:
        if not (column := table.find(name)):
            raise unknown_name(f"column of {table.short_name} named", name, table.names)
        if role is not None and role not in ROLES:
            raise unknown_name("role", role, ROLES)
        if role is not None and role not in possible_roles(column):
            raise InputError(f"{column.name} is {column.formatted_type}, so its role cannot be {role}.")
        annotations.roles.pop(column.name.lower(), None)
        if role:
            annotations.roles[column.name.lower()] = role


def name_words(name: str) -> list[str]:
    """Split order_id, orderId or OrderID into words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _guess(column: ColumnProfile) -> Role:
    kind = column.column.type
    if pa.types.is_temporal(kind):
        return "time"
    if pa.types.is_boolean(kind):
        return "code"
    named = role_of_name(column.name)
    return _guess_number(column, named) if is_number(kind) else _guess_text(column, named)


def role_of_name(name: str) -> Role | None:
    words = name_words(name)
    if words[:1] in (["is"], ["has"]):
        return "code"
    # The last word says what it is: order_cnt is a count, and price_id an id.
    last = "".join(words[-1:])
    if role := _ROLE_OF_WORD.get(last):
        return role
    if re.fullmatch(
        r"(user|order|item|cust|customer|product|emp|account|session|u)(id|no|key)|\w+phoneno", last
    ):
        return "key"
    return "measure" if any(_ROLE_OF_WORD.get(word) == "measure" for word in words) else None


def _guess_number(column: ColumnProfile, named: Role | None) -> Role:
    kind = column.column.type
    is_whole = pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and not kind.scale)
    if is_whole and not named and _ENTITIES.fullmatch("".join(name_words(column.name)[-1:])):
        named = "key"
    if named == "measure" or not (is_whole or named == "key"):
        return "measure"
    if column.masked or column.minimum is None:
        return "key" if named else "measure"
    low, high = float(column.minimum), float(column.maximum)
    # Hive gives no estimate of the distinct count, but whole numbers have no more values than their span.
    span = high - low + 1
    distinct = min(span, column.distinct or column.filled)
    if named in ("key", "code"):
        return "code" if _has_few_values(column, distinct, _FEW_CODES) else "key"
    is_day = all(_DATE.match(str(end)) for end in (column.minimum, column.maximum))
    # A response_time is a duration.
    if is_day or (named == "time" and (low > 1e8 or name_words(column.name)[-1] != "time")):
        return "time"
    is_serial = column.filled >= 20 and 0.9 <= span / column.filled <= 1.1 and distinct >= 0.75 * span
    return "key" if is_serial else "measure"


def _guess_text(column: ColumnProfile, named: Role | None) -> Role:
    ends = [end for end in (column.minimum, column.maximum) if end]
    values = [] if column.masked else [*(value for value, _ in column.top if value), *ends]
    if sum(bool(_DATE.match(value)) for value in values) * 2 > len(values) or named == "time":
        return "time"
    numbers = [value for value in values if re.match(NUMBER, value)]
    has_fractions = any("." in value for value in numbers)
    if len(numbers) * 2 > len(values) and (named == "measure" or (has_fractions and not named)):
        return "measure"
    distinct = column.distinct or 0
    if _has_few_values(column, distinct, _FEW_CODES if named == "key" else FEW_VALUES):
        return "code"
    has_digits = sum(bool(re.fullmatch(r"[\w-]*[0-9][\w-]*", value)) for value in values) * 2 > len(values)
    return "key" if named in ("key", "code") or has_digits else "text"


def _has_few_values(column: ColumnProfile, distinct: float, limit: int) -> bool:
    return distinct <= limit and distinct * _ROWS_PER_CODE <= column.filled
