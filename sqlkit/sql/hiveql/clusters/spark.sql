-- Spark's helpers and functions for common.sql. They assume spark.sql.ansi.enabled off.

-- name: fail (message)
raise_error({message})
-- name: text (x)
CAST({x} AS STRING)
-- name: try (x, type)
CAST({x} AS {type})
-- name: timestamp (x)
CAST({x} AS TIMESTAMP)
-- name: matches (s, pattern)
({s} RLIKE {pattern})

-- Numbers

-- name: wrap, saturate (x, half, type)
CAST({x} AS {type})
-- name: is_nan (x)
isnan({x})
-- name: double_text (x)
CAST({x} AS STRING)
-- name: decimal_as_double (x)
CAST({x} AS DOUBLE)
-- Spark prints a small decimal as 1.5E-7.
-- name: decimal_text (x)
CASE WHEN abs({x}) >= 0.000001 THEN CAST({x} AS STRING)
ELSE if({x} < 0, '-0', '0') || substr(CAST(abs({x}) + 1 AS STRING), 2) END
-- Hive may give NULL where Spark rounds, and Trino fails.
-- name: exact_product (x, most)
CASE WHEN abs({x}) >= {most} THEN @unknown('a product of more than 38 digits', {x}) ELSE {x} END
-- name: whole_decimal (x)
CAST({x} - {x} % 1 AS DECIMAL(38, 0))
-- name: round_double (x, places, type)
round({x}, {places})
-- name: bround (x double) double
bround({x})
-- name: bround (x double, places int) double
bround({x}, {places})
-- name: format_number (x, places, layout, half)
CASE WHEN isnan({x}) OR abs({x}) = CAST('Infinity' AS DOUBLE) THEN @unknown('format_number() of this', {x})
ELSE format_number({x}, {places}) END
-- name: quotient (a, b)
(({a}) DIV {b})
-- name: rebased (s, source, target)
conv({s}, {source}, {target})
-- name: shiftleft (x int, count int) int
shiftleft({x}, {count})
-- name: shiftleft (x bigint, count int) bigint
shiftleft({x}, {count})
-- name: shiftright (x int, count int) int
shiftright({x}, {count})
-- name: shiftright (x bigint, count int) bigint
shiftright({x}, {count})
-- name: bit_and (a, b)
({a} & {b})
-- name: bit_or (a, b)
({a} | {b})
-- name: bit_xor (a, b)
({a} ^ {b})
-- name: bit_not (a)
(~ {a})
-- name: same (a, b)
({a} <=> {b})
-- name: equal_doubles (a, b)
({a} = {b})
-- name: greater_double (a, b)
({a} > {b})

-- Text

-- name: to_utf8 (s)
CAST({s} AS BINARY)
-- name: from_utf8 (s)
decode({s}, 'UTF-8')
-- name: filler ()
decode(unhex('EFBFBF'), 'UTF-8')
-- name: hex_digits (s)
hex({s})
-- name: from_hex (s)
CAST(conv({s}, 16, 10) AS INT)
-- name: position (s, part)
instr({s}, {part})
-- name: distance (a, b)
levenshtein({a}, {b})
-- name: cut (s, start, count)
substr({s}, {start}, if({count} < 0 OR {start} < -length({s}), {count} * 0, {count}))
-- Spark gives '' for a group that took no part in the match, where Hive gives NULL.
-- name: group (s, pattern, number, if_empty)
coalesce(nullif(regexp_extract({s}, {pattern}, {number}), ''), {if_empty})
-- name: printf (listed)
format_string({listed})
-- name: split (s, pattern)
split({s}, {pattern})
-- name: lower, lcase (s printed) string
lower({s})
-- name: upper, ucase (s printed) string
upper({s})
-- name: initcap (s string) string
initcap(@unless_matching({s}, '[\t-\r\x1c-\x1f\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}]', 'initcap() of such spaces'))
-- name: trim (s string) string
trim({s})
-- name: ltrim (s string) string
ltrim({s})
-- name: rtrim, without_padding (s string) string
rtrim({s})
-- name: substring_index (s string, separator string, count int) string
substring_index({s}, {separator}, {count})
-- name: repeat (s text, count int) string
repeat({s}, {count})
-- name: space (count int) string
space({count})
-- name: translate (s string, old string, new string) string
translate({s}, {old}, {new})
-- name: md5 (s bytes) string
md5({s})
-- name: md5 (s text) string
md5({s})
-- name: sha, sha1 (s bytes) string
sha1({s})
-- name: sha, sha1 (s text) string
sha1({s})
-- name: sha256 (s)
sha2({s}, 256)
-- name: crc32 (s bytes) bigint
crc32({s})
-- name: crc32 (s text) bigint
crc32({s})
-- name: uuid () string
uuid()
-- name: hex (s bytes) string
hex({s})
-- name: hex (x bigint) string
hex(CAST({x} AS BIGINT))
-- name: bin (x bigint) string
bin(CAST({x} AS BIGINT))
-- Spark inserts line breaks.
-- name: base64 (s binary) string
regexp_replace(base64({s}), '[\r\n]', '')
-- name: unbase64 (s string) binary
unbase64(@unless_matching({s}, '[^A-Za-z0-9+/=]|=[^=]', 'this text as base64'))

