-- The target's columns, by name, for the partitions of a run.
select dt, region, sum(amount) as amount
from NEW_TASK_source
where dt in (${partitions})
group by dt, region
