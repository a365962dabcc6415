-- Each line once per counted column.
select c.*, sqlkit_counting
from input_rows c
lateral view explode(array(${counted})) k as sqlkit_counting
