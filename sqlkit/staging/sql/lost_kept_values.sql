-- warn: Rows whose values in the table's extra columns are lost, since no new row takes them over: {count}.
select ${shown}
from old_values o
left join (select distinct sqlkit_hash as new_hash from new_values) n on n.new_hash = o.sqlkit_hash
where n.new_hash is null
