-- The keys that have a matching version, with an exact id first. Each has the latest name that matched.
select ${key}, max(dated_name) as dated_name
from (select ${ids}, concat(${start}, '|', coalesce(${name}, '')) as dated_name from versions where ${matches}) found
group by ${key}
order by case when lower(${id}) = lower(${text}) then 0 else 1 end, ${in_order}
