-- The rows that are new or changed since the previous snapshot, and those that the next one lacks. The first
-- snapshot after an adoption is kept whole, so that it can be rebuilt from the deltas alone.
with compared as (
    select
        ${key}, ${attributes}, seen_on, sqlkit_hash,
        lag(sqlkit_hash) over (partition by ${key} order by seen_on) as last_hash,
        coalesce(lag(seen_on) over (partition by ${key} order by seen_on), 'never') as last_seen,
        coalesce(lead(seen_on) over (partition by ${key} order by seen_on), 'never') as next_seen
    from (select s.*, ${whole_hash} as sqlkit_hash from snapshots s) hashed
),
marked as (
    select
        ${key}, ${attributes}, seen_on,
        case
            when sqlkit_written = 0 then ''
            when last_seen <> sqlkit_before then 'new'
            when last_seen = ${witness} or last_hash <> sqlkit_hash then 'changed'
            else ''
        end as snapshot_change,
        case when next_seen <> sqlkit_next_written then sqlkit_next_written else '' end as gone_on
    from compared c
    join calendar d on d.sqlkit_day = c.seen_on
)
select ${key}, ${attributes}, seen_on, snapshot_change, gone_on
from marked
where snapshot_change <> '' or gone_on <> ''
