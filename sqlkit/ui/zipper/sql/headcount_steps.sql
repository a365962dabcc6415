-- The change in each member's headcount on each day.
with moves as (
    select ${member_number} as member_number, ${start} as move_day, 1 as move from versions
    where ${employed} and ${start} < ${end}
    union all
    select ${member_number} as member_number, ${end} as move_day, -1 as move from versions
    where ${employed} and ${start} < ${end} and ${end} <> ${open_end}
)
select member_number, move_day, sum(move) as move
from moves
group by member_number, move_day
order by move_day
