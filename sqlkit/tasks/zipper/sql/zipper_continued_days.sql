-- Stored versions stand for all the change rows before them. Closed ones sort first, and then the open one.
select
    ${key}, ${attributes}, case when valid_before = ${open_end} then '0' else '' end as start_day, 0 as is_gone,
    valid_from, case when valid_before = ${open_end} then '' else valid_before end as closed_on
from versions
union all
select ${key}, ${attributes}, start_day, is_gone, valid_from, closed_on from days
