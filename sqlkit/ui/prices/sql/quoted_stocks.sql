-- The stocks of some years, the most traded first. Each has its latest name.
select
    cast(${id} as string) as stock_id,
    max(concat(cast(${day} as string), '|', coalesce(${name}, ''))) as dated_name,
    sum(${volume}) as total_volume
from quotes
where ${in_years}
group by ${id}
order by total_volume desc, stock_id
