-- The versions of an adopted zipper. Adopted versions stay as they are, even damaged ones, except that a
-- later real change ends them. A witness counts only after a late change row, whose validity it ends.
with ranked as (
    select
        ${key}, ${attributes}, start_day, is_gone, ${formatted_start_day} as valid_from,
        row_number() over (partition by ${key}, start_day order by changed_at desc, ${tie_break}) as place_in_day,
        min(case when ${day} = ${witness} then 'never' else start_day end) over (partition by ${key}) as first_day
    from history
    where not ignored
),
-- On one day, an end (kind 0) comes before a start (1), and that before a change row (2). After an end, or a
-- start that has two sets of values, the values are unknown, so any change row is a real change.
-- A key that is gone from a snapshot is a change row with unknown values: it cuts (kind 3), and starts nothing.
points as (
    select ${key}, ${attributes}, valid_before as valid_from, 0 as kind, 1 as is_unknown
    from adopted
    where valid_from < valid_before and valid_before < ${open_end}
    union all
    select
        ${key}, ${any_attributes}, valid_from, 1 as kind,
        case when min(sqlkit_hash) = max(sqlkit_hash) then 0 else 1 end as is_unknown
    from (select a.*, ${row_hash} as sqlkit_hash from adopted a where valid_from < valid_before) hashed
    group by ${key}, valid_from
    union all
    select ${key}, ${attributes}, valid_from, 2 as kind, is_gone as is_unknown
    from ranked
    where place_in_day = 1 and start_day >= first_day
),
compared as (
    select
        ${key}, ${attributes}, valid_from, kind, is_unknown, ${previous_point},
        lag(is_unknown) over (partition by ${key} order by valid_from, kind) as after_unknown
    from points
),
ended as (
    select
        ${key}, ${attributes}, valid_from, kind, is_unknown,
        lead(valid_from) over (partition by ${key} order by valid_from, kind) as next_from
    from compared
    where kind < 2 or is_unknown = 1 or coalesce(after_unknown, 1) = 1 or not (${same_as_previous})
),
together as (
    select
        ${key}, ${attributes}, valid_from, coalesce(next_from, ${open_end}) as valid_before,
        kind + is_unknown as kind, valid_from as cut
    from ended
    where kind = 2
    union all
    select ${key}, ${attributes}, valid_from, valid_before, 1 as kind, 'never' as cut
    from adopted
),
with_cuts as (
    select
        ${key}, ${attributes}, valid_from, valid_before, kind,
        kind = 1 and coalesce(valid_from < valid_before, false) as can_be_cut,
        min(cut) over (
            partition by ${key} order by valid_from desc, kind desc rows between unbounded preceding and current row
        ) as next_cut
    from together
)
select
    ${key}, ${attributes}, valid_from,
    case
        when can_be_cut and next_cut <> 'never' and next_cut < valid_before then next_cut else valid_before
    end as valid_before
from with_cuts
where kind < 3 and not (can_be_cut and next_cut = valid_from)
