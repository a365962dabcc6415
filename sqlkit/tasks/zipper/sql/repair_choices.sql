-- For each start of a key, the values that are valid from it. If several versions have one start, the change
-- rows decide, provided that they confirm every non-empty one; otherwise all non-empty ones stay. An empty
-- version that is alone on its start is dropped. A snapshot needs to confirm only one.
with ranked as (
    select
        ${row_hash} as sqlkit_hash, ${day}, created_at, modified_at,
        row_number() over (partition by ${key} order by coalesce(modified_at, created_at) desc, ${tie_break}) as place
    from events
    where coalesce(modified_at, created_at) is not null and ${gone} = 0
),
-- Jobs start a version on its change's day, or on its partition's.
evidence as (
    select sqlkit_hash as seen_hash, regexp_replace(seen_on, '[^0-9]', '') as seen_day, min(place) as place
    from ranked
    lateral view explode(array(substr(coalesce(modified_at, created_at), 1, 10), ${day})) d as seen_on
    group by sqlkit_hash, regexp_replace(seen_on, '[^0-9]', '')
),
claims as (
    select
        ${key}, ${tracked}, valid_from, ${row_hash} as sqlkit_hash,
        regexp_replace(valid_from, '[^0-9]', '') as claimed_day,
        max(valid_before) as valid_before,
        max(case when valid_from = valid_before then 0 else 1 end) as lasts
    from versions
    group by ${key}, ${tracked}, valid_from
),
witnessed as (
    select c.*, coalesce(e.place, 0) as place
    from claims c
    left join evidence e on e.seen_hash = c.sqlkit_hash and e.seen_day = c.claimed_day
),
weighed as (
    select
        ${key}, ${tracked}, valid_from, sqlkit_hash, lasts, place,
        max(valid_before) over (partition by ${key}, valid_from) as own_end,
        sum(lasts) over (partition by ${key}, valid_from) as lasting,
        sum(case when place = 0 then lasts else 0 end) over (partition by ${key}, valid_from) as unseen,
        min(case when place = 0 then 2000000000 else place end) over (partition by ${key}, valid_from) as best
    from witnessed
)
select ${key}, ${tracked}, valid_from, own_end, sqlkit_hash, place
from weighed
where lasting > 0
    and case when unseen = 0 or (${snapshots} and best < 2000000000) then place = best else lasts = 1 end
