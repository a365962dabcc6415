-- name: create
begin immediate;
create table if not exists entries (
    id integer primary key autoincrement,
    connection text not null,
    record text not null
);
pragma user_version = 1;
commit;

-- name: format
pragma user_version;

-- name: add
insert into entries (connection, record) values (:connection, :record) returning id;

-- name: update
update entries set record = :record where id = :id;

-- name: prune
delete from entries where id <= :id - :kept;

-- name: entry
select id, record from entries where id = :id;

-- name: newest
select id, record from entries
where connection = :connection and instr(lower(json_extract(record, '$.text')), lower(:word)) > 0
order by id desc
limit :limit;
