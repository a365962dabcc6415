"""The date macros of schedulers: DolphinScheduler, DataWorks and Airflow.

A scheduler replaces them before the shell or Hive reads the file, and so does the importer.
"""

import re
from dataclasses import replace

from sqlkit.authoring.importing.shell.date_command import hive_pattern
from sqlkit.authoring.importing.symbols import CLOCK, Anchor, Date, Symbols, Unknown, shifted

_ISO, _COMPACT = "yyyy-MM-dd", "yyyyMMdd"
# The business date of DataWorks and Airflow. A daily job runs on the day after it.
_BUSINESS_DATE = Anchor("variable", "the scheduler's date")
_VARIABLES = {
    "system.biz.date": Date(_BUSINESS_DATE, (), _COMPACT, "biz_date"),
    "system.biz.curdate": Date(_BUSINESS_DATE, ("+1 day",), _COMPACT, "cur_date"),
    "system.datetime": Date(CLOCK, (), "yyyyMMddHHmmss", "run_time"),
    "bdp.system.bizdate": Date(_BUSINESS_DATE, (), _COMPACT, "bizdate"),
    "bdp.system.cyctime": Date(CLOCK, (), "yyyyMMddHHmmss", "cyctime"),
}
_AIRFLOW_DAYS = {"ds": 0, "yesterday_ds": -1, "prev_ds": -1, "tomorrow_ds": 1, "next_ds": 1}
_AIRFLOW_TIMES = {"execution_date": 0, "logical_date": 0, "data_interval_start": 0, "data_interval_end": 1}
_PATTERN = r"(?:yyyy|MM|mm|dd|HH|hh24|mi|ss)(?:[-/: ]?(?:MM|mm|dd|HH|hh24|mi|ss|01))*"
_OFFSET = r"(?:[-+]\d{1,5}(?:\*\d{1,4})?(?:/24)?)*"
_MACRO = re.compile(
    rf"\$\[(?P<pattern>{_PATTERN})(?P<offset>{_OFFSET})\]"
    rf"|\$\[(?P<function>\w+)\((?P<format>{_PATTERN})(?:, *(?P<amount>[-+]?\d{{1,4}}(?:\*-?\d{{1,3}})?))?\)\]"
    rf"|\$\{{(?P<business>yyyy-?mm-?dd)(?P<days>{_OFFSET})\}}"
    r"|\$\{(?:hivevar:|hiveconf:)?(?P<system>(?:bdp\.)?system\.[\w.]+)\}"
    r"|\{\{ *(?P<jinja>[A-Za-z_(][^{}\n]{0,200}?) *\}\}"
)
_FUNCTIONS = {
    "add_months": ("{:+} month",),
    "this_day": (),
    "last_day": ("-1 day",),
    "month_first_day": ("start of month", "{:+} month"),
    "month_last_day": ("{:+} month", "end of month"),
    "week_first_day": ("{:+} week", "start of week"),
    "week_last_day": ("{:+} week", "end of week"),
}


def replace_macros(text: str, file: str, symbols: Symbols) -> str:
    """Return the text with a symbol for each macro. `{{ params.x }}` becomes the variable `${x}`."""

    def symbol(match: re.Match[str]) -> str:
        if name := re.fullmatch(r"(?:params|var\.value)\.(\w+)", match["jinja"] or ""):
            return f"${{{name[1]}}}"
        if not (date := _read_macro(match)):
            line = text.count("\n", 0, match.start()) + 1
            return symbols.add(Unknown(f"{match[0]}, a macro that sqlkit does not know", file, line))
        symbols.defaults[_BUSINESS_DATE] = Date(CLOCK, ("-1 day",))
        return symbols.add(date)

    return _MACRO.sub(symbol, text)


def _read_macro(match: re.Match[str]) -> Date | None:
    if match["system"]:
        return _VARIABLES.get(match["system"])
    if match["jinja"]:
        return _read_airflow(match["jinja"].replace(" ", "").replace('"', "'"))
    if match["business"]:
        return _date(_BUSINESS_DATE, _offset_steps(match["days"]), match["business"])
    if match["pattern"]:
        return _date(CLOCK, _offset_steps(match["offset"]), match["pattern"])
    if (steps := _FUNCTIONS.get(match["function"])) is None:
        return None
    amount = _product(match["amount"] or "0")
    return _date(CLOCK, tuple(step.format(amount) for step in steps), match["format"])


def _date(anchor: Anchor, steps: tuple[str, ...], pattern: str) -> Date:
    # DataWorks writes the month as mm and the minute as mi.
    if "MM" not in pattern and "HH" not in pattern:
        pattern = pattern.replace("mm", "MM").replace("hh24", "HH").replace("mi", "mm")
    if re.fullmatch(r"yyyy\W?MM\W?01", pattern):
        pattern, steps = f"{pattern[:-2]}dd", (*steps, "start of month")
    return Date(anchor, shifted(steps), pattern)


def _offset_steps(offset: str) -> tuple[str, ...]:
    terms = re.findall(r"([-+][\d*]+)(/24)?", offset)
    return tuple(f"{_product(amount):+} {'hour' if in_hours else 'day'}" for amount, in_hours in terms)


def _product(text: str) -> int:
    first, _, second = text.partition("*")
    return int(first) * int(second or 1)


def _read_airflow(code: str) -> Date | None:
    if (name := code.removesuffix("_nodash")) in _AIRFLOW_DAYS:
        steps = shifted((f"{_AIRFLOW_DAYS[name]:+} day",))
        return Date(_BUSINESS_DATE, steps, _ISO if name == code else _COMPACT, code)
    if (call := re.fullmatch(r"(\w+)\.strftime\('(.*)'\)", code)) and call[1] in _AIRFLOW_TIMES:
        pattern = hive_pattern(call[2])
        steps = shifted((f"{_AIRFLOW_TIMES[call[1]]:+} day",))
        return Date(_BUSINESS_DATE, steps, pattern) if pattern and "HH" not in pattern else None
    if (call := re.fullmatch(r"macros\.ds_add\((.+),([-+]?\d{1,5})\)", code)) and (
        date := _read_airflow(call[1])
    ):
        return replace(date, steps=shifted(date.steps, f"{int(call[2]):+} day"), name="")
    if (call := re.fullmatch(r"macros\.ds_format\((.+),'[^']*','([^']*)'\)", code)) and (
        date := _read_airflow(call[1])
    ):
        return replace(date, format=pattern, name="") if (pattern := hive_pattern(call[2])) else None
    return None
