-- name: databases
SHOW DATABASES;

-- name: tables
SHOW TABLES IN $database;

-- name: describe
DESCRIBE FORMATTED $table;

-- name: columns
DESCRIBE $table;

-- name: definition
SHOW CREATE TABLE $table;

-- name: explain
EXPLAIN $rows;

-- name: view
SHOW CREATE TABLE $table;

-- name: partitions
SHOW PARTITIONS $table;

-- name: create_database
CREATE DATABASE IF NOT EXISTS $database;

-- name: create_database_at
CREATE DATABASE IF NOT EXISTS $database LOCATION $location;

-- name: create_like
CREATE TABLE $table LIKE $model;

-- name: rename_table
ALTER TABLE $table RENAME TO $new;

-- name: alter_add_columns
ALTER TABLE $table ADD COLUMNS ($columns) $scope;

-- name: alter_change_column
ALTER TABLE $table CHANGE COLUMN $old $column $place $scope;

-- name: drop
DROP TABLE IF EXISTS $table;

-- name: overwrite_table
INSERT OVERWRITE TABLE $table $rows;

-- name: overwrite_partitions
INSERT OVERWRITE TABLE $table PARTITION ($columns) $rows;

-- name: add_partition
ALTER TABLE $table ADD IF NOT EXISTS PARTITION ($partition);

-- name: empty_partition
TRUNCATE TABLE $table PARTITION ($partition);

-- name: drop_partition
ALTER TABLE $table DROP IF EXISTS PARTITION ($partition);

-- name: set
SET $name=$value;

-- name: add_jar
ADD JAR $path;

-- name: drop_function
DROP TEMPORARY FUNCTION IF EXISTS $name;

-- name: create_function
CREATE TEMPORARY FUNCTION $name AS $java_class;
