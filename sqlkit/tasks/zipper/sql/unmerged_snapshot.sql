-- warn: Keys whose versions do not agree with the last adopted snapshot: {count}. If the old job has not merged
-- that partition yet, adopt through an earlier one.
with both_sides as (
    select ${key}, ${row_hash} as sqlkit_hash, 0 as is_version from snapshots
    union all
    select ${key}, ${row_hash} as sqlkit_hash, 1 as is_version
    from versions
    where valid_from <= ${through} and ${through} < valid_before
),
one_sided as (
    select ${key} from both_sides group by ${key}, sqlkit_hash having min(is_version) = max(is_version)
)
select distinct ${key} from one_sided
