-- warn: Keys whose last change row is not reflected in their versions: {count}. If the old job has not merged
-- that partition yet, adopt through an earlier one.
select ${key}, changed_at, ${day}
from (
    select
        ${key}, ${day}, coalesce(modified_at, created_at) as changed_at, ${row_hash} as sqlkit_hash,
        ${formatted_change_day} as change_day, ${gone_column},
        row_number() over (partition by ${key} order by coalesce(modified_at, created_at) desc, ${tie_break}) as place
    from input_rows
) c
left join (
    select ${row_hash} as version_hash, max(valid_before) as reach from versions group by ${row_hash}
) v on v.version_hash = c.sqlkit_hash
where c.place = 1 and c.is_gone = 0 and (v.version_hash is null or v.reach <= c.change_day)
