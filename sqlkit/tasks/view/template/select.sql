-- A run makes this the definition of the view.
select dt, region, sum(amount) as amount
from NEW_TASK_source
group by dt, region
