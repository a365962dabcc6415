-- The people whose id or any past name contains a text, with an exact id first. Each has their latest name.
with matches as (
    select distinct person
    from swipes
    where trim(person) <> ''
        and (instr(lower(person), lower(${text})) > 0 or instr(lower(name), lower(${text})) > 0)
),

names as (
    select
        s.person,
        s.name,
        row_number() over (partition by s.person order by s.swiped_at desc, s.name desc) as recency
    from swipes s
    join matches m on m.person = s.person
    where trim(s.name) <> ''
)

select person, name from (
    select m.person, n.name
    from matches m
    left join names n on n.person = m.person and n.recency = 1
) people
order by case when person = ${text} then 0 else 1 end, person
