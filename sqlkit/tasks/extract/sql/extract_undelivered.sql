-- The rows of the source that no partition holds yet.
select ${columns}
from (select ${columns}, ${row_hash} as sqlkit_hash from read_rows) r
left join (select ${row_hash} as sqlkit_held from held_rows) h on h.sqlkit_held = r.sqlkit_hash
where h.sqlkit_held is null
