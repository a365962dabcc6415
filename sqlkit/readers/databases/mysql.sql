-- name: configure
-- A server's own settings could cut a result short, or change what a query means.
set session sql_mode = '', sql_select_limit = 18446744073709551615, net_write_timeout = 600;

-- name: time_zone
set session time_zone = %s;

-- name: isolate
set session transaction isolation level repeatable read;

-- name: begin
start transaction with consistent snapshot, read only;
