-- Like zipper_history.sql, for change rows that are later than all merged ones. None of them is ignored.
select
    ${key}, ${attributes}, ${day}, coalesce(modified_at, created_at) as changed_at,
    substr(coalesce(modified_at, created_at), 1, 10) as start_day,
    cast(null as string) as full_extract_at, ${gone} as is_gone, false as ignored
from events
