-- name: create
begin immediate;
create table if not exists versions (task text, number integer, record text not null, primary key (task, number));
create table if not exists drafts (task text, user text, record text not null, primary key (task, user));
pragma user_version = 1;
commit;

-- name: begin
begin immediate;

-- name: versions
select record from versions where task = ? order by number desc limit ?;

-- name: add_version
insert into versions values (?, ?, ?);

-- name: drafts
select record from drafts where task = ? order by user;

-- name: save_draft
insert or replace into drafts values (?, ?, ?);

-- name: delete_draft
delete from drafts where task = ? and user = ?;

-- name: rename_versions
update versions set task = :new where task = :old;

-- name: rename_drafts
update drafts set task = :new where task = :old;
