-- warn: Times at which one partition has different rows for a key: {count}. A delete won, or else the greatest
-- values.
select ${key}, changed_at, count(*) as row_count, ${day}
from history
where not ignored
group by ${key}, changed_at, ${day}
having min(is_gone) <> max(is_gone) or (max(is_gone) = 0 and min(${whole_hash}) <> max(${whole_hash}))
