-- warn: Rows that have changed in the source without a new watermark: {count}. The new values replace the old.
select ${shown}
from (select ${shown}, ${version_hash} as sqlkit_hash from old_rows) o
join (select ${version_hash} as sqlkit_fresh from fresh_rows) f on f.sqlkit_fresh = o.sqlkit_hash
