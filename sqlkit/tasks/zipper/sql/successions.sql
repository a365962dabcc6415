-- Each end, with the start that follows it. A key that goes and returns unchanged is left out, since its
-- gap does not show whether ends are inclusive.
select valid_before, next_from
from (
    select
        valid_before, sqlkit_hash,
        lead(valid_from) over (partition by ${key} order by valid_from, valid_before) as next_from,
        lead(sqlkit_hash) over (partition by ${key} order by valid_from, valid_before) as next_hash
    from (select ${key}, ${row_hash} as sqlkit_hash, ${start} as valid_from, ${end} as valid_before from versions) v
) placed
where next_from is not null and valid_before <> ${open_end} and not (${has_gaps} and next_hash = sqlkit_hash)
