-- For each dimension, select the members that moved most in the direction of the total.
-- A cell is the dimension's number, in three digits, and then a member. Sample 0 is the one in question.
with cells as (
    select cell, sample_number, cast(coalesce(${total}, 0) as double) as amount, count(*) as row_count
    from (
        select sample_number, measured, cell
        from input_rows i
        lateral view explode(cell_list) c as cell
    ) exploded
    where cell is not null
    group by cell, sample_number
),
members as (
    select
        substr(cell, 1, 3) as dimension_number, cell,
        sum(case when sample_number = 0 then amount else 0 end) as amount,
        sum(case when sample_number > 0 then amount else 0 end) / ${peers} as usual,
        sum(case when sample_number > 0 then abs(amount) else 0 end) / ${peers} as usual_size,
        sum(case when sample_number > 0 then amount * amount else 0 end) / ${peers} as usual_square,
        sum(row_count) as row_count,
        count(*) as sample_count
    from cells
    group by cell
),
ranked as (
    select
        cell, amount, usual, usual_size, row_count,
        count(*) over (partition by dimension_number) as member_count,
        sum(sample_count) over (partition by dimension_number) as cell_count,
        sum(case when sample_count > 1 then 1 else 0 end) over (partition by dimension_number) as recurring_count,
        sum(row_count) over (partition by dimension_number) as total_rows,
        sum(usual_size) over (partition by dimension_number) as total_size,
        sum(usual_size - usual) over (partition by dimension_number) as negative_size,
        sum(usual_square - usual * usual) over (partition by dimension_number) as total_variance,
        row_number() over (partition by dimension_number order by (usual - amount) * ${direction}, cell) as place
    from members
)
select
    cell, amount, usual, usual_size, row_count, member_count, cell_count, recurring_count,
    total_rows, total_size, negative_size, total_variance
from ranked
where place <= ${max_members}
