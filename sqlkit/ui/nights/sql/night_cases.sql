-- Each person who stayed out, with their latest name, their last exit and their number of nights.
with names as (
    select person, name, row_number() over (partition by person order by swiped_at desc, name desc) as recency
    from swipes
    where trim(name) <> ''
),

counted as (
    select
        e.*,
        count(*) over (partition by person) as nights_out,
        row_number() over (partition by person order by night desc) as recency
    from exits e
)

select c.person, n.name, c.night, c.swiped_at, c.place, c.nights_out
from counted c
left join names n on n.person = c.person and n.recency = 1
where c.recency = 1
