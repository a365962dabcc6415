-- block: Versions that someone else has changed outside this task, which a merge could erase: {count}.
-- Keep them with `sqlkit adopt`, or erase them with --rebuild.
select ${key}, valid_from, valid_before
from (
    select ${key}, ${attributes}, valid_from, valid_before, sqlkit_partition, 1 as balance from stored_rows
    union all
    select ${key}, ${attributes}, valid_from, valid_before, sqlkit_partition, -1 as balance from recorded_rows
) both_sides
group by ${key}, ${attributes}, valid_from, valid_before, sqlkit_partition
having sum(balance) <> 0
