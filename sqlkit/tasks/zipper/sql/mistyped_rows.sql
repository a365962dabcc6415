-- warn: Change rows that look mistyped, with spaces around the key or a time years after their delivery: {count}.
select ${key}, created_text as created, modified_text as modified, ${day}
from input_rows
where ${padded_key}
    or cast(substr(coalesce(modified_at, created_at), 1, 4) as int) > cast(substr(${day}, 1, 4) as int) + 1
