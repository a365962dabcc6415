-- Hive 1 and 2 take February 30 for March 2, hence the trip through a date. The year 9999 has no next one.
select
    ${text} rlike ${regex} and ${text} < ${open_end} and ${text} < '9'
        and cast(cast(${day} as date) as string) = ${day} as can_move,
    cast(date_add(cast(${day} as date), ${by}) as string) as later
