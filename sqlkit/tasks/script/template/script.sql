-- Any number of statements, as Hive takes them. Nothing is published until all have run.
create temporary table todays_amounts as
select region, amount from NEW_TASK_source where dt = '${dt}';

insert overwrite table `NEW_TASK` partition (dt = '${dt}')
select region, sum(amount)
from (
    select region, amount from `NEW_TASK` where dt = '${day_before}'
    union all
    select region, amount from todays_amounts
) both_days
group by region;
