-- The rows whose value is another spelling of a commoner one.
with counts as (
    select cell, count(*) as row_count
    from (select ${value} as cell from looked_at) v
    group by cell
),
ranked as (
    select cell as sqlkit_cell, row_number() over (partition by ${folded} order by row_count desc, length(cell), cell) as sqlkit_turn
    from counts
)
select ${columns}
from looked_at t
join ranked r on ${value} = r.sqlkit_cell
where r.sqlkit_turn > 1
