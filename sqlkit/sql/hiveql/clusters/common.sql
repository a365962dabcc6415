-- Hive's functions in the SQL that Spark, Trino and Presto share; ../templates.py explains the format.
-- An engine's own file has the helpers that are missing here, and replaces every overload of a name that it repeats.
-- The query fails at run time on a value whose result on Hive is unknown.

-- name: unknown (what, x)
@fail('Hive''s answer is not known for ' || {what} || ': ' || coalesce(substr(@text({x}), 1, 80), 'NULL'))
-- For NULL NOT IN (SELECT ...), Hive 2.3 without its cost-based optimizer keeps the row. Standard SQL drops it.
-- name: present (x)
CASE WHEN {x} IS NULL THEN @unknown('NULL before NOT IN (SELECT ...)', 'filter such rows out first') ELSE {x} END
-- name: unless_matching (s, pattern, what)
CASE WHEN @matches({s}, {pattern}) THEN @unknown({what}, {s}) ELSE {s} END

-- Conversions. cast_TYPE is what CAST does; as_KIND converts an argument for a parameter of that kind.

-- name: as_text, cast_string (x string) string
{x}
-- name: as_text, cast_string (x bigint) string
@text({x})
-- name: as_text, cast_string (x decimal) string
@without_last_zeros(@decimal_text({x}))
-- name: as_text, cast_string (x double) string
@java_number({x}, 9e15)
-- name: as_text, cast_string (x float) string
@java_number({x}, 16e6)
-- name: as_text, cast_string (x date) string
@text({x})
-- name: as_text, cast_string (x timestamp) string
@without_last_zeros(@text({x}))
-- name: cast_string (x boolean) string
upper(@text({x}))
-- name: cast_string (x binary) string
@from_utf8({x})
-- name: as_printed (x text) string
{x}
-- name: as_printed (x boolean) string
@text({x})
-- name: as_bytes, cast_binary (x string) binary
@to_utf8({x})
-- name: as_bytes, cast_binary (x binary) binary
{x}
-- name: as_number, cast_double (x double) double
{x}
-- name: as_number, cast_double (x bigint) double
CAST({x} AS DOUBLE)
-- name: as_number, cast_double (x float) double
CAST({x} AS DOUBLE)
-- name: as_number, cast_double (x decimal) double
@decimal_as_double({x})
-- name: as_number, cast_double (x string) double
@parse_number({x}, DOUBLE)
-- name: cast_double (x boolean) double
CAST({x} AS DOUBLE)
-- name: cast_float (x string) float
@parse_number({x}, REAL)
-- name: cast_float (x bigint) float
CAST({x} AS REAL)
-- name: cast_float (x number) float
CAST({x} AS REAL)
-- name: cast_float (x boolean) float
CAST({x} AS REAL)
-- name: cast_boolean (x string) boolean
({x} <> '')
-- name: cast_boolean (x number) boolean
({x} <> 0e0)
-- name: cast_date (x string) date
@parse_exact_day({x})
-- name: cast_date, as_day (x date) date
{x}
-- name: cast_date, as_day (x timestamp) date
CAST({x} AS DATE)
-- name: as_day (x string) date
@parse_day({x})
-- name: cast_timestamp (x string) timestamp
@parse_timestamp({x})
-- name: cast_timestamp, as_moment (x date) timestamp
@timestamp({x})
-- name: cast_timestamp, as_moment (x timestamp) timestamp
{x}
-- name: cast_timestamp (x bigint) timestamp
@gregorian(@from_milliseconds(CAST({x} AS BIGINT)))
-- name: as_moment (x string) timestamp
coalesce(@parse_timestamp({x}), @timestamp(@parse_day({x})))
-- name: as_clock (x string) timestamp
@parse_clock({x})
-- name: as_clock (x timestamp) timestamp
{x}
-- name: as_clock (x date) timestamp
@timestamp(NULL)

-- Numbers

