-- block: Rows that changed in a trial write in the table's format: {count}. For example, a text file cannot
-- hold a line break or a delimiter within an array.
select n.*
from (select r.*, ${row_hash} as sqlkit_hash from new_rows r) n
left join (select distinct ${row_hash} as kept_hash from trial_rows) t on t.kept_hash = n.sqlkit_hash
where t.kept_hash is null
