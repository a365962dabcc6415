select place, count(*) as value_count
from counts
group by place
