-- Count the rows added, changed and removed per partition. A table with no key is keyed by its whole row.
-- `unsure` counts the keys that are repeated with different values. They need diff_of_repeated_keys.sql.
with by_key as (
    select
        ${parts},
        sum(1 - sqlkit_side) as old_count,
        sum(sqlkit_side) as new_count,
        min(sqlkit_hash) <> max(sqlkit_hash) as mixed,
        sum(case when sqlkit_side = 0 then sqlkit_hash end) as old_hash,
        sum(case when sqlkit_side = 1 then sqlkit_hash end) as new_hash
    from both_sides
    group by ${parts}, ${key}
)
select
    ${parts},
    sum(old_count) as `before`,
    sum(new_count) as `after`,
    sum(case when new_count > old_count then new_count - old_count else 0 end) as added,
    sum(case when mixed and old_hash <> new_hash then least(old_count, new_count) else 0 end) as changed,
    sum(case when old_count > new_count then old_count - new_count else 0 end) as removed,
    sum(case when mixed and old_count * new_count > 1 then 1 else 0 end) as unsure,
    sum(old_hash) as hash0,
    sum(new_hash) as hash1
from by_key
group by ${parts}