-- name: parse_integer (x, type)
CASE WHEN @matches({x}, '\A[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)\z')
THEN @try(regexp_replace(regexp_replace({x}, '\A([+-]?)\.', '$10.'), '\A\+|\..*', ''), {type}) END
-- name: parse_number (x, type)
CASE WHEN @matches({x}, '\A[\x00- ]*[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[dDfF]?|NaN|Infinity)[\x00- ]*\z')
THEN @try(regexp_extract({x}, '-?([0-9.][0-9.eE+-]*|NaN|Infinity)', 0), {type})
WHEN @matches({x}, '(?i)\A\s*[+-]?0x.*p') THEN @unknown('a hexadecimal fraction', {x}) END
-- name: parse_decimal (x, type)
CASE WHEN @matches({x}, '\A *[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9][0-9]?)? *\z') THEN @try(trim({x}), {type})
WHEN @matches({x}, '\A\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d*)?\s*\z') THEN @unknown('this text as a decimal', {x}) END
-- name: without_last_zeros (x)
regexp_replace({x}, '\.0*\z|(\.[0-9]*[1-9])0*\z', '$1')
-- For values of `most` and above, Java 8 prints more digits than a number needs.
-- name: java_number (x, most)
CASE WHEN abs({x}) BETWEEN {most} AND 1.7976931348623157e308 THEN @unknown('so great a number as text', {x})
ELSE @double_text({x}) END
-- Unlike two comparisons with AND, Hive's BETWEEN is NULL whenever the lower bound is NULL.
-- name: between (x, low, high)
CASE WHEN {x} >= {low} THEN {x} <= {high} WHEN {x} < {low} THEN FALSE WHEN {x} IS NOT NULL AND {low} IS NOT NULL THEN FALSE END
-- Hive also fails on DIV by zero.
-- name: whole_quotient (a, b)
CASE WHEN {b} = 0 AND {a} IS NOT NULL THEN @unknown('DIV by zero', {a}) ELSE @quotient({a}, {b}) END
-- name: conv (s, source, target, pattern)
CASE WHEN @matches({s}, {pattern}) THEN @rebased({s}, {source}, {target})
WHEN {s} IS NOT NULL THEN @unknown('conv() of a sign, of another character or of more than 63 bits', {s}) END
-- name: positive_remainder (a, b)
(({a} % nullif({b}, 0) + {b}) % nullif({b}, 0))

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
CASE WHEN @is_nan({x}) OR {x} < 0 THEN -1e0 WHEN {x} > 0 THEN 1e0 WHEN {x} = 0 THEN 0e0 END
-- name: sqrt (x number) double
CASE WHEN NOT {x} < 0 THEN sqrt({x}) END
-- name: cbrt (x number) double
cbrt({x})
-- name: exp (x number) double
exp({x})
-- name: ln, log (x number) double
@logarithm({x})
-- name: log (base number, x number) double
CASE WHEN NOT {base} <= 1 THEN @logarithm({x}) / ln({base}) END
-- name: log2 (x number) double
(@logarithm({x}) / ln(2e0))
-- name: log10 (x number) double
CASE WHEN NOT {x} <= 0 THEN log10({x}) END
-- name: positive (x any) same
{x}
-- name: logarithm (x)
CASE WHEN NOT {x} <= 0 THEN ln({x}) END
-- name: pow, power (x number, y number) double
power({x}, {y})
-- name: sin (x number) double
sin({x})
-- name: cos (x number) double
cos({x})
-- name: tan (x number) double
tan({x})
-- name: asin (x number) double
asin({x})
-- name: acos (x number) double
acos({x})
-- name: atan (x number) double
atan({x})
-- name: degrees (x number) double
({x} * 180 / pi())
-- name: radians (x number) double
({x} / 180 * pi())
-- name: pi () double
pi()
-- name: e () double
e()
-- name: rand () double
rand()

-- Text

