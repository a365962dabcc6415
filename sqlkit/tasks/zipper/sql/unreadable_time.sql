-- block: Change rows with no readable time: {count}. Times are written year first, like 2019-07-26 10:00:00.
select ${key}, created_text as created, modified_text as modified, ${day}
from input_rows
where (created_at is null and modified_at is null)
    or (modified_at is null and modified_text <> '')
    or (created_at is null and created_text <> '' and ${day} = ${full_extract})
