-- Where Presto differs from Trino. A name with no SQL is refused.

-- name: timestamp (x)
CAST({x} AS TIMESTAMP)
-- name: too_fine (x)
regexp_like({x}, '\.[0-9]{3}0*[1-9]')
-- name: double_text (x)
CAST({x} AS VARCHAR)
-- Presto's timestamps are instants, as Hive's are.
-- name: epoch_seconds (t)
CAST(to_unixtime(date_trunc('second', {t})) AS BIGINT)
-- name: instant (seconds)
CAST(to_unixtime(CAST(format_datetime(from_unixtime({seconds}, 'UTC'), 'yyyy-MM-dd HH:mm:ss') AS TIMESTAMP)) AS BIGINT)
-- name: format_number (x, places, layout, half)
-- name: printf (listed)
-- name: shiftleft, shiftright (x bigint, count int) bigint
-- name: translate (s string, old string, new string) string
-- name: from_utc_timestamp, to_utc_timestamp (t, zone)
