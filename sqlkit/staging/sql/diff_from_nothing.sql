-- Like diff.sql, but faster when there are no old rows to match.
select ${parts}, count(*) as `after`, count(*) as added, 0 as unsure
from both_sides
group by ${parts}
