-- shrink: Days that the copy holds and would lose, since the new rows lack them: {count}.
select o.lost_day
from (select distinct ${day} as lost_day from old_rows) o
left join (select distinct ${day} as new_day from new_rows) n on n.new_day = o.lost_day
where n.new_day is null
