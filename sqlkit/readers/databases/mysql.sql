-- name: configure
-- A server's own settings could cut a result short, or change what a query means.
set session sql_mode = '', sql_select_limit = 18446744073709551615, net_write_timeout = 600;

-- name: no_time_limit
-- A server's limit on a SELECT's time counts the wait for its rows to be read. Each server names it differently.
set session max_execution_time = 0;

-- name: no_time_limit_mariadb
set session max_statement_time = 0;

-- name: time_zone
set session time_zone = %s;

-- name: isolate
set session transaction isolation level repeatable read;

-- name: begin
start transaction with consistent snapshot, read only;
