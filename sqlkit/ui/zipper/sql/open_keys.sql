-- How well some columns identify an entity: few keys have several open versions, and some have closed ones too.
select
    count(case when sqlkit_open > 0 then 1 end) as open_keys,
    count(case when sqlkit_open > 1 then 1 end) as ambiguous_keys,
    count(case when sqlkit_versions > 1 then 1 end) as changed_keys
from (
    select count(case when ${end} = ${open_end} then 1 end) as sqlkit_open, count(*) as sqlkit_versions
    from (select distinct ${columns} from versions) v
    group by ${key}
) k
