-- warn: Members that this rebuild files under another parent than before, since a dimension changed: {count}.
select o.member_group as group_type, o.member, o.parents as was_under, n.parents as now_under, count(*) as partitions
from old_members o
join new_members n on n.label = o.label and n.member_group = o.member_group and n.member = o.member
where n.parents <> o.parents
group by o.member_group, o.member, o.parents, n.parents
