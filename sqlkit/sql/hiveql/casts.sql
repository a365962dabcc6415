-- Hive's conversions. cast_TYPE is what CAST does; as_KIND converts an argument for a parameter of that kind.

-- name: as_text, cast_string (x string) string
{x}
-- name: as_text, cast_string (x bigint) string
CAST({x} AS VARCHAR)
-- name: as_text, cast_string (x decimal) string
@decimal_text(CAST({x} AS VARCHAR))
-- name: as_text, cast_string (x double) string
@java_number({x}, 9e15)
-- name: as_text, cast_string (x float) string
@java_number({x}, 16e6)
-- name: as_text, cast_string (x date) string
CAST({x} AS VARCHAR)
-- name: as_text, cast_string (x timestamp) string
CAST({x} AS VARCHAR)
-- name: cast_string (x boolean) string
upper(CAST({x} AS VARCHAR))
-- name: cast_string (x binary) string
decode({x})

-- name: as_printed (x text) string
{x}
-- name: as_printed (x boolean) string
CAST({x} AS VARCHAR)

-- name: as_bytes, cast_binary (x string) binary
encode({x})
-- name: as_bytes, cast_binary (x binary) binary
{x}

-- name: as_number, cast_double (x double) double
{x}
-- name: as_number, cast_double (x bigint) double
CAST({x} AS DOUBLE)
-- name: as_number, cast_double (x float) double
CAST({x} AS DOUBLE)
-- DuckDB's own cast can be off in the last digit.
-- name: as_number, cast_double (x decimal) double
CAST(CAST({x} AS VARCHAR) AS DOUBLE)
-- name: as_number, cast_double (x string) double
@parse_number({x}, DOUBLE)
-- name: cast_double (x boolean) double
CAST({x} AS DOUBLE)
-- name: cast_double (x timestamp) double
epoch(@instant(CAST({x} AS TIMESTAMP)))

-- name: cast_float (x string) float
@parse_number({x}, FLOAT)
-- name: cast_float (x bigint) float
CAST({x} AS FLOAT)
-- name: cast_float (x number) float
CAST({x} AS FLOAT)
-- name: cast_float (x timestamp) float
CAST(epoch(@instant(CAST({x} AS TIMESTAMP))) AS FLOAT)
-- name: cast_float (x boolean) float
CAST({x} AS FLOAT)

-- name: cast_boolean (x string) boolean
({x} <> '')
-- name: cast_boolean (x number) boolean
({x} <> 0)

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
@existing(CAST({x} AS TIMESTAMP))
-- name: cast_timestamp, as_moment (x timestamp) timestamp
CAST({x} AS TIMESTAMP)
-- name: cast_timestamp (x bigint) timestamp
@gregorian(@local(epoch_ms(CAST({x} AS BIGINT))))
-- An integer is read as milliseconds, but a decimal or a double as seconds.
-- name: cast_timestamp (x decimal) timestamp
@time_of_seconds(CAST({x} AS VARCHAR))
-- name: cast_timestamp (x double) timestamp
@time_of_seconds(CAST({x} AS VARCHAR))
-- name: as_moment (x string) timestamp
coalesce(@parse_timestamp({x}), @existing(CAST(@parse_day({x}) AS TIMESTAMP)))

-- name: as_clock (x string) timestamp
@parse_clock({x})
-- name: as_clock (x timestamp) timestamp
{x}
-- name: as_clock (x date) timestamp
(CAST({x} AS TIMESTAMP) + NULL::INTERVAL)
