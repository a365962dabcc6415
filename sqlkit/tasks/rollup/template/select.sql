-- The lines to sum, with the columns that the levels and the measures name.
select dt, order_id, region, amount
from NEW_TASK_source
where dt in (${partitions})
