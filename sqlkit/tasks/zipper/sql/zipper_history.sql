-- Each event with its time, the day on which it takes effect, and whether it counts. A row of the full extract
-- takes effect when it was created, unless it is a delete or follows one.
with timed as (
    select
        ${key}, ${attributes}, ${day}, created_at, coalesce(modified_at, created_at) as changed_at,
        ${gone} as is_gone
    from events
    where ${day} >= ${full_extract} or ${day} = ${witness}
),
marked as (
    select
        ${key}, ${attributes}, ${day}, created_at, changed_at, is_gone,
        max(case when ${day} = ${full_extract} then changed_at end) over (partition by ${key}) as full_extract_at,
        min(case when ${day} = ${full_extract} and is_gone = 1 then changed_at else 'never' end)
            over (partition by ${key}) as deleted_at
    from timed
),
dated as (
    select
        ${key}, ${attributes}, ${day}, changed_at, is_gone, full_extract_at,
        substr(
            case
                when ${day} = ${full_extract} and is_gone = 0 and changed_at <= deleted_at
                    then coalesce(created_at, changed_at)
                else changed_at
            end,
            1, 10
        ) as start_day
    from marked
)
select
    ${key}, ${attributes}, ${day}, changed_at, start_day, full_extract_at, is_gone,
    coalesce(${day} <> ${full_extract} and changed_at < full_extract_at, false)
        or start_day < ${not_before} as ignored
from dated
