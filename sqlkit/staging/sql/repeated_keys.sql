-- block: Keys that appear on more than one row: {count}.
select ${key}, count(*) as row_count
from input_rows
group by ${key}
having count(*) > 1
