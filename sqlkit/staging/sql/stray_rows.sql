-- block: The SELECT returned rows for partitions that were not asked for ({row_count}). Check its filter and
-- how it formats the partition.
select ${partition} as returned_partition, count(*) as row_count, ${asked}
from input_rows
where not coalesce(${in_place}, false)
group by ${partition}, ${asked}
