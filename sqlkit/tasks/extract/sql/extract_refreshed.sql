-- The partitions' rows. Those that the source still has take their derived columns from the rows just read.
select ${refreshed}
from (select ${columns}, ${row_hash} as sqlkit_hash from old_rows) o
left join (select ${columns}, ${row_hash} as sqlkit_hash from read_rows) r on r.sqlkit_hash = o.sqlkit_hash
