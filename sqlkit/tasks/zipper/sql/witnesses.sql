-- The witnesses: a key's last change row of each day, if an adopted version has its values on that day.
select distinct ${key}, ${attributes}, created_at, modified_at, is_gone, ${witness_day}
from (
    select
        ${key}, ${attributes}, created_at, modified_at, ${row_hash} as sqlkit_hash, ${formatted_change_day} as change_day,
        ${gone_column},
        row_number() over (
            partition by ${key}, ${formatted_change_day} order by coalesce(modified_at, created_at) desc, ${tie_break}
        ) as place
    from events
) c
join (select ${row_hash} as version_hash, valid_from, valid_before from versions) v on v.version_hash = c.sqlkit_hash
where c.place = 1 and c.is_gone = 0 and v.valid_from <= c.change_day and c.change_day < v.valid_before
