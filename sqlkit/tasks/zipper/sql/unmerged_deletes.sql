-- warn: Keys whose last change row is a delete, but which have an open version: {count}. If the old job has not
-- merged that partition yet, adopt through an earlier one.
select ${key}, changed_at, ${day}
from (
    select
        ${key}, ${day}, coalesce(modified_at, created_at) as changed_at, ${key_hash} as sqlkit_hash, is_gone,
        row_number() over (partition by ${key} order by coalesce(modified_at, created_at) desc, ${tie_break}) as place
    from input_rows
) c
join (
    select distinct ${key_hash} as version_hash from versions where valid_before = ${open_end}
) v on v.version_hash = c.sqlkit_hash
where c.place = 1 and c.is_gone = 1
