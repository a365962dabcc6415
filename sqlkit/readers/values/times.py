"""Convert text to dates and timestamps. The order of day and month is detected, and never guessed."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.project.redaction import redact_value
from sqlkit.readers.cells import BadValue, ValueStyle, first_true, null_where, quote_value, refuse_first
from sqlkit.readers.evidence import flags
from sqlkit.sql.tables import Table

_ISO = r"^[1-9]\d{3}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?$"
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:\s*[-/.年]\s*(\d\d?)\s*[-/.月]\s*(\d\d?)(?!\d)\s*[日号]?|(\d\d)(\d\d))(.*)"
)
_YEAR_LAST = r"^(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)(?P<clock>[ ,T].*|)$"
_SHORT_YEAR = r"^\d\d?([-/.] ?\d\d?[-/.] ?|-[A-Za-z]{3}-)\d\d([ ,T]|$)"
_WEEKDAY = re.compile(r"\s*\(?(星期|周)[一二三四五六日天]\)?")
# Excel's days from 1982 to 2091. Smaller numbers could be days since 1970.
_EXCEL_SERIAL = r"^[3-6]\d{4}([.,]\d+)?$"
ZONE_NAME = r"[A-Z]{1,2}[SD]T|[CEW]ET|BRT|HKT|ICT|MSK|SGT"
_REGION = re.compile(r"(.*\d) ([A-Z][a-z]+/[A-Za-z_/-]+)")
_CLOCK = re.compile(
    r"[T\s,_]*(?P<before>上午|下午)?\s*(?:(?P<h>\d\d?)[:时点](?P<m>\d\d?)分?(?::?(?P<s>(?<=[:分])\d\d?)秒?)?|(?P<packed>\d{6}))"
    r"(?:(?<=\d\d)[.,](?P<fraction>\d+))?\s*(?P<after>[AP]M|上午|下午)?\s*"
    rf"(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?|{ZONE_NAME})?",
    re.IGNORECASE,
)
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?|/Date\((\d{9,10})(\d{3})\)/")
# Other programs' formats, each with its rewrite to a more usual one.
_OTHER_FORMATS = tuple(
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"^(\d{8})\.0$", r"\1"),  # pandas, once a value is missing
        (r"\s*(?:GMT|UTC)([+-]\d\d:?\d\d)(?: \(.*\))?$", r" \1"),  # JavaScript
        (r"(?<=[\dZ])\[[\w/+-]+\]$", ""),  # Java
        (r"([+-]\d{4}) [A-Z]{3,4}$", r"\1"),  # Go
        (r"^(\d{4}-\d\d-\d\d)(Z|\+\d\d:\d\d)$", r"\1 00:00\2"),  # XML
        (r"^(\d{4}-\d\d-\d\d)-(\d\d)\.(\d\d)\.(\d\d)", r"\1 \2:\3:\4"),  # Db2
        (r"^(\d\d-[A-Za-z]{3}-\d+) (\d\d)\.(\d\d)\.(\d\d)", r"\1 \2:\3:\4"),  # Oracle
        (r"^(\d\d)/?([A-Za-z]{3})/?(\d{4})(?::|$)", r"\1 \2 \3 "),  # SAS, and web servers' logs
    )
)
ZONE_OPTION = "To convert such times, name the table's zone with --time-zone."
_ORDER_OPTION = "Give the order with --day-first or --month-first."


def time_columns(table: Table) -> list[str]:
    """Return the lower-case names of the string columns that the table declares to hold times."""
    return [name.strip().lower() for name in table.properties.get("sqlkit.time.columns", "").split(",")]


def proven_date_orders(text: pa.Array) -> dict[bool, int]:
    """Return each order (True is day first) that a value requires, with the index of the first such value."""
    a, b = _day_and_month(text)
    firsts = {
        order: first_true(pc.and_(pc.and_(pc.greater(day, 12), pc.less(day, 32)), pc.less(month, 13)))
        for order, day, month in ((True, a, b), (False, b, a))
    }
    return {order: index for order, index in firsts.items() if index is not None}


def normalize(text: pa.Array, style: ValueStyle, numeric: pa.Array | None) -> pa.Array:
    """Rewrite each value as `2019-07-26` or `2019-07-26 10:00:00[.5]`. An unreadable value becomes NULL."""
    if pc.all(pc.match_substring_regex(text, _ISO), min_count=0).as_py():
        with suppress(pa.ArrowInvalid):
            text.cast(pa.timestamp("us"))
            return text
    day_first = style.day_first if style.day_first is not None else _detect_day_first(text, style)
    is_serial = pc.match_substring_regex(text, _EXCEL_SERIAL)
    if numeric is not None and style.workbook:
        is_serial = pc.or_(is_serial, pc.and_(numeric, pc.match_substring_regex(text, r"^\d{5}(\.\d+)?$")))
    epoch = datetime(1904, 1, 1) if style.from_1904 else datetime(1899, 12, 30)
    if serials := set(text.filter(is_serial).unique().to_pylist()):
        example = min(serials)
        reading = redact_value(f"{example} is {_from_excel_serial(example, epoch)}")
        style.notes.append(f"read numbers as Excel's dates: {reading}.")
    if pc.any(pc.match_substring_regex(text, _SHORT_YEAR)).as_py():
        style.notes.append("read years of two digits as 1969 to 2068.")
    distinct, normalized, zones = text.drop_null().unique(), [], dict[str, str]()
    all_midnights = True
    moment: str | None
    zone: str | None
    for value in distinct.to_pylist():
        try:
            if style.zone and (stamp := _UNIX_TIME.fullmatch(value)):
                moment, zone = _from_unix_time(*filter(None, stamp.groups())), "UTC"
            else:
                moment, zone = (
                    (_from_excel_serial(value, epoch), None)
                    if value in serials
                    else _parse_time(value, day_first)
                )
            if style.zone and zone:
                moment, zone = _to_zone(moment, zone, style.zone), None
        except (ValueError, OverflowError):
            moment, zone = None, None
        normalized.append(moment)
        if moment and zone:
            zones.setdefault(zone, value)
            all_midnights &= not moment[10:].strip(" 0:.")
    # Local midnights are dates, so their offsets may differ, as they do between summer and winter.
    in_file = style.evidence.earliest(("zones", style.column, style.path), zones)
    timed = style.evidence.earliest(("timed", style.column, style.path), flags(timed=not all_midnights))
    if zones and timed and len(offsets := [value for zone, value in in_file.items() if _is_offset(zone)]) > 1:
        problem = (
            f"{quote_value(offsets[1])} and the earlier {quote_value(offsets[0])} have different offsets."
        )
        here = offsets[1] if offsets[1] in zones.values() else next(iter(zones.values()))
        raise BadValue(pc.index(text, here).as_py(), problem, ZONE_OPTION)
    style.notes += [f"times marked {zone} keep their clock time, without the offset." for zone in zones]
    return pa.array(normalized, pa.string()).take(pc.index_in(text, distinct))


def convert(text: pa.Array, kind: pa.DataType, style: ValueStyle, numeric: pa.Array | None) -> pa.Array:
    normalized, whole_day = normalize(text, style, numeric), pa.types.is_date(kind)
    example = (
        "a date; write it like 2019-07-26." if whole_day else "a time; write it like 2019-07-26 10:00:00."
    )
    if pc.any(unread := pc.and_(normalized.is_null(), text.is_valid())).as_py():
        is_unix_time = _UNIX_TIME.fullmatch(text.filter(unread)[0].as_py())
        refuse_first(
            unread,
            text,
            *(("could be a Unix time.", ZONE_OPTION) if is_unix_time else (f"is not {example}",)),
        )
    if pc.any(pc.greater(pc.binary_length(normalized), 26)).as_py():
        refuse_first(
            pc.match_substring_regex(normalized, r"\.\d{6}0*[1-9]"), text, "is finer than a microsecond."
        )
        normalized = pc.utf8_slice_codeunits(normalized, 0, 26)
    moments = normalized.cast(pa.timestamp("us"))
    values = moments.cast(kind, safe=False)
    if whole_day and pc.any(timed := pc.not_equal(values.cast(moments.type), moments)).as_py():
        # A time in UTC may be midnight in another zone.
        in_utc = not style.zone and re.search(r"(Z|UTC|GMT|\+00(:?00)?)$", text.filter(timed)[0].as_py())
        refuse_first(
            timed, text, "has a time of day, which a date cannot hold.", ZONE_OPTION if in_utc else ""
        )
    return values


def _day_and_month(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the first two numbers of each date that has its year last."""
    parts = pc.extract_regex(pc.utf8_normalize(text, "NFKC"), _YEAR_LAST)
    a, b = (null_where(parts.is_null(), parts.field(name)).cast(pa.int8()) for name in "ab")
    return a, b


