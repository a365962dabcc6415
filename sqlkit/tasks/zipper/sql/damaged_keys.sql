-- warn: Keys with a damaged history: {count}. `sqlkit repair` fixes what it can.
with distinct_rows as (
    select
        ${key}, valid_from, coalesce(valid_before, '') as ends, count(*) as copies,
        case
            when not coalesce(${readable}, false) then 'unreadable'
            when valid_from >= valid_before then 'empty'
            else 'sound'
        end as shape
    from versions
    group by ${key}, ${tracked}, valid_from, valid_before
),
placed as (
    select
        ${key}, ends, copies, shape,
        lead(valid_from) over (partition by ${key}, shape order by valid_from, ends) as next_from,
        max(ends) over (
            partition by ${key}, shape order by valid_from, ends rows between unbounded preceding and current row
        ) as reach
    from distinct_rows
),
counted as (
    select
        ${key},
        sum(copies - 1) as doubled,
        count(case when shape = 'empty' then 1 end) as empty_versions,
        count(case when shape = 'sound' and next_from < reach then 1 end) as overlapping,
        count(case when shape = 'sound' and ends = ${open_end} then 1 end) as open_rows,
        count(case when shape = 'sound' and next_from > reach and not ${has_gaps} then 1 end) as gaps,
        count(case when shape = 'unreadable' then 1 end) as unreadable
    from placed
    group by ${key}
)
select ${key}, doubled, empty_versions, overlapping, open_rows, gaps, unreadable
from counted
where doubled + empty_versions + overlapping + gaps + unreadable > 0
