-- warn: Keys that came more than once: {count}, of which {conflicting} with different values.
select
    ${key},
    max(${latest}) as winner,
    min(${latest}) as loser,
    case when min(${row_hash}) <> max(${row_hash}) then 1 else 0 end as conflicting
from input_rows
group by ${key}
having count(*) > 1
