-- Like diff.sql, but also exact for repeated keys. An extra pass first matches the rows that are equal.
with by_row as (
    select ${parts}, ${key}, sum(1 - sqlkit_side) as old_count, sum(sqlkit_side) as new_count
    from both_sides
    group by ${parts}, ${key}, sqlkit_hash
),
by_key as (
    select
        ${parts},
        sum(old_count) as old_count,
        sum(new_count) as new_count,
        sum(least(old_count, new_count)) as staying
    from by_row
    group by ${parts}, ${key}
)
select
    ${parts},
    sum(old_count) as `before`,
    sum(new_count) as `after`,
    sum(new_count - least(old_count, new_count)) as added,
    sum(least(old_count, new_count) - staying) as changed,
    sum(old_count - least(old_count, new_count)) as removed
from by_key
group by ${parts}
