-- name: create
create table equd as from sqlkit_warehouse.sensitop.equd limit 0;

-- name: delete
delete from equd where year = ?;

-- name: insert
insert into equd by name select *, tradeDate[:4] as year from quotes where tradeDate[:4] = ?;
