-- Each column's commonest values, and those that are another spelling of a commoner one.
with ranked as (
    select
        place, cell, row_count,
        count(*) over (partition by place) as value_count,
        row_number() over (partition by place order by row_count desc, cell) as standing,
        first_value(cell) over (partition by place, ${folded} order by row_count desc, length(cell), cell) as usual
    from counts
),
marked as (
    select
        place, cell, row_count, value_count, standing, usual,
        row_number() over (partition by place, cell = usual order by standing) as turn,
        sum(row_count) over (partition by place, cell = usual) as rows_alike
    from ranked
)
select
    place, substr(cell, 1, ${longest}) as cell, row_count, value_count, standing,
    case when cell <> usual then substr(usual, 1, ${longest}) end as usual, rows_alike
from marked
where standing <= ${most} or (cell <> usual and turn <= ${most_spellings})
