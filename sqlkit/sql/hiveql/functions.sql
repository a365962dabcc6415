-- The functions that need nothing but a template; templates.py explains the format.

-- Maths

-- name: abs (x int) int
@wrap(abs(CAST({x} AS BIGINT)), 2147483648, INT)
-- name: abs (x bigint) same
abs({x})
-- name: abs (x decimal) same
abs({x})
-- name: abs (x number) double
abs({x})
-- name: sign (x decimal) int
CAST(sign({x}) AS INT)
-- name: sign (x number) double
CASE WHEN isnan({x}) THEN -1e0 ELSE CAST(sign({x}) AS DOUBLE) END
-- name: sqrt (x number) double
CASE WHEN {x} >= 0 THEN sqrt({x}) END
-- name: cbrt (x number) double
cbrt({x})
-- name: exp (x number) double
exp({x})
-- name: ln, log (x number) double
CASE WHEN {x} > 0 THEN ln({x}) END
-- name: log (base number, x number) double
CASE WHEN {base} > 1 AND {x} > 0 THEN ln({x}) / ln({base}) END
-- name: log2 (x number) double
CASE WHEN {x} > 0 THEN ln({x}) / ln(2) END
-- name: log10 (x number) double
CASE WHEN {x} > 0 THEN log10({x}) END
-- name: pow, power (x number, y number) double
pow({x}, {y})
-- name: sin (x number) double
sin({x})
-- name: cos (x number) double
cos({x})
-- name: tan (x number) double
tan({x})
-- name: asin (x number) double
CASE WHEN abs({x}) > 1 THEN 'NaN'::DOUBLE ELSE asin({x}) END
-- name: acos (x number) double
CASE WHEN abs({x}) > 1 THEN 'NaN'::DOUBLE ELSE acos({x}) END
-- name: atan (x number) double
atan({x})
-- name: degrees (x number) double
({x} * 180 / pi())
-- name: radians (x number) double
({x} / 180 * pi())
-- name: pi () double
pi()
-- name: e () double
exp(1)
-- name: positive (x any) same
{x}
-- name: factorial (x int) bigint
CASE WHEN {x} BETWEEN 0 AND 20 THEN CAST(factorial(CAST({x} AS INT)) AS BIGINT) END
-- name: rand () double
random()

-- Text

-- name: length, char_length, character_length (s string) int
CAST(length({s}) AS INT)
-- name: length, octet_length (s bytes) int
CAST(octet_length({s}) AS INT)
-- name: lower, lcase (s printed) string
lower(@simply_cased({s}))
-- name: upper, ucase (s printed) string
upper(replace(@simply_cased({s}), 'ß', 'SS'))
-- name: initcap (s string) string
array_to_string(list_transform(regexp_extract_all(lower(@simply_cased({s})), '(?s).[^ \t-\r\x{3000}]*[ \t-\r\x{3000}]+|.+'),
lambda _word: @capital(_word)), '')
-- name: trim (s string) string
trim({s}, ' ')
-- name: ltrim (s string) string
ltrim({s}, ' ')
-- name: rtrim (s string) string
rtrim({s}, ' ')
-- name: reverse (s text) string
array_to_string(list_reverse(string_split({s}, '')), '')
-- name: substr, substring (s text, start int) string
@substring({s}, {start}, 2147483647)
-- name: substr, substring (s text, start int, count int) string
@substring({s}, {start}, {count})
-- name: substring_index (s string, separator string, count int) string
CASE WHEN {s} || {separator} || {count} IS NULL THEN NULL WHEN {separator} = '' OR {count} = 0 THEN ''
WHEN {count} > 0 THEN @join(string_split({s}, {separator})[:{count}], {separator})
WHEN {count} < 0 THEN reverse(@join(string_split(reverse({s}), reverse({separator}))[:-{count}], reverse({separator}))) END
-- name: instr (s printed, part printed) int
CAST(strpos({s}, {part}) AS INT)
-- name: locate (part printed, s printed) int
CAST(strpos({s}, {part}) AS INT)
-- name: locate (part printed, s printed, start int) int
CAST(CASE WHEN {s} IS NULL OR {part} IS NULL THEN NULL WHEN {part} = '' THEN CAST(coalesce({start}, 0) BETWEEN 1 AND strlen({s}) + 1 AS INT)
WHEN {start} BETWEEN 1 AND length({s}) + 1
THEN coalesce(nullif(strpos(substring(@narrow({s}, 'locate()'), {start}), {part}), 0) + {start} - 1, 0) ELSE 0 END AS INT)
-- name: find_in_set (item text, items text) int
CASE WHEN {item} || {items} IS NOT NULL THEN coalesce(list_position(string_split({items}, ','), {item}), 0) END
-- name: lpad (s text, count int, pad text) string
lpad(@narrow({s}, 'lpad()'), @length({count}), nullif(@narrow({pad}, 'lpad()'), ''))
-- name: rpad (s text, count int, pad text) string
rpad(@narrow({s}, 'rpad()'), @length({count}), nullif(@narrow({pad}, 'rpad()'), ''))
-- name: repeat (s text, count int) string
repeat({s}, {count})
-- name: space (count int) string
repeat(' ', {count})
-- name: replace (s text, old text, new text) string
CASE WHEN {old} = '' AND {new} <> '' THEN @unknown('replace() of the empty string', {s}) ELSE replace({s}, {old}, {new}) END
-- name: translate (s string, old string, new string) string
translate({s}, {old}, {new})
-- name: ascii (s text) int
CASE WHEN {s} = '' THEN 0 ELSE xor(CAST('0x' || left(hex(left({s}, 1)), 2) AS INT), 128) - 128 END
-- name: chr (code bigint) string
CASE WHEN CAST({code} AS BIGINT) & 32768 <> 0 THEN '' WHEN {code} < 0 THEN @unknown('chr() of this number', {code})
ELSE chr(CAST({code} % 256 AS INT)) END
-- DuckDB counts bytes, so other characters are first swapped for ASCII.
-- name: levenshtein (a string, b string) int
CAST(CASE WHEN strlen({a} || {b}) = length({a} || {b}) THEN levenshtein({a}, {b})
ELSE @distance({a}, {b}, list_distinct(string_split(@narrow({a} || {b}, 'levenshtein()'), ''))) END AS INT)
-- name: soundex (s string) string
CASE WHEN regexp_matches({s}, '[^\P{L}A-Za-z]|(?i)[hw]\PL*[hw]\PL*[b-df-gj-np-tvxz]') THEN @unknown('soundex() of this text', {s})
ELSE @soundex(upper(regexp_replace({s}, '[^A-Za-z]', '', 'g'))) END
-- name: md5 (s bytes) string
md5({s})
-- name: md5 (s text) string
md5({s})
-- name: mask_hash (s string) string
md5({s})
-- name: sha, sha1 (s bytes) string
sha1({s})
-- name: sha, sha1 (s text) string
sha1({s})
-- name: uuid () string
CAST(uuid() AS VARCHAR)
-- name: unhex (s text) binary
CASE WHEN regexp_full_match({s}, '[0-9a-fA-F]*') THEN unhex({s})
WHEN regexp_full_match({s}, '(?i)[\p{Nd}a-fａ-ｆ]?([\p{Nd}a-fａ-ｆ+-][\p{Nd}a-fａ-ｆ])*') THEN @unknown('unhex() of this text', {s}) END
-- name: hex (s bytes) string
hex({s})
-- name: hex (x bigint) string
hex(CAST({x} AS BIGINT))
-- name: hex (s text) string
hex({s})
-- name: bin (x bigint) string
bin(CAST({x} AS BIGINT))
-- name: base64 (s binary) string
base64({s})
-- name: unbase64 (s string) binary
from_base64({s})

