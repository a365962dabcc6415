-- The stocks of some years, each under its last name, the most traded first.
select
    cast(${id} as string) as stock_id,
    max(concat(cast(${day} as string), '|', coalesce(${name}, ''))) as dated_name,
    sum(${volume}) as total_volume
from quotes
where ${in_years}
group by ${id}
order by total_volume desc, stock_id
