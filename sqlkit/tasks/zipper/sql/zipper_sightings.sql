-- The sightings: the rows that give versions their untracked values. A witness counts only after a late row.
select ${key}, ${attributes}, ${formatted_start_day} as seen_on, concat(changed_at, ' ', ${day}) as seen_at
from (
    select
        ${key}, ${attributes}, ${day}, start_day, changed_at,
        min(case when ${day} = ${witness} then 'never' else start_day end) over (partition by ${key}) as first_day
    from history
    where not ignored and is_gone = 0
) h
where start_day >= first_day
