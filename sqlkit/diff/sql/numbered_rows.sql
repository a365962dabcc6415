-- For repeated keys: keep the copies of a row that do not cancel out, and number them within their key and side.
with copies as (
    select r.*, row_number() over (partition by row_hash order by side) as copy_number
    from unmatched_rows r
)
select c.*, row_number() over (partition by ${key}, side order by ${order}) as place
from copies c
where copy_number <= abs(balance)
