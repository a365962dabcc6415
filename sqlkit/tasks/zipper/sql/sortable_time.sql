-- A time as text that sorts, 2019-07-26 10:00:00, or NULL if it cannot be read. It stays text, so that no
-- engine's time zone can move it. Hive 1 and 2 read February 30 as March 2, so the day is cast to a date and
-- back to check it.
select
    case
        when cast(cast(substr(${text}, 1, 10) as date) as string) <> substr(${text}, 1, 10)
            or cast(substr(${text}, 1, 10) as date) is null
            or ${text} not rlike '^[1-8][0-9]{3}-[0-9]{2}-[0-9]{2}([ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?)?$'
            then null
        when length(${text}) = 10 then concat(${text}, ' 00:00:00')
        when length(${text}) = 16 then concat(substr(${text}, 1, 10), ' ', substr(${text}, 12), ':00')
        else concat(
            substr(${text}, 1, 10), ' ', substr(${text}, 12, 8),
            case when length(${text}) > 19 then regexp_replace(substr(${text}, 20), '[.]?0*$', '') else '' end
        )
    end
