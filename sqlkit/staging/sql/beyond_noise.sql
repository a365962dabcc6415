-- Select the partitions whose old and new rows differ by more than the last digits of their numbers.
-- Rows are grouped by their other columns. If the table has a key, a group has one row on each side.
with by_group as (
    select sqlkit_partition, sum(2 * sqlkit_side - 1) as surplus, ${summaries}
    from both_sides
    group by sqlkit_partition, sqlkit_hash
)
select distinct sqlkit_partition
from by_group
where surplus <> 0 or ${apart}
