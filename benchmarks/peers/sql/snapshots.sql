-- name: source
create table biz_emp as from sqlkit_warehouse."default".biz_emp;

-- name: history
create temporary view history as
select
    * exclude (start_date, end_date),
    strptime(start_date, '%Y%m%d') as valid_from,
    strptime(nullif(end_date, '99991231'), '%Y%m%d') as valid_to
from sqlkit_warehouse."default".zipper_biz_emp;

-- name: dbt
create table versions as
select
    * exclude (valid_from, valid_to),
    valid_from as updated_at,
    md5(emp_id || '|' || valid_from) as dbt_scd_id,
    valid_from as dbt_updated_at,
    valid_from as dbt_valid_from,
    valid_to as dbt_valid_to
from history;

-- name: dbt_versions
select
    emp_id, emp_name, org_id, emp_score, emp_posi,
    strftime(dbt_valid_from, '%Y%m%d'), coalesce(strftime(dbt_valid_to, '%Y%m%d'), '99991231')
from versions

-- name: sqlmesh_table
select schema_name, table_name from duckdb_tables() where schema_name = 'sqlmesh__staff'

-- name: sqlmesh_versions
select
    emp_id, emp_name, org_id, emp_score, emp_posi,
    strftime(valid_from, '%Y%m%d'), coalesce(strftime(valid_to, '%Y%m%d'), '99991231')
from staff.versions
