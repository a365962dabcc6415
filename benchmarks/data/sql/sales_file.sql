-- name: table
create table sales (
    id bigint, customer string, note string, amount decimal(18, 2), weight double, paid_at timestamp
)
partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')

-- name: rows
select
    range as id,
    'customer ' || dice % 1000000 as customer,
    case when dice % 10 > 0 then 'shelf ' || dice % 97 || ', box ' || (dice >> 8) % 100000000 end as note,
    cast((dice >> 16) % 1000000 / 100 as decimal(18, 2)) as amount,
    (dice >> 24) % 100000 / 64 as weight,
    timestamp '2021-01-01' + to_seconds(cast((dice >> 32) % 31536000 as int)) as paid_at,
    cast(date '2021-01-01' + cast(range * 365 // getvariable('count') as int) as varchar) as dt
from (select range, hash(getvariable('seed'), range) as dice from range(getvariable('count')))
