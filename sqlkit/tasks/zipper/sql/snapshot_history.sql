-- Each delta with the day on which it takes effect. Those from before the first snapshot add up to that one.
select
    ${key}, ${attributes}, ${day}, ${snapshot_day} as changed_at,
    case when ${day} < ${full_extract} then ${first_day} else ${snapshot_day} end as start_day,
    case when snapshot_change = 'gone' then 1 else 0 end as is_gone,
    false as ignored
from events
