-- name: create
begin immediate;
-- A schedule that has no row here is paused. Its firings are recorded up to `through`.
create table if not exists active (connection text, task text, through text not null, primary key (connection, task));
create table if not exists firings (
    id integer primary key autoincrement,
    connection text not null,
    record text not null,
    task text as (json_extract(record, '$.task')) stored,
    state text as (json_extract(record, '$.state')) stored
);
create index if not exists firings_by_state on firings (state);
create index if not exists firings_by_task on firings (connection, task);
create index if not exists firings_with_deadline on firings (connection) where json_extract(record, '$.deadline') is not null;
-- The tasks as they were last seen. They are used to recognize a renamed task.
create table if not exists identities (connection text, task text, target text, digest text, primary key (connection, task));
pragma user_version = 3;
commit;

-- name: begin
begin immediate;

-- name: connections
select connection from active union select connection from firings where state in ('waiting', 'running');

-- name: active
select task, through from active where connection = :connection;

-- name: set_through
insert or replace into active values (:connection, :task, :through);

-- name: pause
delete from active where connection = :connection and task = :task;

-- name: clear_deadlines
update firings set record = json_remove(record, '$.deadline')
where connection = :connection and task = :task and json_extract(record, '$.deadline') is not null;

-- name: identities
select task, target, digest from identities where connection = :connection;

-- name: forget_identities
delete from identities where connection = :connection;

-- name: add_identity
insert into identities values (:connection, :task, :target, :digest);

-- name: rename_active
update or replace active set task = :new where connection = :connection and task = :old;

-- name: rename_firings
update firings set record = json_set(record, '$.task', :new) where connection = :connection and task = :old;

-- name: add_firing
insert into firings (connection, record) values (:connection, '{}') returning id;

-- name: save_firing
update firings set record = :record where id = :id;

-- name: firing
select record from firings where id = :id;

-- name: open_firings
select record from firings where state in ('waiting', 'running') and connection = :connection order by id;

-- name: with_deadline
select record from firings indexed by firings_with_deadline
where connection = :connection and json_extract(record, '$.deadline') is not null
order by id;

-- name: failed_firings
select record from firings
where connection = :connection
    and (state = 'failed' or (state = 'cancelled' and json_extract(record, '$.run') is not null))
order by id;

-- name: newest_firings
select record from firings
where connection = :connection and coalesce(task = :task, true)
order by id desc
limit :limit;