def _detect_day_first(text: pa.Array, style: ValueStyle) -> bool:
    # 19/07/26 could even have its year first, so other values cannot decide its order.
    refuse_first(
        pc.match_substring_regex(text, _SHORT_YEAR),
        text,
        "has a year of two digits, which must come last.",
        _ORDER_OPTION,
    )
    proven = proven_date_orders(text)
    if len(proven) == 2:
        earlier, later = sorted(proven.values())
        one, other = quote_value(text[later].as_py()), quote_value(text[earlier].as_py())
        raise BadValue(
            later, f"{one} and the earlier {other} put day and month in different orders. Use one format."
        )
    in_file = style.evidence.merge(
        ("orders", style.column, style.path), {o: text[i].as_py() for o, i in proven.items()}
    )
    if proven and len(in_file) == 2:
        other, one = map(quote_value, in_file.values())
        raise BadValue(
            min(proven.values()), f"{one} and {other} put day and month in different orders. Use one format."
        )
    if in_file and style.infers:
        return next(iter(in_file))
    a, b = _day_and_month(text)
    ambiguous = pc.and_(
        pc.not_equal(a, b),
        pc.and_(pc.less(pc.max_element_wise(a, b), 13), pc.greater(pc.min_element_wise(a, b), 0)),
    )
    if pc.any(ambiguous).as_py() and (elsewhere := style.day_first_elsewhere()) is not None:
        return elsewhere
    refuse_first(ambiguous, text, "could have its day or its month first.", _ORDER_OPTION)
    return next(iter(proven), True)


