-- Visits and users by month, by day, and by both. A 1 says that the row is not grouped by that column.
select month, day, count(userid) as visits, count(distinct userid) as users,
    grouping(month) as all_months, grouping(day) as all_days
from test.t_user
group by grouping sets (month, day, (month, day))
order by all_days desc, all_months desc, month, day
