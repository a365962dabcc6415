-- The fresh rows, except that a key with a newer stored row keeps that row.
select *
from (
    select ${fresh_columns}
    from fresh_rows f
    left join newer_rows n on ${same_key}
    where ${newer_key} is null
    union all
    select ${newer_columns} from newer_rows n
) both_kinds
