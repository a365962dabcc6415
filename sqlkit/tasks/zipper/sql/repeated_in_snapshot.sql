-- warn: Keys with different rows in one snapshot: {count}. The latest won, or else the greatest values.
select ${key}, count(*) as row_count, ${day}
from input_rows
group by ${key}, ${day}
having count(*) > 1 and (min(${whole_hash}) <> max(${whole_hash}) or min(${gone}) <> max(${gone}))
