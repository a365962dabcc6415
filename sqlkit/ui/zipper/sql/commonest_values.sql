select ${value} as member, count(*) as version_count
from versions
where ${employed}
group by ${value}
order by version_count desc, member