-- Days and times

-- name: current_date () date
CAST(@local(CAST(now() AS TIMESTAMP)) AS DATE)
-- name: current_timestamp () timestamp
date_trunc('millisecond', @local(CAST(now() AS TIMESTAMP)))
-- name: to_date (d day) date
{d}
-- name: year (d day) int
CAST(year({d}) AS INT)
-- name: quarter (d day) int
CAST(quarter({d}) AS INT)
-- name: month (d day) int
CAST(month({d}) AS INT)
-- name: day, dayofmonth (d day) int
CAST(day({d}) AS INT)
-- name: dayofweek (d day) int
CAST(dayofweek(@gregorian({d})) + 1 AS INT)
-- name: weekofyear (d day) int
CAST(weekofyear(@gregorian({d})) AS INT)
-- name: hour (t clock) int
CAST(hour({t}) AS INT)
-- name: minute (t clock) int
CAST(minute({t}) AS INT)
-- name: second (t clock) int
CAST(second({t}) AS INT)
-- name: date_add (d day, days int) date
@gregorian(@gregorian({d}) + CAST({days} AS INT))
-- name: date_sub (d day, days int) date
@gregorian(@gregorian({d}) - CAST({days} AS INT))
-- name: datediff (a day, b day) int
CAST(@gregorian({a}) - @gregorian({b}) AS INT)
-- name: add_months (d day, months int) string
CAST(@gregorian(@add_months(@gregorian({d}), {months})) AS VARCHAR)
-- name: months_between (a moment, b moment) double
@months_between(@gregorian({a}), @gregorian({b}))
-- name: last_day (d day) string
CAST(last_day(@gregorian({d})) AS VARCHAR)
-- name: next_day (d day, weekday string) string
CAST(@gregorian({d} + CAST((12 - dayofweek(@gregorian({d})) + (list_position(
['SU', 'SUN', 'SUNDAY', 'MO', 'MON', 'MONDAY', 'TU', 'TUE', 'TUESDAY', 'WE', 'WED', 'WEDNESDAY', 'TH', 'THU', 'THURSDAY',
'FR', 'FRI', 'FRIDAY', 'SA', 'SAT', 'SATURDAY'], upper({weekday})) + 2) // 3) % 7 + 1 AS INT)) AS VARCHAR)
-- name: trunc (d day, unit string) string
CAST(CAST(CASE WHEN {unit} IN ('MM', 'MON', 'MONTH') THEN date_trunc('month', {d})
WHEN {unit} IN ('YY', 'YYYY', 'YEAR') THEN date_trunc('year', {d})
WHEN {unit} IN ('Q', 'QUARTER') THEN date_trunc('quarter', {d}) END AS DATE) AS VARCHAR)

-- Collections and NULL

-- name: size (items array) int
CAST(coalesce(len({items}), -1) AS INT)
-- name: size (items map) int
coalesce(CAST(cardinality({items}) AS INT), -1)
-- name: assert_true (condition boolean) void
CASE WHEN {condition} THEN NULL ELSE error('assert_true() failed') END
-- name: isnull (x any) boolean
({x} IS NULL)
-- name: isnotnull (x any) boolean
({x} IS NOT NULL)
