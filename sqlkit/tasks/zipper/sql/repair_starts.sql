-- A row per chosen start. It is staged, since Hive 2.3 fails on a running max of text straight after a GROUP BY.
select
    ${key}, valid_from, max(own_end) as own_end, count(*) as claim_count, max(sqlkit_hash) as sqlkit_hash,
    min(place) as place
from choices
group by ${key}, valid_from
