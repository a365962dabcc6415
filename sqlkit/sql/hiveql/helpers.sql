-- Parts of other templates. Where only a value can show that Hive's answer is unknown, they raise an error.

-- name: unknown (what, x)
error('Hive''s answer is not known for ' || {what} || ': ' || left(CAST({x} AS VARCHAR), 80))

-- Hive 2.3 without its cost-based optimiser keeps such a row, which SQL would drop.
-- name: present (x)
CASE WHEN {x} IS NULL THEN @unknown('NULL before NOT IN (SELECT …)', 'filter such rows out first') ELSE {x} END

-- Numbers

-- name: wrap (x, half, type)
CAST(xor(CAST({x} AS BIGINT) & (2 * {half}::BIGINT - 1), {half}) - {half} AS {type})
-- name: saturate (x, half, type)
CASE WHEN isnan({x}) THEN 0 WHEN {x} >= {half} THEN CAST({half} - 1 AS {type})
WHEN {x} <= -{half} THEN CAST(-{half} AS {type}) ELSE CAST(trunc({x}) AS {type}) END
-- name: parse_integer (x, type)
CASE WHEN regexp_full_match({x}, '[+-]?(\d+\.?\d*|\.\d+)')
THEN TRY_CAST(regexp_replace({x}, '^([+-]?)(\d*).*', '\10\2') AS {type}) END
-- name: parse_number (x, type)
CASE WHEN regexp_full_match({x}, '[\x00- ]*[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[dDfF]?|NaN|Infinity)[\x00- ]*')
THEN CAST(regexp_extract({x}, '[+-]?([\d.][\d.eE+-]*|NaN|Infinity)') AS {type})
WHEN regexp_matches({x}, '(?i)^\s*[+-]?0x.*p') THEN @unknown('a hexadecimal fraction', {x}) END
-- name: parse_decimal (x, type)
CASE WHEN regexp_full_match({x}, ' *[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)? *') THEN TRY_CAST({x} AS {type})
WHEN regexp_full_match({x}, '\s*[+-]?(\d*\.?\d*)([eE][+-]?\d*)?\s*') AND regexp_matches({x}, '\d')
THEN @unknown('this text as a decimal', {x}) END
-- name: decimal_text (x)
regexp_replace(regexp_replace({x}, '^(-?)\.', '\10.'), '\.0*$|(\.\d*[1-9])0*$', '\1')
-- From `most` on, Java 8 prints more digits than a number needs.
-- name: java_number (x, most)
CASE WHEN {x} = 0 OR abs({x}) >= 1e-3 AND abs({x}) < 1e7 THEN CAST({x} AS VARCHAR)
WHEN isnan({x}) THEN 'NaN' WHEN isinf({x}) THEN if({x} < 0, '-Infinity', 'Infinity')
WHEN abs({x}) >= {most} THEN @unknown('so great a number as text', {x})
ELSE if({x} < 0, '-', '') || @scientific(CAST(abs({x}) AS VARCHAR)) END
-- name: scientific (x)
(regexp_replace(rpad(trim(replace(split_part({x}, 'e', 1), '.', ''), '0'), 20, '0'), '^(.)(.\d*?)0*$', '\1.\2E')
|| CASE WHEN contains({x}, 'e') THEN CAST(split_part({x}, 'e', 2) AS INT)
WHEN starts_with({x}, '0') THEN length(ltrim({x}, '0.')) - length({x}) + 1 ELSE strpos({x}, '.') - 2 END)
-- name: unscaled (x)
CAST(replace(CAST({x} AS VARCHAR), '.', '') AS HUGEINT)
-- Halves go away from zero, which DuckDB's decimal_division would round to even.
-- name: quotient (a, b)
CAST(sign({a}) * sign({b}) * ((2 * abs({a}) + abs({b})) // nullif(2 * abs({b}), 0)) AS DECIMAL(38, 0))
-- Java rounds the digits that it would print.
-- name: round_double (x, places, like)
CASE WHEN abs({x}) < 1e20 THEN CAST(CAST(round(cast_to_type(CAST({x} AS VARCHAR), {like}), {places}) AS VARCHAR) AS DOUBLE)
WHEN {places} >= 0 OR {x} IS NULL OR NOT isfinite({x}) THEN {x} ELSE @unknown('round() of so great a number', {x}) END
-- name: format_number (x, pattern, places)
CASE WHEN abs({x}) >= 10 ** (15 - {places}) OR regexp_matches(CAST({x} AS VARCHAR), '\.\d{' || {places} || '}5$')
THEN @unknown('format_number() of a half, or of more than 15 digits', {x}) ELSE format({pattern}, {x}) END
-- Unlike an AND, it is NULL whenever the lower bound is.
-- name: between (x, low, high)
CASE WHEN {x} >= {low} THEN {x} <= {high} WHEN {x} < {low} THEN FALSE END
-- name: positive_remainder (a, b)
(({a} % nullif({b}, 0) + {b}) % nullif({b}, 0))

-- Days and times

-- What follows the day is passed over.
-- name: parse_day (x)
CASE WHEN regexp_full_match({x}, '(?s) *\d{4}-\d\d?-\d\d?(\D.*)?')
THEN @real_day(TRY_CAST(regexp_extract({x}, '\d+-\d+-\d+') AS DATE))
WHEN regexp_matches({x}, '^\s*-?\d+-\s*-?\d+-\s*-?\d') AND NOT regexp_matches({x}, '^\d{4}-\d\d-\d\d[T_a-z]')
THEN @unknown('this text as a date', {x}) END
-- name: parse_exact_day (x)
CASE WHEN regexp_full_match({x}, ' *\d{4}-\d\d?-\d\d?( ([01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d(\.\d{1,9})?)? *')
THEN @real_day(TRY_CAST(regexp_extract({x}, '\d+-\d+-\d+') AS DATE))
WHEN regexp_full_match({x}, '\s*-?\d+-\s*-?\d+-\s*-?\d+(\s+\d+:\d+:\d+(\.\d*)?)?\s*')
THEN @unknown('this text as a date', {x}) END
-- name: real_day (x)
CASE WHEN year({x}) > 0 THEN {x} END
-- name: parse_timestamp (x)
CASE WHEN regexp_full_match({x}, ' *\d{4}-\d\d?-\d\d?( ([01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d(\.\d{1,6}0*)?)? *')
THEN @real_day(TRY_CAST(trim({x}) AS TIMESTAMP))
WHEN regexp_full_match({x}, '\s*\d{4}-\d\d?-\d\d?( +\d+:\d+:\d+(\.\d*)?)?\s*')
THEN @unknown('this text as a timestamp', {x}) END
-- name: parse_clock (x)
CASE WHEN regexp_matches({x}, '^ *(\d{4}-\d\d?-\d\d? )?([01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d(\D|$)')
THEN @real_day(TRY_CAST(@field(regexp_extract({x}, '^ *(\d+-\d+-\d+)', 1), '2000-01-01')
|| ' ' || regexp_extract({x}, '\d+:\d+:\d+') AS TIMESTAMP))
WHEN regexp_matches({x}, '^\s*(-?\d+-\s*-?\d+-\s*-?\d+ )?\s*-?\d+:\s*-?\d+:\s*-?\d')
THEN @unknown('this text as a time', {x}) END
-- Before then, Java counts by the Julian calendar.
-- name: gregorian (x)
CASE WHEN year({x}) < 1583 OR year({x}) > 9999 THEN @unknown('a year outside 1583 to 9999', {x}) ELSE {x} END
-- Java's rules for the years before 1970 are not those of today's tz database.
-- name: between_zones (t, source, target)
CASE WHEN year({t}) < 1970 OR year({t}) > 2037 THEN @unknown('a time zone outside 1970 to 2037', {t})
ELSE timezone({target}, timezone({source}, {t})) END
-- name: epoch_seconds (x)
epoch(date_trunc('second', CAST(@gregorian({x}) AS TIMESTAMP)))::BIGINT
-- name: add_months (day, months)
CASE WHEN {day} = last_day({day}) THEN last_day({day} + to_months({months}))
ELSE CAST({day} + to_months({months}) AS DATE) END
-- name: months_between (a, b)
CASE WHEN day({a}) = day({b}) OR CAST({a} AS DATE) = last_day({a}) AND CAST({b} AS DATE) = last_day({b})
THEN CAST(date_diff('month', {b}, {a}) AS DOUBLE)
ELSE round(date_diff('month', {b}, {a}) + (@second_of_month({a}) - @second_of_month({b})) / 2678400e0, 8) END
-- name: second_of_month (x)
(day({x}) * 86400 + hour({x}) * 3600 + minute({x}) * 60 + second({x}))
-- name: misfit (x, pattern)
CASE WHEN regexp_matches({x}, {pattern}) THEN @unknown('a time that does not fit its pattern', {x}) END
-- Java drops the milliseconds towards zero.
-- name: seconds_of (t)
((1000 * (epoch(@gregorian(@real_day(TRY_CAST(concat_ws('-', @field({t}.year, '1970'), @field({t}.month, '1'),
@field({t}.day, '1')) AS DATE))))::BIGINT
+ @field({t}.hour, '0')::BIGINT * 3600 + @field({t}.minute, '0')::BIGINT * 60 + @field({t}.second, '0')::BIGINT)
+ @field({t}.fraction, '0')::BIGINT) // 1000)
-- name: field (x, otherwise)
coalesce(nullif({x}, ''), {otherwise})

-- Text

-- Java counts a character beyond U+FFFF as two, and prints half of one as a question mark.
-- name: substring (s, start, count)
CASE WHEN strlen({s}) = length({s}) OR NOT regexp_matches({s}, '[\x{10000}-\x{10FFFF}]')
THEN @cut({s}, {start}, {count})
ELSE replace(regexp_replace(@cut(regexp_replace({s}, '[\x{10000}-\x{10FFFF}]', '\0' || chr(65535), 'g'), {start}, {count}),
'^\x{FFFF}|[\x{10000}-\x{10FFFF}]$', '?', 'g'), chr(65535), '') END
-- name: cut (s, start, count)
substring({s}, if({start} = 0, 1, {start}), if({count} < 0 OR {start} < -length({s}), {count} * 0, {count}))
-- name: narrow (s, user)
CASE WHEN regexp_matches({s}, '[\x{10000}-\x{10FFFF}]') THEN @unknown({user} || ' of an emoji or the like', {s}) ELSE {s} END
-- name: simply_cased (s)
CASE WHEN strlen({s}) > length({s})
AND regexp_matches({s}, '[İŉǰΐΰΣև\x{10A0}-\x{10FF}\x{13A0}-\x{13FF}\x{1E96}-\x{1E9A}\x{1F50}-\x{1FFF}\x{FB00}-\x{FB17}]')
THEN @unknown('the case of these letters', {s}) ELSE {s} END
-- name: capital (word)
regexp_replace({word}, '(?s)[^ \t-\r\x{3000}].*', '') || @first_upper(regexp_extract({word}, '(?s)[^ \t-\r\x{3000}].*'))
-- name: first_upper (word)
if(starts_with({word}, 'ß'), {word}, upper(left({word}, 1)) || substring({word}, 2))
-- name: length (count)
CASE WHEN {count} < 0 THEN @unknown('a negative length', {count}) ELSE {count} END
-- name: like (s, pattern)
CASE WHEN contains({pattern}, '\') OR regexp_matches({s} || {pattern}, '[\n\r\x{85}\x{2028}\x{2029}]')
THEN @unknown('LIKE with a line break or a backslash, unless its pattern is constant', {s}) ELSE {s} LIKE {pattern} END
-- name: unless_matching (s, pattern, what)
CASE WHEN regexp_matches({s}, {pattern}) THEN @unknown({what}, {s}) ELSE {s} END
-- name: extract (s, pattern, number)
CASE WHEN regexp_matches({s}, {pattern}) THEN regexp_extract_all({s}, {pattern}, {number})[1] ELSE left({s}, 0) END
-- name: characters (s)
CASE WHEN {s} = '' THEN [''] WHEN {s} <> '' THEN list_append(string_split(@narrow({s}, 'split()'), ''), '') END
-- name: without_empty_end (parts)
CASE WHEN {parts} = [''] THEN {parts}
ELSE {parts}[:coalesce(list_max(list_transform({parts}, lambda _part, _n: if(_part = '', 0, _n))), 0)] END
-- name: text_to_map (pairs, separator)
@map(list_transform({pairs}, lambda _pair: string_split_regex(_pair, {separator})[1]),
list_transform({pairs}, lambda _pair: CASE WHEN regexp_matches(_pair, {separator})
THEN regexp_replace(_pair, '^(?s:.*?)(?:' || {separator} || ')', '') END))
-- name: url_part (url, pattern)
CASE WHEN regexp_full_match({url}, '(https?|ftp)://([\w.:%-]+@)?[\w.-]+(:\d{1,5})?([/?#][^\x00- ]*)?')
AND NOT regexp_matches({url}, '/\.\.?([/?#]|$)') THEN regexp_extract_all({url}, {pattern}, 1)[1]
WHEN regexp_matches({url}, '(?i)^\s*(https?|ftp|file|jar|mailto|netdoc|url|hdfs):') THEN @unknown('this URL', {url}) END

-- Collections

-- name: item (items, number)
CASE WHEN {number} >= 0 THEN {items}[CAST({number} AS BIGINT) + 1] END
-- A key that comes twice keeps its first place and its last value.
-- name: map (keys, items)
CASE WHEN list_unique({keys}) = list_count({keys}) THEN map({keys}, {items})
ELSE map(@first_of_each({keys}), list_transform(@first_of_each({keys}),
lambda _key: list_reverse({items})[list_position(list_reverse({keys}), _key)])) END
-- Among many values the order would be costly to keep, and on a cluster it is chance.
-- name: first_of_each (items)
CASE WHEN len({items}) > 2000 THEN list_distinct({items})
ELSE list_filter({items}, lambda _item, _n: list_position({items}, _item) = _n) END
-- name: unless_null_among (items)
CASE WHEN list_count({items}) = len({items}) THEN {items} END
-- DuckDB's array_to_string takes only a constant separator.
-- name: join (items, separator)
concat_ws({separator}, {items})
-- name: joined (items, separator)
CASE WHEN {items} IS NOT NULL THEN @join(list_transform({items}, lambda _item: coalesce(_item, 'null')), {separator}) END
-- name: or_null (items)
CASE WHEN len({items}) > 0 THEN {items} ELSE [NULL] END
-- name: numbered (items)
list_transform({items}, lambda _item, _n: {'pos': CAST(_n - 1 AS INT), 'val': _item})
-- name: contains (items, item)
coalesce({item} IS NOT NULL AND list_contains({items}, {item}), FALSE)

-- JSON

-- Hive's reader takes no NaN and no last comma, but it stops at the end of the first value.
-- name: json (s)
CASE WHEN json_valid({s}) THEN CASE WHEN NOT regexp_matches({s}, '(?i),\s*[\]}]|nan|inf')
OR NOT regexp_matches(regexp_replace({s}, '"(\\.|[^"\\])*"', '""', 'g'), '(?i),\s*[\]}]|nan|inf') THEN @container(CAST({s} AS JSON)) END
WHEN regexp_matches({s}, '^\s*(\{\s*["}]|\[\s*[\d"{\[\]])') AND len(regexp_extract_all({s}, '[\]}]')) >= len(regexp_extract_all({s}, '[\[{]'))
THEN @unknown('JSON with a control character in it, or text after it', {s}) END
-- name: container (j)
CASE WHEN json_type({j}) IN ('OBJECT', 'ARRAY') THEN {j} END
-- name: json_member (j, name, pointer)
CASE WHEN json_type({j}) = 'OBJECT' THEN CASE WHEN len(list_filter(json_keys({j}), lambda _name: _name = {name})) > 1
THEN @unknown('JSON with a repeated key', {j}) ELSE nullif(json_extract({j}, {pointer})::VARCHAR, 'null')::JSON END END
-- Of an array, Hive takes the member of each object.
-- name: json_members (j, name, pointer)
CASE WHEN json_type({j}) = 'ARRAY'
THEN @json_array(flatten(list_transform(json_extract({j}, '$[*]'), lambda _each: @json_items(@json_member(_each, {name}, {pointer})))))
ELSE @json_member({j}, {name}, {pointer}) END
-- name: json_items (j)
CASE WHEN json_type({j}) = 'ARRAY' THEN json_extract({j}, '$[*]') WHEN {j} IS NOT NULL THEN [{j}] ELSE [] END
-- name: json_array (items)
CASE WHEN len({items}) > 0 THEN to_json({items}) END
-- name: json_item (j, path)
CASE WHEN json_type({j}) = 'ARRAY' THEN json_extract({j}, {path}) END
-- name: json_all (j)
CASE WHEN json_type({j}) = 'ARRAY' THEN CASE json_array_length({j}) WHEN 0 THEN NULL WHEN 1 THEN json_extract({j}, '$[0]') ELSE {j} END END
-- name: json_text (j)
CASE WHEN json_type({j}) = 'DOUBLE' AND regexp_matches({j}::VARCHAR, '[.eE]') THEN @java_number(CAST({j} AS DOUBLE), 9e15)
WHEN json_type({j}) IN ('OBJECT', 'ARRAY') AND regexp_matches({j}::VARCHAR, '[:,\[]-?(\d{8,}\.|0\.000|[\d.]+[eE])|\\u00')
THEN @unknown('the spelling of this JSON', {j})
WHEN json_type({j}) IN ('OBJECT', 'ARRAY') AND list_bool_or(list_transform(list_append(json_extract({j}, '$..*'), {j}),
lambda _part: list_unique(json_keys(_part)) < len(json_keys(_part))))
THEN @unknown('JSON with a repeated key', {j}) ELSE json_extract_string({j}, '$') END
