-- Select the rows whose value differs from a more common one only by spaces or case.
with counts as (
    select cell, count(*) as row_count
    from (select ${value} as cell from range_rows) v
    group by cell
),
ranked as (
    select cell as sqlkit_cell, row_number() over (partition by ${normalized} order by row_count desc, length(cell), cell) as sqlkit_rank
    from counts
)
select ${columns}
from range_rows t
join ranked r on ${value} = r.sqlkit_cell
where r.sqlkit_rank > 1
