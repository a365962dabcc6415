-- What each delta adds to the number of keys in the snapshot before it, and to the sum of its rows' hashes.
select
    ${day},
    sum(sqlkit_present) - coalesce(sum(sqlkit_was_present), 0) as sqlkit_keys,
    sum(sqlkit_hash) - coalesce(sum(sqlkit_last_hash), 0) as sqlkit_total
from (
    select
        ${day}, sqlkit_present, sqlkit_hash,
        lag(sqlkit_present) over (partition by ${key} order by ${day}) as sqlkit_was_present,
        lag(sqlkit_hash) over (partition by ${key} order by ${day}) as sqlkit_last_hash
    from (
        select
            ${key}, ${day},
            case when snapshot_change = 'gone' then 0 else 1 end as sqlkit_present,
            case when snapshot_change = 'gone' then 0 else ${whole_hash} end as sqlkit_hash
        from events
    ) hashed
) compared
group by ${day}