def _from_excel_serial(value: str, epoch: datetime) -> str:
    moment = epoch + timedelta(seconds=round(float(value.replace(",", ".")) * 86_400))
    return str(moment.date() if value.isdigit() else moment)


def _from_unix_time(seconds: str, milliseconds: str = "000") -> str:
    moment = datetime(1970, 1, 1) + timedelta(seconds=int(seconds))
    return f"{moment}.{milliseconds}".removesuffix(".000")


def _is_offset(zone: str) -> bool:
    """Return whether a zone is a fixed offset. An abbreviation is not: China and Chicago both use CST."""
    return zone == "UTC" or zone[0] in "+-"


def _to_zone(moment: str, zone: str, target: tzinfo) -> str:
    if not _is_offset(zone):
        raise ValueError(zone)
    marked = datetime.fromisoformat(moment[:19] + zone.replace("UTC", "Z"))
    return f"{marked.astimezone(target).replace(tzinfo=None)}{moment[19:]}"


def _with_century(year: str) -> int:
    return int(year) + (0 if len(year) > 2 else 1900 if int(year) > 68 else 2000)


def _parse_time(value: str, day_first: bool) -> tuple[str, str | None]:
    """Return one value in ISO format, and its zone if it has one. Raise `ValueError` if it is unreadable."""
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", value[:100]))
    for pattern, plain in _OTHER_FORMATS:
        text = pattern.sub(plain, text)
    if match := _REGION.fullmatch(text):
        return _with_region_offset(_parse_time(match[1], day_first)[0], match[2])
    if match := _YEAR_FIRST.fullmatch(text):
        day, rest = date(int(match[1]), int(match[2] or match[4]), int(match[3] or match[5])), match[6]
    elif match := re.match(_YEAR_LAST, text):
        a, b, year = int(match["a"]), int(match["b"]), _with_century(match["year"])
        day, rest = date(year, *((b, a) if day_first else (a, b))), match["clock"]
    else:
        short_year = r"^(\d\d?-[A-Za-z]{3}-)(\d\d)\b"
        return _parse_named_month(
            re.sub(short_year, lambda match: f"{match[1]}{_with_century(match[2])}", text)
        )
    if not rest:
        return str(day), None
    if not (clock := _CLOCK.fullmatch(rest)):
        raise ValueError(text)
    fields = re.findall("..", clock["packed"]) if clock["packed"] else clock.group("h", "m", "s")
    if clock["fraction"] and not fields[2]:
        raise ValueError(text)
    hour, minute, second = (int(field or 0) for field in fields)
    if half := clock["before"] or clock["after"]:
        afternoon = half.upper() in ("PM", "下午")
        if hour > 12 and not afternoon:
            raise ValueError(text)
        hour = hour if hour > 12 else hour % 12 + 12 * afternoon
    fraction = f".{clock['fraction']}" if clock["fraction"] else ""
    return f"{day} {time(hour, minute, second)}{fraction}", clock["zone"] and _normalize_zone(clock["zone"])


def _with_region_offset(moment: str, region: str) -> tuple[str, str]:
    """Return a time with its offset in a region such as Asia/Shanghai, which Trino and Presto print."""
    try:
        zone = ZoneInfo(region)
    except (KeyError, OSError) as error:
        raise ValueError(region) from error
    return moment, _normalize_zone(f"{datetime.fromisoformat(moment[:19]).replace(tzinfo=zone):%z}"[:5])


def _normalize_zone(text: str) -> str:
    if re.fullmatch(ZONE_NAME, text.upper()):
        return text.upper()
    digits = text[1:].replace(":", "").ljust(4, "0")
    return "UTC" if text[0] not in "+-" or digits == "0000" else f"{text[0]}{digits[:2]}:{digits[2:]}"


def _parse_named_month(text: str) -> tuple[str, str | None]:
    from dateutil import parser

    words = re.findall("[A-Za-z]{3,}", text)
    if not any(map(parser.parserinfo().month, words)) or not re.search(r"(?<![\d+])\d{4}(?!\d)", text):
        raise ValueError(text)
    # dateutil fills in what is missing; two defaults show whether it had to.
    one, other = (
        parser.parse(text, default=default, tzinfos=lambda name, offset: offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3, 1))
    )
    if one.date() != other.date() or str(one.year) not in text:
        raise ValueError(text)
    if one.hour != other.hour:
        return str(one.date()), None
    named = re.search(rf"\b({ZONE_NAME})\b", text)
    return str(one.replace(tzinfo=None)), _normalize_zone(
        one.strftime("%z")
    ) if one.tzinfo else named and named[0]
