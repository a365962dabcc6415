-- The keys on which the source's old rows and the target disagree. A key that this run reads is left out.
select
    ${key},
    case
        when max(sqlkit_side) = 0 then 'missed_rows'
        when min(sqlkit_side) = 0 then 'changed_rows'
        else 'deleted_rows'
    end as sqlkit_fault
from (
    select ${key}, ${row_hash} as sqlkit_hash, 0 as sqlkit_side, 1 as sqlkit_expected from source_rows
    union all
    select
        ${key}, ${row_hash} as sqlkit_hash, case when ${is_later} then 2 else 1 end as sqlkit_side,
        case when ${is_expected} then 1 else 0 end as sqlkit_expected
    from target_rows
    union all
    select ${key}, ${row_hash} as sqlkit_hash, 2 as sqlkit_side, 0 as sqlkit_expected from input_rows
) all_sides
group by ${key}
having max(sqlkit_side) < 2 and max(sqlkit_expected) = 1 and (min(sqlkit_side) = max(sqlkit_side) or min(sqlkit_hash) <> max(sqlkit_hash))
