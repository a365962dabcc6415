-- A key's last row of each day makes a version, unless it changes nothing. A key that is gone only ends one.
with ranked as (
    select
        ${key}, ${attributes}, start_day, is_gone,
        row_number() over (partition by ${key}, start_day order by changed_at desc, ${tie_break}) as place_in_day
    from history
    where not ignored
),
last_of_day as (
    select
        ${key}, ${attributes}, start_day, is_gone, ${previous},
        lag(is_gone) over (partition by ${key} order by start_day) as was_gone
    from ranked
    where place_in_day = 1
),
real_changes as (
    select ${key}, ${attributes}, is_gone, ${formatted_start_day} as valid_from
    from last_of_day
    where is_gone = 1 or coalesce(was_gone, 1) = 1 or not (${same_as_previous})
),
ended as (
    select
        ${key}, ${attributes}, is_gone, valid_from,
        coalesce(lead(valid_from) over (partition by ${key} order by valid_from), ${open_end}) as valid_before
    from real_changes
)
select ${key}, ${attributes}, valid_from, valid_before
from ended
where is_gone = 0
