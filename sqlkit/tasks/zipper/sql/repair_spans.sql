-- Each chosen start ends where the next begins, and equal neighbours are joined. A span is in doubt if it
-- ends before its start and no change row confirms it, or if it lies inside a longer one with nothing after
-- it.
with placed as (
    select
        ${key}, valid_from, own_end, claim_count, sqlkit_hash, place,
        coalesce(lead(valid_from) over (partition by ${key} order by valid_from), ${open_end}) as next_from,
        max(own_end) over (
            partition by ${key} order by valid_from rows between unbounded preceding and current row
        ) as reach
    from starts
),
ended as (
    select
        ${key}, valid_from, claim_count, sqlkit_hash,
        case when reach < next_from then reach else next_from end as valid_before,
        case
            when own_end <= valid_from then case when place = 0 or reach <= valid_from then 1 else 0 end
            when own_end < reach and own_end < next_from then 1
            else 0
        end as in_doubt
    from placed
),
marked as (
    select
        ${key}, valid_from, valid_before, in_doubt,
        case
            when claim_count = 1
                and lag(claim_count) over (partition by ${key} order by valid_from) = 1
                and lag(sqlkit_hash) over (partition by ${key} order by valid_from) = sqlkit_hash
                and lag(valid_before) over (partition by ${key} order by valid_from) = valid_from
                then 0
            else 1
        end as opens
    from ended
),
numbered as (
    select
        ${key}, valid_from, valid_before,
        max(in_doubt) over (partition by ${key}) as key_in_doubt,
        sum(opens) over (
            partition by ${key} order by valid_from rows between unbounded preceding and current row
        ) as span
    from marked
)
select ${key}, min(valid_from) as valid_from, max(valid_before) as valid_before, max(key_in_doubt) as key_in_doubt
from numbered
group by ${key}, span
