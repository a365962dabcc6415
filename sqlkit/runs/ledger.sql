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

-- name: file_by_table
-- Version 3 stores builds and failures by table instead of by task, so that a task's folder can be renamed.
begin immediate;
alter table builds rename to builds_by_task;
alter table failures rename to failures_by_task;
create table builds (connection text, target text, task text, record text, unique (connection, target, record));
create table failures (
    connection text, target text, task text, name text, record text, primary key (connection, target, name, task)
);
insert or replace into builds
select b.connection, r.target, b.task, b.record
from builds_by_task b
join (
    select distinct connection, target, json_extract(record, '$.name') as task
    from runs
    where json_extract(record, '$.action') in ('run', 'adopt')
) r on r.connection = b.connection and r.task = b.task
order by b.rowid;
insert or replace into failures
select f.connection, r.target, f.task, f.name, f.record
from failures_by_task f
join runs r on r.id = json_extract(f.record, '$.run')
order by f.rowid;
drop table builds_by_task;
drop table failures_by_task;
pragma user_version = 3;
commit;

-- name: with_checkpoints
-- `tables` lists the work tables that hold a checkpoint's rows. It is null once they have expired.
begin immediate;
create table checkpoints (
    id integer primary key autoincrement,
    connection text, name text, task text, date text, time text,
    run integer, replaced_by integer, tables text, record text not null
);
create index checkpoints_by_table on checkpoints (connection, name, task, time);
create index checkpoints_by_run on checkpoints (run);
create index checkpoints_replaced on checkpoints (replaced_by) where replaced_by is not null;
create index checkpoints_with_rows on checkpoints (tables) where tables > '';
pragma user_version = 4;
commit;

-- name: with_retention_indexes
-- Version 5 finds the runs whose rows have expired without reading all the others.
begin immediate;
alter table runs add column undoes integer as (json_extract(record, '$.undoes'));
alter table runs add column expires real as (julianday(json_extract(record, '$.expires')));
-- What the runs that count as reruns of one another have in common.
alter table runs add column range_key text as (iif(
    keeps_rows and write_order > 0 and part_of is null
        and json_extract(record, '$.action') = 'run' and json_extract(record, '$.undone_by') is null,
    json_extract(record, '$.connection', '$.name', '$.parameters.from', '$.parameters.to', '$.parameters.partitions'),
    null
));
create index runs_by_expiry on runs (expires) where expires is not null;
create index runs_by_range on runs (range_key, write_order) where range_key is not null;
create index runs_by_kept_undo on runs (undoes) where keeps_rows = 1 and undoes is not null;
create index builds_by_partition on builds (connection, target, json_extract(record, '$[0]'));
pragma user_version = 5;
commit;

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
where (coalesce(target = :target, true) or :target in (select value from json_each(record, '$.other_targets')))
    and coalesce(connection = :connection, true)
    -- For one table, list the runs that wrote it. For all tables, list the parent runs instead of their parts.
    and iif(:target is null, part_of, json_extract(record, '$.leads')) is null
order by id desc
limit :limit;

-- name: unfinished_runs
select record from runs where state in ('waiting', 'running', 'unknown');

-- name: runs_with_rows
select record from runs where keeps_rows and write_order > :after and write_order <= :through;

-- name: expired_runs
select record from runs where expires <= julianday(?);

-- name: superseded_runs
select record
from (
    select record, row_number() over (partition by range_key order by write_order desc) as place
    from runs
    where range_key in (
        select range_key from runs where range_key is not null group by range_key having count(*) > :reruns
    )
)
where place > :reruns;

-- name: needed_runs
select id from runs where keeps_rows = 1
union all
select id from runs where state in ('waiting', 'running', 'unknown')
union all
select undoes from runs where state in ('waiting', 'running', 'unknown') and undoes is not null
union all
select undoes from runs indexed by runs_by_kept_undo where keeps_rows = 1 and undoes is not null;

-- name: writes_in_effect
select record from runs
where write_order > :after
    and connection = :connection
    and (coalesce(target = :target, true) or :target in (select value from json_each(record, '$.other_targets')))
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
insert or replace into builds values (?, ?, ?, ?);

-- name: builds
select task, record from builds where connection = ? and target = ? order by rowid desc;

-- name: builds_of_partitions
select task, record from builds indexed by builds_by_partition
where connection = ? and target = ? and json_extract(record, '$[0]') in (select value from json_each(?))
order by rowid desc;

-- name: add_failure
insert or replace into failures values (?, ?, ?, ?, ?);

-- name: clear_failure
-- A row with no record marks a success. It also overrides a failure under the task's former name.
insert or replace into failures
select connection, target, :task, name, null from failures
where connection = :connection and target = :target and name = :name and record is not null
limit 1;

-- name: failures
select task, name, record from failures where connection = ? and target = ? order by rowid;

-- name: contents
select name, stamp, fingerprint from contents where connection = ? and source = ? and shape = ?;

-- name: cache_fingerprints
insert or replace into contents (connection, source, shape, name, stamp, fingerprint) values (?, ?, ?, ?, ?, ?);

-- name: forget_fingerprints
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

-- name: checkpoints
select record, tables is null from checkpoints where connection = ? and name = ? and replaced_by is null order by id;

-- name: replace_checkpoints
update checkpoints set replaced_by = :run
where connection = :connection and name = :name and task = :task and coalesce(date = :date, true)
    and replaced_by is null;

-- name: add_checkpoint
insert into checkpoints (connection, name, task, date, time, run, tables, record)
values (:connection, :name, :task, :date, :time, :run, :tables, :record);

-- name: remove_checkpoints
delete from checkpoints where run = ?;

-- name: restore_checkpoints
update checkpoints set replaced_by = null where replaced_by = ?;

-- name: forget_replaced_checkpoints
delete from checkpoints where replaced_by is not null and replaced_by not in (select value from json_each(:needed));

-- name: expire_checkpoints
update checkpoints as c set tables = null
where tables > '' and replaced_by is null and run not in (select value from json_each(:needed))
    and :dates <= (
        select count(*) from checkpoints later
        where (later.connection, later.name, later.task) = (c.connection, c.name, c.task)
            and later.time > c.time and later.replaced_by is null
            -- An undo of the later dates must leave the ones before them whole.
            and later.run not in (select value from json_each(:needed))
    );

-- name: expire_checkpoints_of_table
update checkpoints set tables = null where connection = ? and name = ? and tables > '';

-- name: checkpoint_tables
select tables from checkpoints where tables > '';
