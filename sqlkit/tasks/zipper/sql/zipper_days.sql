-- Each key's last row of each day.
select ${key}, ${attributes}, start_day, is_gone, ${formatted_start_day} as valid_from, '' as closed_on
from (
    select
        ${key}, ${attributes}, start_day, is_gone,
        row_number() over (partition by ${key}, start_day order by changed_at desc, ${tie_break}) as place_in_day
    from history
    where not ignored
) ranked
where place_in_day = 1
