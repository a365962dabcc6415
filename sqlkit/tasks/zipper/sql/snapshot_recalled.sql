-- Snapshots as they were merged, rebuilt from the deltas.
select ${key}, ${attributes}, seen_on
from (
    select
        ${key}, ${attributes}, ${day}, snapshot_change,
        coalesce(lead(${day}) over (partition by ${key} order by ${day}), 'never') as next_delta
    from events
) spans
lateral view explode(array(${days})) d as seen_on
where snapshot_change <> 'gone' and ${day} <= seen_on and seen_on < next_delta
