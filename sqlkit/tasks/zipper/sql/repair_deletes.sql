-- A span ends at the first delete inside it. If a change row follows there, a version is missing, so the key is
-- in doubt.
with last_rows as (
    select
        ${key_hash} as seen_hash, ${formatted_change_day} as change_day, ${gone} as is_gone,
        row_number() over (
            partition by ${key}, ${formatted_change_day} order by coalesce(modified_at, created_at) desc, ${tie_break}
        ) as place
    from events
),
paired as (
    select
        ${key}, valid_from, valid_before, key_in_doubt, is_gone,
        case when valid_from < change_day and change_day < valid_before then change_day end as inside_day
    from (select a.*, ${key_hash} as sqlkit_hash from spans a) s
    left join (select * from last_rows where place = 1) e on e.seen_hash = s.sqlkit_hash
),
cut as (
    select
        ${key}, valid_from,
        coalesce(min(case when is_gone = 1 then inside_day end), valid_before) as cut_before,
        case
            when max(case when is_gone = 0 then inside_day end) > min(case when is_gone = 1 then inside_day end) then 1
            else key_in_doubt
        end as in_doubt
    from paired
    group by ${key}, valid_from, valid_before, key_in_doubt
)
select ${key}, valid_from, cut_before as valid_before, max(in_doubt) over (partition by ${key}) as key_in_doubt
from cut
