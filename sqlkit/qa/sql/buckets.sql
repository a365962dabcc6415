-- Count each column's rows by partition and bucket, which is a value or a form.
-- A column keeps the buckets that are the largest in some partition. The others are added up under NULL.
with cells as (
    select label, place, row_count, cast(length(cell) as double) as cell_length, ${bucket} as bucket
    from counts
    where cell <> '' and label >= ${first_label}
),

grouped as (
    select
        label, place, bucket,
        sum(row_count) as row_count,
        count(*) as value_count,
        max(row_count) as top_count,
        sum(row_count * cell_length) as lengths,
        sum(row_count * cell_length * cell_length) as squares
    from cells
    group by label, place, bucket
),

totalled as (
    select
        label, place, bucket, row_count, value_count, top_count, lengths, squares,
        sum(row_count) over (partition by place, label) as filled
    from grouped
),

weighed as (
    select
        label, place, bucket, row_count, value_count, top_count, lengths, squares,
        -- The share alone would favour the partitions that have a row or two.
        max(cast(row_count as double) * row_count / (filled + 10)) over (partition by place, bucket) as weight
    from totalled
),

ranked as (
    select
        label, place, bucket, row_count, value_count, top_count, lengths, squares,
        dense_rank() over (partition by place order by weight desc, bucket) as bucket_rank
    from weighed
),

kept as (
    select
        label, place, row_count, value_count, top_count, lengths, squares,
        case when bucket_rank <= ${max_buckets} then bucket end as bucket
    from ranked
)

select
    label, place, bucket,
    sum(row_count) as row_count,
    sum(value_count) as value_count,
    max(top_count) as top_count,
    sum(lengths) as lengths,
    sum(squares) as squares
from kept
group by label, place, bucket