-- Days and times

-- name: current_timestamp () timestamp
date_trunc('millisecond', current_timestamp())
-- name: weekday (d)
(weekday({d}) + 1)
-- name: week (d)
weekofyear({d})
-- name: day_of_year (d)
dayofyear({d})
-- name: month_end (d)
last_day({d})
-- name: plus_days (d, days)
date_add({d}, {days})
-- name: plus_months (d, months)
add_months({d}, {months})
-- name: time_plus_months (t, months)
({t} + make_interval(0, CAST({months} AS INT)))
-- name: time_plus_seconds (t, seconds)
timestamp_micros(unix_micros({t}) + CAST({seconds} AS BIGINT) * 1000000)
-- name: days_from (start, end)
datediff({end}, {start})
-- name: from_milliseconds (x)
timestamp_millis({x})
-- name: epoch_seconds (t)
CAST({t} AS BIGINT)
-- `seconds` counts local time since 1970, not UTC.
-- name: instant (seconds)
CAST(to_utc_timestamp(timestamp_seconds({seconds}), current_timezone()) AS BIGINT)
-- name: format_time (t, pattern)
date_format({t}, {pattern})
-- name: from_utc_timestamp (t, zone)
from_utc_timestamp({t}, {zone})
-- name: in_utc (t, zone)
to_utc_timestamp({t}, {zone})

-- Collections

-- name: map (keys, items)
map_from_arrays({keys}, {items})
-- name: contains (items, item)
coalesce(array_contains({items}, {item}), FALSE)
-- name: sorted (items)
sort_array({items})
-- name: collected (x)
collect_list({distinct}{x}){over}
-- name: percentile_of (x, share)
percentile({distinct}{x}, {share}){over}

-- JSON

-- Spark checks the text after the first value only inside an array.
-- name: is_json (s)
(json_array_length('[' || {s} || ']') <=> 1)
-- Spark strips a string's quotes, so it could be mistaken for a number or an object. A path with [*] keeps them.
-- name: json_member (j, name, path)
CASE WHEN size(filter(json_object_keys({j}), _key -> _key = {name})) > 1 THEN @unknown('JSON with a repeated key', {j})
WHEN {j} RLIKE '\A\s*\{' THEN @json_item({j}, {path}) END
-- name: json_item (j, path)
nullif(get_json_object('[' || {j} || ']', '$[*]' || substr({path}, 2)), 'null')
-- name: json_string (j)
get_json_object({j}, '$')
-- name: json_container (j)
get_json_object(@unless_matching({j}, '[:,\[]\s*-?(\d{8,}\.|0\.000|[\d.]+[eE])|\\u00', 'the spelling of this JSON'), '$')
