-- name: databases
SHOW SCHEMAS;

-- name: tables
SHOW TABLES FROM $database;

-- name: describe
DESCRIBE $table;

-- name: definition
SHOW CREATE TABLE $table;

-- name: columns
DESCRIBE $table;

-- name: explain
EXPLAIN $rows;

-- name: no_rows
SELECT * FROM ($rows) LIMIT 0;

-- name: view
SHOW CREATE VIEW $table;

-- name: create_database
CREATE SCHEMA IF NOT EXISTS $database;

-- name: create_database_at
CREATE SCHEMA IF NOT EXISTS $database WITH (location = $location);

-- name: create
CREATE TABLE IF NOT EXISTS $table ($columns) COMMENT $comment WITH ($properties);

-- name: stage
CREATE TABLE $table WITH (format = 'ORC') AS $rows;

-- name: append
INSERT INTO $table $rows;

-- name: append_lines
INSERT INTO $table
SELECT $outputs
FROM (
    SELECT CAST(json_parse(from_utf8(from_base64(packed))) AS $shape) AS sent
    FROM UNNEST(split($lines, ',')) AS t (packed)
);

-- name: create_like
CREATE TABLE $table (LIKE $model INCLUDING PROPERTIES);

-- name: rename_table
ALTER TABLE $table RENAME TO $new;

-- name: add_column
ALTER TABLE $table ADD COLUMN $column;

-- name: rename_column
ALTER TABLE $table RENAME COLUMN $old TO $new;

-- name: drop
DROP TABLE IF EXISTS $table;

-- name: empty_table
DELETE FROM $table;

-- name: drop_partitions
DELETE FROM $table WHERE $condition;

-- name: add_partition
CALL system.create_empty_partition($database, $name, ARRAY[$columns], ARRAY[$values]);

-- name: running
SELECT query_id FROM system.runtime.queries WHERE source = $source AND state NOT IN ('FINISHED', 'FAILED');

-- name: some_query
SELECT query_id FROM system.runtime.queries LIMIT 1;

-- name: kill
CALL system.runtime.kill_query(query_id => $query, message => 'Its client has given it up.');

-- name: overwrite_from_now_on
SET SESSION $catalog.insert_existing_partitions_behavior = 'OVERWRITE';

-- name: append_from_now_on
RESET SESSION $catalog.insert_existing_partitions_behavior;

-- name: use
USE $catalog.$database;
