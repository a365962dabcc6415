-- An end, moved by some days. Hive 1 and 2 read February 30 as March 2, so the day is cast to a date and back
-- to check it. An end in the year 9999 cannot be moved.
select
    ${text} rlike ${regex} and ${text} < ${open_end} and ${text} < '9'
        and cast(cast(${day} as date) as string) = ${day} as can_move,
    cast(date_add(cast(${day} as date), ${by}) as string) as later
