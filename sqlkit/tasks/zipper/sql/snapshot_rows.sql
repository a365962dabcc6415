-- One row for each key of each snapshot.
select ${key}, ${attributes}, ${day} as seen_on
from (
    select
        ${key}, ${attributes}, ${day},
        row_number() over (
            partition by ${key}, ${day} order by coalesce(modified_at, created_at) desc, ${tie_break}
        ) as place
    from input_rows
) ranked
where place = 1
