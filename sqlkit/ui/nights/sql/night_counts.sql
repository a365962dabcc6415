-- The exits by night, and each day's latest swipe before and after the hour at which nights begin.
-- Those swipes show which nights have data.
select night, exit_count, latest from (
    select night, count(*) as exit_count, cast(null as string) as latest
    from exits
    group by night
    union all
    select cast(null as string) as night, cast(0 as bigint) as exit_count, max(swiped_at) as latest
    from swipes
    where swiped_at is not null
    group by substr(swiped_at, 1, 10), substr(swiped_at, 12, 2) < ${first_hour}
) counts