-- name: length, char_length, character_length (s string) int
CAST(length({s}) AS INT)
-- name: length, octet_length (s bytes) int
CAST(length({s}) AS INT)
-- name: reverse (s text) string
reverse({s})
-- name: substr, substring (s text, start int) string
@cut_units({s}, {start}, 2147483647)
-- name: substr, substring (s text, start int, count int) string
@cut_units({s}, {start}, {count})
-- Java counts a character beyond U+FFFF as two, and prints half of one as a question mark.
-- name: cut_units (s, start, count)
CASE WHEN @matches({s}, '[\x{10000}-\x{10FFFF}]')
THEN regexp_replace(regexp_replace(@cut(regexp_replace({s}, '[\x{10000}-\x{10FFFF}]', '$0' || @filler()), {start}, {count}),
'\A\x{FFFF}|[\x{10000}-\x{10FFFF}]\z', '?'), '\x{FFFF}', '')
ELSE @cut({s}, {start}, {count}) END
-- name: narrow (s, user)
@unless_matching({s}, '[\x{10000}-\x{10FFFF}]', {user} || ' of an emoji or the like')
-- name: instr (s printed, part printed) int
@position({s}, {part})
-- name: locate (part printed, s printed) int
@position({s}, {part})
-- name: locate (part printed, s printed, start int) int
CASE WHEN {s} IS NULL OR {part} IS NULL THEN NULL
WHEN {part} = '' THEN if(coalesce({start}, 0) BETWEEN 1 AND length(@to_utf8({s})) + 1, 1, 0)
WHEN {start} BETWEEN 1 AND length({s}) + 1
THEN coalesce(nullif(@position(substr(@narrow({s}, 'locate()'), {start}), {part}), 0) + {start} - 1, 0) ELSE 0 END
-- name: find_in_set (item text, items text) int
CAST(array_position(split({items}, ','), {item}) AS INT)
-- name: lpad (s text, count int, pad text) string
lpad(@narrow({s}, 'lpad()'), @padded_length({count}), nullif(@narrow({pad}, 'lpad()'), ''))
-- name: rpad (s text, count int, pad text) string
rpad(@narrow({s}, 'rpad()'), @padded_length({count}), nullif(@narrow({pad}, 'rpad()'), ''))
-- name: padded_length (count)
CASE WHEN {count} < 0 THEN @unknown('a negative length', {count}) ELSE {count} END
-- name: replace (s text, old text, new text) string
CASE WHEN {old} = '' AND {new} <> '' THEN @unknown('replace() of the empty string', {s}) ELSE replace({s}, {old}, {new}) END
-- name: ascii (s text) int
CASE WHEN {s} = '' THEN 0 ELSE CAST((@from_hex(substr(@hex_digits(@to_utf8(substr({s}, 1, 1))), 1, 2)) + 128) % 256 - 128 AS INT) END
-- name: chr (code bigint) string
CASE WHEN {code} < 0 AND {code} > -32768 OR {code} % 65536 >= 32768 THEN ''
WHEN {code} < 0 THEN @unknown('chr() of this number', {code}) ELSE chr({code} % 256) END
-- name: levenshtein (a string, b string) int
CAST(@distance(@narrow({a}, 'levenshtein()'), @narrow({b}, 'levenshtein()')) AS INT)
-- name: like (s, pattern)
CASE WHEN @matches({pattern}, '\\') OR @matches({s} || {pattern}, '[\n\r\x{85}\x{2028}\x{2029}]')
THEN @unknown('LIKE with a line break or a backslash, unless its pattern is constant', {s}) ELSE {s} LIKE {pattern} END
-- name: extract (s, pattern, number, if_empty)
CASE WHEN @matches({s}, {pattern}) THEN @group({s}, {pattern}, {number}, {if_empty}) WHEN {s} IS NOT NULL THEN '' END
-- name: joined (items, separator)
array_join({items}, {separator}, 'null')
-- name: url_part (url, pattern)
CASE WHEN @matches({url}, '\A(https?|ftp)://([A-Za-z0-9_.:%-]+@)?[A-Za-z0-9_.-]+(:[0-9]{1,5})?([/?#][^\x00- ]*)?\z')
AND NOT @matches({url}, '/\.\.?([/?#]|\z)') THEN @first_group({url}, {pattern})
WHEN @matches({url}, '(?i)\A\s*(https?|ftp|file|jar|mailto|netdoc|url|hdfs):') THEN @unknown('this URL', {url}) END
-- name: first_group (s, pattern)
CASE WHEN @matches({s}, {pattern}) THEN regexp_extract({s}, {pattern}, 1) END

-- Days and times

