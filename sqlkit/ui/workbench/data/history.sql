-- name: create
begin immediate;
create table if not exists entries (
    id integer primary key autoincrement,
    connection text not null,
    record text not null,
    user text as (json_extract(record, '$.user'))
);
pragma user_version = 1;
commit;

-- name: add
insert into entries (connection, record) values (:connection, :record) returning id;

-- name: update
update entries set record = :record where id = :id;

-- name: prune
delete from entries where id in (select id from entries where user = :user order by id desc limit -1 offset :kept);

-- name: entry
select id, record from entries where id = :id and user = :user;

-- name: newest
select id, record from entries
where user = :user and connection = :connection and instr(lower(json_extract(record, '$.text')), lower(:word)) > 0
order by id desc
limit :limit;
