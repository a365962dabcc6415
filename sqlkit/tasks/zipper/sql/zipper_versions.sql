-- A key's row of a day makes a version, unless it changes nothing. A key that is gone only ends one.
-- A row with `closed_on` is a version that has ended already, and stays as it is.
with compared as (
    select
        ${key}, ${attributes}, start_day, valid_from, closed_on, is_gone, ${previous},
        lag(case when closed_on = '' then is_gone else 1 end) over (partition by ${key} order by start_day) as was_gone
    from days
),
ended as (
    select
        ${key}, ${attributes}, is_gone, valid_from, closed_on,
        coalesce(lead(valid_from) over (partition by ${key} order by start_day), ${open_end}) as next_from
    from compared
    where is_gone = 1 or coalesce(was_gone, 1) = 1 or not (${same_as_previous})
)
select ${key}, ${attributes}, valid_from, case when closed_on = '' then next_from else closed_on end as valid_before
from ended
where is_gone = 0
