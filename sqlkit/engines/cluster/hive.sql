-- name: stage
CREATE TABLE $table STORED AS ORC AS $rows;

-- name: function
DESCRIBE FUNCTION $name;

-- name: plan
EXPLAIN EXTENDED SELECT * FROM ($rows) t DISTRIBUTE BY 1;

-- name: partitions_in_full
EXPLAIN EXTENDED SELECT * FROM $table;

-- name: files
SHOW TABLE EXTENDED IN $database LIKE $name;

-- name: use
USE $database;

-- name: partition_files
SHOW TABLE EXTENDED IN $database LIKE $name PARTITION ($partition);

-- name: create_lines
CREATE TABLE $table (sqlkit_lead string) STORED AS SEQUENCEFILE;

-- name: append_lines
INSERT INTO TABLE $table
SELECT decode(unbase64(packed), 'UTF-8')
FROM (
    SELECT explode(split(sent, ',')) AS packed
    FROM (SELECT explode(array($lines)) AS sent FROM (SELECT 1 AS one) one) unsplit
) t;

-- name: add_columns
ALTER TABLE $table ADD COLUMNS ($columns);

-- name: escape_by_backslash
ALTER TABLE $table SET SERDEPROPERTIES ('escape.delim' = '\134');

-- name: empty_table
TRUNCATE TABLE $table;

-- name: delete
DELETE FROM $table WHERE $condition;

-- name: append
INSERT INTO TABLE $table $rows;

-- name: append_partitions
INSERT INTO TABLE $table PARTITION ($columns) $rows;

-- name: setting
SET $setting;

-- name: switch_on
SET $setting=true;

-- name: switch_off
SET $setting=false;

-- name: script_settings
SET hive.exec.dynamic.partition=true;
SET hive.exec.dynamic.partition.mode=nonstrict;
SET hive.mapred.mode=nonstrict;

-- name: functions
SHOW FUNCTIONS;