-- Text after the date is ignored.
-- name: parse_day (x)
CASE WHEN @matches({x}, '\A *[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?(?![0-9])')
THEN @lenient_day(regexp_extract({x}, '[0-9]+-[0-9]+-[0-9]+', 0))
WHEN @matches({x}, '\A\s*-?\d+-\s*-?\d+-\s*-?\d') THEN @unknown('this text as a date', {x}) END
-- name: parse_exact_day (x)
CASE WHEN @matches({x}, '\A *[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?( ([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9](\.[0-9]{1,9})?)? *\z')
THEN @cast_day({x})
WHEN @matches({x}, '\A\s*-?\d+-\s*-?\d+-\s*-?\d+(\s+\d+:\d+:\d+(\.\d*)?)?\s*\z') THEN @unknown('this text as a date', {x}) END
-- Java rolls 30 February over into March. It also rolls MySQL's zero date into a year that it prints as 2.
-- name: lenient_day (x)
coalesce(@try(if({x} >= '0001', {x}, NULL), DATE), CASE WHEN {x} = '0000-00-00' THEN DATE '0002-11-30'
WHEN {x} < '1584' OR {x} >= '9990' THEN @unknown('this text as a date', {x})
ELSE @rolled_over(substr({x}, 1, 4), element_at(split({x}, '-'), 2), element_at(split({x}, '-'), 3)) END)
-- name: rolled_over (year, month, day)
@plus_days(@plus_months(CAST({year} || '-01-01' AS DATE), CAST({month} AS INT) - 1), CAST({day} AS INT) - 1)
-- A cast rolls a day over too, but takes no month past 12 and no day past 31.
-- name: cast_day (x)
CASE WHEN @matches({x}, '-(0?[1-9]|1[0-2])-(0?[1-9]|[12][0-9]|3[01])(?![0-9])')
THEN @lenient_day(regexp_extract({x}, '[0-9]+-[0-9]+-[0-9]+', 0)) END
-- name: parse_timestamp (x)
CASE WHEN @matches({x}, '\A *[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?( ([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9](\.[0-9]{1,9})?)? *\z')
AND NOT @too_fine({x}) THEN @timestamp(@text(@cast_day({x})) || regexp_replace({x}, '\A *[0-9-]+| +\z', ''))
WHEN @matches({x}, '\A\s*\d{4}-\d\d?-\d\d?( +\d+:\d+:\d+(\.\d*)?)?\s*\z') THEN @unknown('this text as a timestamp', {x}) END
-- name: too_fine (x)
@matches({x}, '\.[0-9]{6}0*[1-9]')
-- name: parse_clock (x)
CASE WHEN @matches({x}, '\A *([0-9]{4}-[0-9][0-9]?-[0-9][0-9]? )?([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9](?![0-9])')
THEN @timestamp('2000-01-01 ' || regexp_extract({x}, '[0-9]+:[0-9]+:[0-9]+', 0))
WHEN @matches({x}, '\A\s*(-?\d+-\s*-?\d+-\s*-?\d+ )?\s*-?\d+:\s*-?\d+:\s*-?\d') THEN @unknown('this text as a time', {x}) END
-- Before 1583, Java uses the Julian calendar.
-- name: gregorian (x)
CASE WHEN year({x}) NOT BETWEEN 1583 AND 9999 THEN @unknown('a year outside 1583 to 9999', {x}) ELSE {x} END
-- Java's zone rules before 1902 differ from today's tz database.
-- name: zoned (t)
CASE WHEN year({t}) NOT BETWEEN 1902 AND 9999 THEN @unknown('a time zone before 1902', {t}) ELSE {t} END

-- When daylight saving repeats an hour, Hive picks the second one, and these engines the first.
-- name: from_wall_clock (seconds)
greatest(@instant({seconds}), @instant({seconds} + 3600) - 3600)
-- name: to_utc_timestamp (t, zone)
greatest(@in_utc({t}, {zone}), @time_plus_seconds(@in_utc(@time_plus_seconds({t}, 3600), {zone}), -3600))

