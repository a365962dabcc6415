-- Each event with its time, the day on which it takes effect, and whether it counts.
with timed as (
    select ${key}, ${attributes}, ${day}, created_at, coalesce(modified_at, created_at) as changed_at
    from events
    where ${day} >= ${full_extract} or ${day} = ${witness}
),
dated as (
    select
        ${key}, ${attributes}, ${day}, changed_at,
        substr(
            case when ${day} = ${full_extract} then coalesce(created_at, changed_at) else changed_at end, 1, 10
        ) as start_day,
        max(case when ${day} = ${full_extract} then changed_at end) over (partition by ${key}) as full_extract_at
    from timed
)
select
    ${key}, ${attributes}, ${day}, changed_at, start_day, full_extract_at, 0 as is_gone,
    coalesce(${day} <> ${full_extract} and changed_at < full_extract_at, false)
        or start_day < ${not_before} as ignored
from dated
