-- The last version of each key that existed before a day, but has no valid version on that day.
select ${columns}
from (
    select
        ${columns},
        row_number() over (partition by ${key} order by ${start} desc) as sqlkit_place,
        max(case when ${holds} then 1 else 0 end) over (partition by ${key}) as sqlkit_holds
    from versions
    where ${start} <= ${day}
) known
where sqlkit_place = 1 and sqlkit_holds = 0
