select place, cell, count(*) as row_count
from cells
where cell is not null
group by place, cell
