-- The versions that start (1) and end (-1) on each day: how many, and the sum of their hashes.
with hashed as (
    select valid_from, valid_before, ${row_hash} as sqlkit_hash from versions where valid_from < valid_before
)
select sqlkit_day, sqlkit_sign, count(*) as sqlkit_versions, sum(sqlkit_hash) as sqlkit_total
from (
    select valid_from as sqlkit_day, 1 as sqlkit_sign, sqlkit_hash from hashed
    union all
    select valid_before as sqlkit_day, -1 as sqlkit_sign, sqlkit_hash from hashed
) steps
group by sqlkit_day, sqlkit_sign
