-- Trino's helpers and functions for common.sql.

-- name: fail (message)
fail({message})
-- name: text (x)
CAST({x} AS VARCHAR)
-- name: try (x, type)
TRY_CAST({x} AS {type})
-- name: timestamp (x)
CAST({x} AS TIMESTAMP(6))
-- name: matches (s, pattern)
regexp_like({s}, {pattern})

-- Numbers

-- Java drops the bits that do not fit.
-- name: wrap (x, half, type)
CAST(bitwise_xor(bitwise_and({x}, 2 * CAST({half} AS BIGINT) - 1), {half}) - {half} AS {type})
-- name: saturate (x, half, type)
CASE WHEN is_nan({x}) THEN 0 WHEN {x} > {half} - 1 OR {x} >= 9223372036854775807e0 THEN CAST({half} - 1 AS {type})
WHEN {x} <= -{half} THEN CAST(-{half} AS {type}) ELSE CAST(truncate({x}) AS {type}) END
-- name: is_nan (x)
is_nan({x})
-- name: double_text (x)
CASE WHEN {x} IS NOT NULL THEN format('%s', {x}) END
-- Trino's own cast can be off in the last digit.
-- name: decimal_as_double (x)
CAST(CAST({x} AS VARCHAR) AS DOUBLE)
-- name: decimal_text (x)
CAST({x} AS VARCHAR)
-- Trino's parser takes no exponent, and no point without a digit beside it.
-- name: parse_decimal (x, type)
CASE WHEN regexp_like({x}, '\A *[+-]?([0-9]+\.?[0-9]*|\.[0-9]+) *\z') AND length({x}) < 39 THEN TRY_CAST(trim({x}) AS {type})
WHEN regexp_like({x}, '\A *[+-]?[0-9](\.[0-9]{1,14})?[eE][+-]?[0-9][0-9]? *\z') THEN TRY_CAST(CAST({x} AS DOUBLE) AS {type})
WHEN regexp_like({x}, '\A\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d*)?\s*\z') THEN @unknown('this text as a decimal', {x}) END
-- name: whole_decimal (x)
truncate({x})
-- Java rounds the digits that it would print, and so does the cast.
-- name: round_double (x, places, type)
CASE WHEN abs({x}) < 1e19 THEN @decimal_as_double(round(CAST({x} AS {type}), {places}))
WHEN {places} >= 0 OR {x} IS NULL OR NOT is_finite({x}) THEN {x} ELSE @unknown('round() of so great a number', {x}) END
-- name: bround (x double) double
(CASE WHEN abs({x} - truncate({x})) = 5e-1 THEN 2 * round({x} / 2) ELSE round({x}) END + 0e0)
-- Hive rounds a half to the even digit, or by what follows it in binary.
-- name: format_number (x, places, layout, half)
CASE WHEN is_nan({x}) OR abs({x}) >= power(10, 15 - {places}) OR regexp_like(format('%.15f', {x}), {half})
THEN @unknown('format_number() of a half, or of more than 15 digits', {x}) WHEN {x} IS NOT NULL THEN format({layout}, {x}) END
-- name: quotient (a, b)
(({a}) / nullif({b}, 0))
-- name: rebased (s, source, target)
upper(to_base(from_base({s}, {source}), {target}))
-- name: shiftleft (x int, count int) int
@wrap(bitwise_left_shift(CAST({x} AS BIGINT), CAST(bitwise_and({count}, 31) AS INT)), 2147483648, INT)
-- name: shiftleft (x bigint, count int) bigint
bitwise_left_shift({x}, CAST(bitwise_and({count}, 63) AS INT))
-- name: shiftright (x int, count int) int
bitwise_right_shift_arithmetic(CAST({x} AS INT), CAST(bitwise_and({count}, 31) AS INT))
-- name: shiftright (x bigint, count int) bigint
bitwise_right_shift_arithmetic({x}, CAST(bitwise_and({count}, 63) AS INT))
-- name: bit_and (a, b)
bitwise_and({a}, {b})
-- name: bit_or (a, b)
bitwise_or({a}, {b})
-- name: bit_xor (a, b)
bitwise_xor({a}, {b})
-- name: bit_not (a)
bitwise_not({a})
-- name: same (a, b)
({a} IS NOT DISTINCT FROM {b})
-- To Hive, NaN equals itself and is greater than any number.
-- name: equal_doubles (a, b)
({a} = {b} OR is_nan({a}) AND is_nan({b}))
-- name: greater_double (a, b)
({a} > {b} OR is_nan({a}) AND NOT is_nan({b}))