-- name: current_date () date
current_date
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
CAST(@weekday(@gregorian({d})) % 7 + 1 AS INT)
-- name: weekofyear (d day) int
CAST(@week(@gregorian({d})) AS INT)
-- name: hour (t clock) int
CAST(hour({t}) AS INT)
-- name: minute (t clock) int
CAST(minute({t}) AS INT)
-- name: second (t clock) int
CAST(second({t}) AS INT)
-- name: date_add (d day, days int) date
@gregorian(@plus_days(@gregorian({d}), {days}))
-- name: date_sub (d day, days int) date
@gregorian(@plus_days(@gregorian({d}), (0 - {days})))
-- name: datediff (a day, b day) int
CAST(@days_from(@gregorian({b}), @gregorian({a})) AS INT)
-- name: add_months (d day, months int) string
@text(@gregorian(@same_day_in(@gregorian({d}), {months})))
-- name: same_day_in (day, months)
CASE WHEN {day} = @month_end({day}) THEN @month_end(@plus_months({day}, {months})) ELSE @plus_months({day}, {months}) END
-- name: months_between (a moment, b moment) double
@round_double(@months_apart(@gregorian({a}), @gregorian({b})), 8, DECIMAL(38, 8))
-- name: months_apart (a, b)
((year({a}) - year({b})) * 12 + month({a}) - month({b})
+ CASE WHEN day({a}) = day({b}) OR @ends_month(CAST({a} AS DATE)) AND @ends_month(CAST({b} AS DATE)) THEN 0e0
ELSE (@second_of_month({a}) - @second_of_month({b})) / 26784e2 END)
-- name: ends_month (day)
({day} = @month_end({day}))
-- name: second_of_month (x)
(day({x}) * 86400 + hour({x}) * 3600 + minute({x}) * 60 + second({x}))
-- name: last_day (d day) string
@text(@month_end(@gregorian({d})))
-- name: next_day (d day, weekday string) string
@text(@gregorian(@plus_days({d}, CAST((13 - @weekday(@gregorian({d})) + @weekday_named(upper({weekday}))) % 7 + 1 AS INT))))
-- name: weekday_named (name)
CASE WHEN {name} IN ('MO', 'MON', 'MONDAY') THEN 1 WHEN {name} IN ('TU', 'TUE', 'TUESDAY') THEN 2
WHEN {name} IN ('WE', 'WED', 'WEDNESDAY') THEN 3 WHEN {name} IN ('TH', 'THU', 'THURSDAY') THEN 4
WHEN {name} IN ('FR', 'FRI', 'FRIDAY') THEN 5 WHEN {name} IN ('SA', 'SAT', 'SATURDAY') THEN 6
WHEN {name} IN ('SU', 'SUN', 'SUNDAY') THEN 7 END
-- name: trunc (d day, unit string) string
@text(CAST(CASE WHEN {unit} IN ('MM', 'MON', 'MONTH') THEN date_trunc('month', {d})
WHEN {unit} IN ('YY', 'YYYY', 'YEAR') THEN date_trunc('year', {d})
WHEN {unit} IN ('Q', 'QUARTER') THEN date_trunc('quarter', {d}) END AS DATE))
-- Java's weeks run from Sunday, and belong to the year of their Saturday.
-- name: saturday (t)
@plus_days(CAST({t} AS DATE), CAST(6 - @weekday({t}) % 7 AS INT))

-- Collections and NULL

-- name: size (items array) int
CAST(coalesce(cardinality({items}), -1) AS INT)
-- name: size (items map) int
CAST(coalesce(cardinality({items}), -1) AS INT)
-- name: isnull (x any) boolean
({x} IS NULL)
-- name: isnotnull (x any) boolean
({x} IS NOT NULL)
-- name: item (items, number)
CASE WHEN {number} >= 0 AND {number} < cardinality({items}) THEN element_at({items}, CAST({number} AS INT) + 1) END
-- name: text_to_map (s, between, within)
@pairs_to_map(CASE WHEN {s} IS NULL OR {s} <> '' AND regexp_replace({s}, {between}, '') = '' THEN slice(@split('', ','), 1, 0)
ELSE @split(regexp_replace({s}, '(?:' || {between} || ')+\z', ''), {between}) END, {within})
-- name: pairs_to_map (pairs, within)
@map(transform({pairs}, _pair -> element_at(@split(_pair, {within}), 1)), transform({pairs},
_pair -> CASE WHEN @matches(_pair, {within}) THEN regexp_replace(_pair, '\A(?s:.*?)(?:' || {within} || ')', '') END))

-- JSON. Each helper returns JSON as text, and NULL for JSON's null.

