-- The last partition, and how many versions started before the day or the month of their own.
select max(label) as last_label, count(case when substr(start_digits, 1, length(digits)) < digits then 1 end) as older
from (
    select
        ${label} as label, regexp_replace(${label}, '[^0-9]', '') as digits,
        regexp_replace(${start}, '[^0-9]', '') as start_digits
    from versions
) v
