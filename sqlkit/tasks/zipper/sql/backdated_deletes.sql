-- warn: Deletes with the same time as a row that was delivered earlier: {count}. They took effect then. If the
-- source does not update that time in a delete, name the time of the event as modified.
select ${key}, changed_at, ${day}
from (
    select
        ${key}, changed_at, ${day}, is_gone,
        min(${day}) over (partition by ${key}, changed_at, is_gone) as first_of_kind,
        min(${day}) over (partition by ${key}, changed_at) as first_delivery
    from history
    where not ignored
) h
where is_gone = 1 and first_delivery < first_of_kind
