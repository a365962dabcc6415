-- warn: Change rows ignored, since they are older than their key's row in the full extract: {count}.
select ${key}, changed_at, full_extract_at, ${day}
from history
where ignored
