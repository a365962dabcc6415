select
    cast(${year} as string) as quote_year,
    count(*) as row_count,
    count(distinct ${day}) as day_count,
    count(distinct ${id}) as stock_count
from quotes
group by ${year}
