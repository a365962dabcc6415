-- The partitions' rows, and the fresh ones. Only a row with the same key and watermark gives way.
select *
from (
    select ${columns}
    from (select ${columns}, ${version_hash} as sqlkit_hash from old_rows) o
    left join (select ${version_hash} as sqlkit_fresh from fresh_rows) f on f.sqlkit_fresh = o.sqlkit_hash
    where f.sqlkit_fresh is null
    union all
    select ${columns} from fresh_rows
) both_kinds
