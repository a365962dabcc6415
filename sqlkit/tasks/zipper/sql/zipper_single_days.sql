-- Like zipper_days.sql, for a history in which no key has two rows on one day.
select ${key}, ${attributes}, start_day, is_gone, ${formatted_start_day} as valid_from, '' as closed_on
from history
