select
    ${value} as member,
    count(case when ${employed} then 1 end) as headcount,
    count(*) as known
from versions
where ${holds}
group by ${value}
order by headcount desc, member
