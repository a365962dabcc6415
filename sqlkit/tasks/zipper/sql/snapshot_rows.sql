-- One row for each key of each snapshot. A key whose row is a delete is not in the snapshot.
select ${key}, ${attributes}, ${day} as seen_on
from (
    select
        ${key}, ${attributes}, ${day}, ${gone_column},
        row_number() over (
            partition by ${key}, ${day} order by coalesce(modified_at, created_at) desc, ${tie_break}
        ) as place
    from input_rows
) ranked
where place = 1 and is_gone = 0
