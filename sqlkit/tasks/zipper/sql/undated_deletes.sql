-- block: Deletes with no time of their own: {count}. Their creation time would erase the key's history.
select ${key}, created_text as created, ${day}
from input_rows
where is_gone = 1 and modified_at is null and created_at is not null
