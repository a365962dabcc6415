-- Each line once per group.
select i.*, sqlkit_group
from input_rows i
lateral view explode(array(${groups})) g as sqlkit_group
