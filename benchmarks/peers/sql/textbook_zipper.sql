-- name: copy
create table biz_emp as from sqlkit_warehouse."default".biz_emp;
create table zipper_biz_emp as from sqlkit_warehouse."default".zipper_biz_emp;

-- name: merge
begin;
-- A temporary table is never written to disk, which favours this side.
create temporary table merged as
select
    z.emp_id, z.emp_name, z.org_id, z.emp_score, z.emp_posi, z.start_date,
    case when u.emp_id is not null and z.end_date = '99991231' then u.start_date else z.end_date end as end_date
from zipper_biz_emp z
left join (
    select emp_id, replace(substr(modifytime, 1, 10), '-', '') as start_date
    from biz_emp
    where ds = getvariable('day')
) u on u.emp_id = z.emp_id
union all
select emp_id, emp_name, org_id, emp_score, emp_posi, replace(substr(modifytime, 1, 10), '-', ''), '99991231'
from biz_emp
where ds = getvariable('day');
create or replace table zipper_biz_emp as from merged;
commit;
