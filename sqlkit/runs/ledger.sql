-- name: create
pragma journal_mode = wal;
begin immediate;
create table if not exists runs (
    id integer primary key autoincrement,
    record text not null,
    cancel_requested integer not null default 0,
    state text as (json_extract(record, '$.state')) stored,
    connection text as (json_extract(record, '$.connection')) stored,
    target text as (json_extract(record, '$.target')) stored,
    write_order integer as (json_extract(record, '$.write_order')) stored,
    part_of integer as (json_extract(record, '$.part_of')) stored,
    keeps_rows integer as (json_extract(record, '$.expires') is not null) stored
);
create index if not exists runs_by_state on runs (state);
create index if not exists runs_by_write on runs (write_order);
create index if not exists runs_by_kept_rows on runs (keeps_rows);
create index if not exists runs_by_backfill on runs (part_of);
create table if not exists builds (connection text, task text, record text, unique (connection, task, record));
create table if not exists failures (
    connection text, task text, name text, record text, primary key (connection, task, name)
);
create table if not exists contents (
    connection text, source text, name text, shape text, stamp text, fingerprint text,
    primary key (connection, source, name, shape)
);
create table if not exists steps (run integer, number integer, record text not null, primary key (run, number));
create table if not exists statements (run integer, phase text, sql text, seconds real);
create index if not exists statements_by_run on statements (run);
create table if not exists last_writes (connection text, name text, writes integer, primary key (connection, name));
create table if not exists signoffs (id integer primary key autoincrement, connection text, name text, record text);
create table if not exists workspace (id text not null, writes integer not null);
insert into workspace select lower(hex(randomblob(4))), 0 where not exists (select * from workspace);
pragma user_version = 2;
commit;

-- name: format
pragma user_version;

-- name: begin
begin immediate;

-- name: workspace
select id, writes from workspace;

-- name: count_write
update workspace set writes = writes + 1;

-- name: note_write
insert or replace into last_writes select ?, ?, writes from workspace;

-- name: last_writes
select name, writes from last_writes where connection = ?;

-- name: written
select connection, name from last_writes;

-- name: pass_writes
update workspace set writes = max(writes, ?) + 1;

-- name: last_run
select coalesce(max(seq), 0) from sqlite_sequence where name = 'runs';

-- name: forget_last_run
delete from sqlite_sequence where name = 'runs';

-- name: set_last_run
insert into sqlite_sequence values ('runs', ?);

-- name: add_run
insert into runs (record) values ('{}');

-- name: save_run
update runs set record = ? where id = ?;

-- name: run
select record from runs where id = ?;

-- name: newest_runs
select record from runs
where coalesce(target = :target, true) and coalesce(connection = :connection, true)
    -- A table's own history has the runs that wrote it, and the whole history the backfills that led them.
    and iif(:target is null, part_of, json_extract(record, '$.leads')) is null
order by id desc
limit :limit;

-- name: unfinished_runs
select record from runs where state in ('waiting', 'running', 'unknown');

-- name: runs_with_rows
select record from runs where keeps_rows or state in ('waiting', 'running', 'unknown');

-- name: standing_writes
select record from runs
where write_order > :after
    and connection = :connection
    and coalesce(target = :target, true)
    and (:target is null or json_extract(record, '$.leads') is null)
    and json_extract(record, '$.action') <> 'undo'
    and json_extract(record, '$.undone_by') is null
order by write_order desc
limit :limit;

-- name: request_cancel
update runs set cancel_requested = 1 where id = ? and state in ('waiting', 'running');

-- name: clear_cancel
update runs set cancel_requested = 0 where id = ?;

-- name: cancel_requested
select cancel_requested from runs where id = ?;

-- name: save_step
insert or replace into steps values (?, ?, ?);

-- name: steps
select record from steps where run = ? order by number;

-- name: add_statement
insert into statements values (?, ?, ?, ?);

-- name: statements
select phase, sql, seconds from statements where run = ? order by rowid;

-- name: parts
select record from runs where part_of = ? order by id;

-- name: add_build
insert or replace into builds values (?, ?, ?);

-- name: builds
select record from builds where connection = ? and task = ? order by rowid desc;

-- name: add_failure
insert or replace into failures values (?, ?, ?, ?);

-- name: clear_failure
delete from failures where connection = ? and task = ? and name = ?;

-- name: failures
select name, record from failures where connection = ? and task = ?;

-- name: contents
select name, stamp, fingerprint from contents where connection = ? and source = ? and shape = ?;

-- name: remember_contents
insert or replace into contents (connection, source, shape, name, stamp, fingerprint) values (?, ?, ?, ?, ?, ?);

-- name: forget_contents
delete from contents where connection = :connection and source = :source and coalesce(name = :name, true);

-- name: revision
select writes, (select max(rowid) from builds), (select count(*) || ':' || max(rowid) from failures)
from workspace;

-- name: add_signoff
insert into signoffs (connection, name) values (?, ?);

-- name: save_signoff
update signoffs set record = ? where id = ?;

-- name: signoffs
select record from signoffs where connection = :connection and coalesce(name = :name, true) order by id desc;
