-- name: dimensions
insert into yp_dwb.dwb_shop_detail
select 's' || n, 'Store ' || n, 'a' || n // 10, 'Area ' || n // 10, 'c' || n // 50, 'City ' || n // 50
from range(getvariable('stores')) numbers(n);

insert into yp_dwb.dwb_goods_detail
select
    'g' || n, 'b' || brand, 'Brand ' || brand, 'x' || class // 50, 'Top class ' || class // 50,
    'm' || class // 10, 'Middle class ' || class // 10, 'f' || class, 'Fine class ' || class
from (
    select n, hash(getvariable('seed'), n) % 300 as brand, (hash(getvariable('seed'), n) >> 16) % 500 as class
    from range(getvariable('goods')) numbers(n)
);

-- name: lines
insert into yp_dwb.dwb_order_detail
with orders as (
    select n, hash(getvariable('seed'), n) as dice from range(getvariable('orders')) numbers(n)
),
order_lines as (
    select *, hash(dice, line) as own
    from (select *, unnest(range(cast(dice % 5 + 1 as int))) as line from orders)
)
select
    'o' || n, 'l' || n || '-' || line,
    -- A few goods and stores are unknown.
    'g' || own % (getvariable('goods') + 10), 's' || (dice >> 4) % (getvariable('stores') + 1),
    (dice >> 8) % 100000 / 100, (own >> 16) % 50000 / 100, (dice >> 16) % 2000 / 100, (dice >> 20) % 10,
    ['miniapp', 'android', 'ios', 'pcweb', 'other'][cast((dice >> 28) % 5 + 1 as int)],
    case when (own >> 32) % 3 = 0 then 'e' || n || '-' || line || '-' || copy end,
    case when (own >> 32) % 3 = 0 then (own >> 36) % 10 + 1 end,
    case when (dice >> 32) % 4 > 0 then 'd' || n end,
    case when (own >> 44) % 20 = 0 then 'r' || n end,
    cast(getvariable('first') + cast(n * getvariable('days') // getvariable('orders') as int) as varchar)
from (select *, unnest(range(if((own >> 52) % 50 = 0, 2, 1))) as copy from order_lines);
