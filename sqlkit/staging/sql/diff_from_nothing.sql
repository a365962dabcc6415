-- With no old rows, nothing needs matching.
select ${parts}, count(*) as `after`, count(*) as added, 0 as unsure
from both_sides
group by ${parts}
