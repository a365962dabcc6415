-- The partitions' rows. A row that the source still has takes its derived columns from the row just read.
select ${refreshed}
from (select ${columns}, ${row_hash} as sqlkit_hash from old_rows) o
left join (select ${columns}, ${row_hash} as sqlkit_hash from read_rows) r on r.sqlkit_hash = o.sqlkit_hash
