select *
from (
    select i.*, row_number() over (partition by ${key} order by ${preference}) as sqlkit_rank
    from input_rows i
) ranked
where sqlkit_rank = 1
