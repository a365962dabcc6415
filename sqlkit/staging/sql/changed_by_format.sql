-- block: Rows that a trial in the table's format gave back changed: {count}. A text file, for one, has no room
-- for a line break or a delimiter within an array.
select n.*
from (select r.*, ${row_hash} as sqlkit_hash from new_rows r) n
left join (select distinct ${row_hash} as kept_hash from trial_rows) t on t.kept_hash = n.sqlkit_hash
where t.kept_hash is null