-- Text

-- name: to_utf8 (s)
to_utf8({s})
-- name: from_utf8 (s)
from_utf8({s})
-- name: filler ()
chr(65535)
-- name: hex_digits (s)
to_hex({s})
-- name: from_hex (s)
from_base({s}, 16)
-- name: position (s, part)
CAST(strpos({s}, {part}) AS INT)
-- name: distance (a, b)
levenshtein_distance({a}, {b})
-- name: cut (s, start, count)
substr({s}, if({start} = 0, 1, {start}), least({count}, 1000000000))
-- name: group (s, pattern, number, if_empty)
regexp_extract({s}, {pattern}, {number})
-- name: printf (listed)
format({listed})
-- name: split (s, pattern)
regexp_split({s}, {pattern})
-- name: lower, lcase (s printed) string
lower(@simply_cased({s}))
-- name: upper, ucase (s printed) string
upper(replace(@simply_cased({s}), 'ß', 'SS'))
-- name: simply_cased (s)
@unless_matching({s}, '[İŉǰΐΰΣև\x{10A0}-\x{10FF}\x{13A0}-\x{13FF}\x{1E96}-\x{1E9A}\x{1F50}-\x{1FFF}\x{FB00}-\x{FB17}]', 'the case of these letters')
-- name: initcap (s string) string
regexp_replace(lower(@simply_cased({s})), '(?<![^ \t-\r\x{3000}])([^ \t-\r\x{3000}])', _found -> upper(_found[1]))
-- name: trim (s string) string
trim({s}, ' ')
-- name: ltrim (s string) string
ltrim({s}, ' ')
-- name: rtrim (s string) string
rtrim({s}, ' ')
-- name: without_padding (s string) string
rtrim(CAST({s} AS VARCHAR), ' ')
-- name: substring_index (s string, separator string, count int) string
CASE WHEN {s} IS NULL OR {separator} IS NULL OR {count} IS NULL THEN NULL WHEN {separator} = '' OR {count} = 0 THEN ''
WHEN {count} > 0 THEN array_join(slice(split({s}, {separator}), 1, {count}), {separator})
ELSE reverse(array_join(slice(split(reverse({s}), reverse({separator})), 1, 0 - {count}), reverse({separator}))) END
-- name: repeat (s text, count int) string
replace(rpad('', greatest({count}, 0), ' '), ' ', {s})
-- name: space (count int) string
rpad('', greatest({count}, 0), ' ')
-- name: translate (s string, old string, new string) string
translate({s}, {old}, {new})
-- name: md5 (s bytes) string
lower(to_hex(md5({s})))
-- name: md5 (s text) string
lower(to_hex(md5(to_utf8({s}))))
-- name: sha, sha1 (s bytes) string
lower(to_hex(sha1({s})))
-- name: sha, sha1 (s text) string
lower(to_hex(sha1(to_utf8({s}))))
-- name: sha256 (s)
lower(to_hex(sha256({s})))
-- name: crc32 (s bytes) bigint
crc32({s})
-- name: crc32 (s text) bigint
crc32(to_utf8({s}))
-- name: uuid () string
CAST(uuid() AS VARCHAR)
-- name: hex (s bytes) string
to_hex({s})
-- name: hex (x bigint) string
regexp_replace(to_hex(to_big_endian_64({x})), '\A0+(?=.)', '')
-- name: bin (x bigint) string
CASE WHEN {x} >= 0 THEN to_base({x}, 2) ELSE '1' || lpad(to_base(bitwise_and({x}, 9223372036854775807), 2), 63, '0') END
-- name: base64 (s binary) string
to_base64({s})
-- name: unbase64 (s string) binary
from_base64({s})

