select ${keys}, count(*) as row_count
from cells
where cell is not null
group by ${keys}