-- Hive rejects NaN, single quotes and a trailing comma, but ignores text after the first value.
-- name: json (s)
CASE WHEN @matches({s}, '\A\s*(\{\s*["}]|\[)') THEN
CASE WHEN @matches({s}, '[\x00-\x1f]') AND @matches(regexp_replace({s}, '("(?:[^"\\]++|\\.)*+")|[^"]+', '$1'), '[\x00-\x1f]')
THEN @unknown('JSON with a control character in it', {s})
WHEN @is_json({s}) AND NOT @matches(@without_strings({s}), '[\x27NI]|,\s*[\]}]') THEN trim({s})
WHEN @matches(regexp_replace({s}, '\\["\\/bfnrtu]', ''), '\\') THEN @unknown('JSON with an unknown escape', {s})
WHEN @matches(@flatter(@flatter(@flatter(@flatter(regexp_replace(@without_strings({s}), '\s', ''))))), '[\[{][^\[\]{}]*+[\]}].')
THEN @unknown('JSON with text after it', {s}) END END
-- name: without_strings (s)
regexp_replace({s}, '"(?:[^"\\]++|\\.)*+"', '""')
-- Replaces the innermost arrays and objects with 0, except the outermost one.
-- name: flatter (s)
regexp_replace({s}, '(?!\A)[\[{][^\[\]{}]*+[\]}]', '0')
-- For an array, Hive returns that member of each object.
-- name: json_members (j, name, path)
CASE WHEN @matches({j}, '\A\s*\[.*\{') THEN @unknown('a key of an array in JSON; give an index', {j})
ELSE @json_member({j}, {name}, {path}) END
-- name: json_index (j, path)
CASE WHEN @matches({j}, '\A\s*\[') THEN @json_item({j}, {path}) END
-- name: json_text (j)
CASE WHEN @matches({j}, '\A"') THEN @json_string({j})
WHEN @matches({j}, '\A-?[0-9]+[.eE]') THEN @java_number(CAST({j} AS DOUBLE), 9e15)
WHEN @matches({j}, '\A\s*[\[{]') THEN @json_container(@unless_matching({j},
'("[^"]*")\s*:[^{}]*(?:\{[^{}]*\}[^{}]*)*,\s*\1\s*:', 'JSON with a repeated key')) ELSE {j} END

-- Aggregates. {over} is the window, if there is one; {distinct} is DISTINCT, if the call has it.

-- name: sum (x bigint) bigint
sum({distinct}CAST({x} AS BIGINT)){over}
-- Text that is not a number counts as 0 here, but is left out of an average.
-- name: sum (x string) double
CASE WHEN count({x}){over} > 0 THEN coalesce(sum({distinct}@parse_number({x}, DOUBLE)){over}, 0e0) END
-- name: sum (x number) double
sum({distinct}{x}){over}
-- name: avg (x number) double
avg({distinct}{x}){over}
-- name: min (x any) same
min({x}){over}
-- name: max (x double) double
CASE WHEN max(@is_nan({x})){over} THEN CAST('NaN' AS DOUBLE) ELSE max({x}){over} END
-- name: max (x float) float
CASE WHEN max(@is_nan({x})){over} THEN CAST('NaN' AS REAL) ELSE max({x}){over} END
-- name: max (x any) same
max({x}){over}
-- name: variance, var_pop (x number) double
var_pop({distinct}{x}){over}
-- name: var_samp (x number) double
CASE WHEN count({distinct}{x}){over} = 1 THEN 0e0 ELSE var_samp({distinct}{x}){over} END
-- name: std, stddev, stddev_pop (x number) double
stddev_pop({distinct}{x}){over}
-- name: stddev_samp (x number) double
CASE WHEN count({distinct}{x}){over} = 1 THEN 0e0 ELSE stddev_samp({distinct}{x}){over} END
-- name: covar_pop (x number, y number) double
covar_pop({distinct}{x}, {y}){over}
-- name: covar_samp (x number, y number) double
covar_samp({distinct}{x}, {y}){over}
-- name: corr (x number, y number) double
CASE WHEN NOT @is_nan(corr({distinct}{x}, {y}){over}) THEN corr({distinct}{x}, {y}){over} END
