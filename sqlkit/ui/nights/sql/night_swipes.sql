-- One person's swipes. stayed_out marks the swipes that the view counts as a night out.
select s.swiped_at, s.going_out, s.place, s.name, e.person is not null and s.going_out as stayed_out
from swipes s
left join exits e on e.person = s.person and e.swiped_at = s.swiped_at
where s.person = ${person}
