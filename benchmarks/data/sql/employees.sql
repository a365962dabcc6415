-- name: deliveries
insert into "default".biz_emp
with delivered as (
    select range as employee, 0 as day from range(getvariable('employees'))
    union all
    -- A stride that is prime spreads a day's changes over the whole table, with no employee twice.
    select
        cast((hash(getvariable('seed'), day) % 1000000007 + place * 2147483647) % getvariable('employees') as bigint),
        day
    from (
        select range // getvariable('changes') + 1 as day, range % getvariable('changes') as place
        from range(getvariable('days') * cast(getvariable('changes') as bigint))
    )
),
diced as (
    select
        *,
        hash(getvariable('seed'), employee, day) as dice,
        getvariable('first') - cast(hash(getvariable('seed'), employee) % 2000 + 1 as int) + interval 9 hour as created
    from delivered
)
select
    cast(employee + 1 as varchar),
    'Employee ' || (employee + 1),
    'o' || (dice % 200),
    -- The day is in the score, so no change repeats the row before it.
    (dice >> 8) % 100 + day / 10000,
    'P' || ((dice >> 16) % 9 + 1),
    cast(created as varchar),
    cast(getvariable('first') + cast(day as int) + to_seconds(cast((dice >> 24) % 86400 as int)) as varchar),
    strftime(getvariable('first') + cast(day as int), '%Y%m%d')
from diced;
