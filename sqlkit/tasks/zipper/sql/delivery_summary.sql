-- All that a merge needs to know of each day's change rows. `suspects` are those that a built-in check would report.
select
    ${day} as partition_day,
    count(*) as row_count,
    sum(${event_hash}) as event_hashes,
    sum(${source_hash}) as source_hashes,
    sum(case when ${is_suspect} then 1 else 0 end) as suspects,
    ${key_days} as key_days,
    min(substr(coalesce(modified_at, created_at), 1, 10)) as earliest,
    max(${last_day}) as latest
from input_rows
group by ${day}
