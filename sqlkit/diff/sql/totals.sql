-- Equal rows cancel out first. A key's remaining rows are paired, and any left over count as added or removed.
with by_row as (
    select ${key}, sum(1 - side) as old_count, sum(side) as new_count
    from both_sides
    group by ${row}
),
by_key as (
    select
        ${key},
        sum(old_count) as old_count,
        sum(new_count) as new_count,
        sum(least(old_count, new_count)) as staying
    from by_row
    group by ${key}
)
select
    sum(old_count) as rows_before,
    sum(new_count) as rows_after,
    sum(new_count - least(old_count, new_count)) as added,
    sum(old_count - least(old_count, new_count)) as removed,
    sum(least(old_count, new_count) - staying) as paired,
    sum(case when old_count > 1 then 1 else 0 end) as repeated_before,
    sum(case when new_count > 1 then 1 else 0 end) as repeated_after
from by_key
