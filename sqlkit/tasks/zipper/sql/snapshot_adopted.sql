-- One row for each key that the adopted versions leave open. It serves as the snapshot before the first.
select ${key}, ${attributes}, ${witness} as seen_on
from (
    select
        ${key}, ${attributes},
        row_number() over (partition by ${key} order by valid_from desc, ${greatest_first}) as place
    from adopted
    where ${keyed} and valid_from < valid_before and valid_before > ${through}
) ranked
where place = 1
