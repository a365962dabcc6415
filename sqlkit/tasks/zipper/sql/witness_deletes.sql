-- More witnesses: a delete that is its key's last change row of a day, if no adopted version is valid on that day.
select ${key}, ${attributes}, created_at, modified_at, is_gone, ${witness_day}
from (
    select
        ${key}, ${attributes}, created_at, modified_at, is_gone, ${key_hash} as sqlkit_hash,
        ${formatted_change_day} as change_day,
        row_number() over (
            partition by ${key}, ${formatted_change_day} order by coalesce(modified_at, created_at) desc, ${tie_break}
        ) as place
    from events
) c
left join (
    select ${key_hash} as version_hash, valid_from, valid_before from versions
) v on v.version_hash = c.sqlkit_hash
where c.place = 1 and c.is_gone = 1 and c.change_day is not null
group by ${key}, ${attributes}, created_at, modified_at, is_gone
having max(case when v.valid_from <= c.change_day and c.change_day < v.valid_before then 1 else 0 end) = 0
