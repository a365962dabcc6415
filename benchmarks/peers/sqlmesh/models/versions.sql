MODEL (name staff.versions, kind SCD_TYPE_2_BY_TIME (unique_key emp_id, updated_at_as_valid_from true));

select
    emp_id::text, emp_name::text, org_id::text, emp_score::double, emp_posi::text,
    modifytime::date::timestamp as updated_at
from main.biz_emp
where ds = strftime(@end_date, '%Y%m%d')