-- Days and times

-- name: current_timestamp () timestamp
@timestamp(localtimestamp)
-- name: weekday (d)
day_of_week({d})
-- name: week (d)
week({d})
-- name: day_of_year (d)
day_of_year({d})
-- name: month_end (d)
last_day_of_month({d})
-- name: plus_days (d, days)
date_add('day', {days}, {d})
-- name: plus_months, time_plus_months (d, months)
date_add('month', {months}, {d})
-- name: time_plus_seconds (t, seconds)
date_add('second', {seconds}, {t})
-- name: days_from (start, end)
date_diff('day', {start}, {end})
-- name: from_milliseconds (x)
CASE WHEN {x} NOT BETWEEN -3e14 AND 3e14 THEN @unknown('a year outside 1583 to 9999', {x})
ELSE @timestamp(from_unixtime({x} / 1e3)) END
-- name: epoch_seconds (t)
@from_wall_clock(date_diff('second', TIMESTAMP '1970-01-01 00:00:00', date_trunc('second', {t})))
-- `seconds` counts local time since 1970, not UTC.
-- name: instant (seconds)
CAST(to_unixtime(date_add('second', {seconds}, TIMESTAMP '1970-01-01 00:00:00')) AS BIGINT)
-- name: format_time (t, pattern)
format_datetime(date_trunc('millisecond', {t}), {pattern})
-- name: from_utc_timestamp (t, zone)
@timestamp(at_timezone(with_timezone({t}, 'UTC'), {zone}))
-- name: in_utc (t, zone)
@timestamp(at_timezone(with_timezone({t}, {zone}), 'UTC'))

-- Collections

-- A repeated key keeps its last value.
-- name: map (keys, items)
transform_values(multimap_from_entries(zip({keys}, {items})), (_key, _items) -> element_at(_items, -1))
-- name: contains (items, item)
coalesce(contains({items}, {item}), FALSE)
-- name: sorted (items)
(filter({items}, _item -> _item IS NULL) || array_sort(filter({items}, _item -> _item IS NOT NULL)))
-- name: collected (x)
coalesce(filter(array_agg({distinct}{x}){over}, _item -> _item IS NOT NULL), ARRAY[])
-- name: interpolated (items, share)
CASE WHEN cardinality({items}) > 0 THEN @weighed({items}, (cardinality({items}) - 1) * {share}) END
-- name: interpolated_each (items, shares)
CASE WHEN cardinality({items}) > 0 THEN transform({shares}, _share -> @interpolated({items}, _share)) END
-- name: weighed (items, place)
CASE WHEN {items}[CAST(floor({place}) AS INT) + 1] = {items}[CAST(ceil({place}) AS INT) + 1]
THEN CAST({items}[CAST(floor({place}) AS INT) + 1] AS DOUBLE)
ELSE (ceil({place}) - {place}) * {items}[CAST(floor({place}) AS INT) + 1]
+ ({place} - floor({place})) * {items}[CAST(ceil({place}) AS INT) + 1] END

-- JSON

-- name: is_json (s)
(try(json_parse({s})) IS NOT NULL)
-- For a repeated key, json_extract() reads the first and json_parse() keeps the last.
-- name: json_member (j, name, path)
CASE WHEN regexp_like({j}, '\A\s*\{') THEN
CASE WHEN json_parse(json_format(json_extract({j}, {path}))) <> json_extract(json_parse({j}), {path})
THEN @unknown('JSON with a repeated key', {j}) ELSE @json_item({j}, {path}) END END
-- name: json_item (j, path)
nullif(json_format(json_extract({j}, {path})), 'null')
-- name: json_string (j)
json_extract_scalar({j}, '$')
-- name: json_container (j)
@json_item(@unless_matching({j}, '[:,\[]\s*-?(\d{8,}\.|0\.000|[\d.]+[eE]|\d+\.\d+0(?!\d)|[\d.]{17})|\\u00', 'the spelling of this JSON'), '$')
