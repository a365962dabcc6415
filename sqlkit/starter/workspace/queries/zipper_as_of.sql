-- Every employee's version on one day.
-- param day: day(yyyyMMdd)
select emp_id, emp_name, org_id, emp_score, emp_posi, start_date, end_date
from zipper_biz_emp
-- Only the digits are compared, so the days may have any format.
where regexp_replace(cast(start_date as string), '[^0-9]', '') <= ${day}
    and ${day} < regexp_replace(cast(end_date as string), '[^0-9]', '')
order by emp_id
