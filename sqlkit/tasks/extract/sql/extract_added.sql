-- The partitions' rows, and the fresh ones. A stored row is replaced only by one with its key and watermark.
select *
from (
    select ${columns}
    from (select ${columns}, ${version_hash} as sqlkit_hash from old_rows) o
    left join (select ${version_hash} as sqlkit_fresh from fresh_rows) f on f.sqlkit_fresh = o.sqlkit_hash
    where f.sqlkit_fresh is null
    union all
    select ${columns} from fresh_rows
) both_kinds
