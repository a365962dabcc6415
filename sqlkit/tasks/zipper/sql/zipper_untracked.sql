-- Each version takes the untracked values of the last sighting that has its tracked values and falls within it.
with points as (
    select
        ${row_hash} as sqlkit_hash, ${untracked}, valid_from as seen_on, '' as seen_at, 0 as is_sighting,
        valid_from, valid_before
    from versions
    where valid_from < valid_before
    union all
    select
        ${row_hash} as sqlkit_hash, ${untracked}, seen_on, seen_at, 1 as is_sighting,
        '' as valid_from, '' as valid_before
    from sightings
),
placed as (
    select
        sqlkit_hash, ${untracked}, seen_on, seen_at, is_sighting,
        max(valid_from) over (
            partition by sqlkit_hash order by seen_on, is_sighting rows between unbounded preceding and current row
        ) as version_from,
        max(valid_before) over (
            partition by sqlkit_hash order by seen_on, is_sighting rows between unbounded preceding and current row
        ) as reach
    from points
),
ranked as (
    select
        sqlkit_hash as seen_hash, version_from, seen_on, ${as_seen},
        row_number() over (
            partition by sqlkit_hash, version_from order by seen_on desc, seen_at desc, ${greatest_first}
        ) as place
    from placed
    where is_sighting = 1 and seen_on < reach
)
select ${key}, ${tracked}, ${seen_or_own}, valid_from, valid_before
from (select a.*, ${row_hash} as sqlkit_hash from versions a) v
left join (select * from ranked where place = 1) s on s.seen_hash = v.sqlkit_hash and s.version_from = v.valid_from
