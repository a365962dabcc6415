-- warn: Times at which one partition has different rows for a key: {count}. The greatest values won.
select ${key}, changed_at, count(*) as row_count, ${day}
from history
where not ignored
group by ${key}, changed_at, ${day}
having min(${whole_hash}) <> max(${whole_hash})
