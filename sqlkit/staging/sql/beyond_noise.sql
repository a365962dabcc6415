-- The partitions whose two sides differ by more than the last digits of their numbers. Rows that are equal in
-- all else form a group: one row a side, where the table has a key.
with by_group as (
    select sqlkit_partition, sum(2 * sqlkit_side - 1) as surplus, ${summaries}
    from both_sides
    group by sqlkit_partition, sqlkit_hash
)
select distinct sqlkit_partition
from by_group
where surplus <> 0 or ${apart}
