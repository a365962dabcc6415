{% snapshot versions %}
{{ config(target_schema="main", unique_key="emp_id", strategy="timestamp", updated_at="updated_at") }}
select emp_id, emp_name, org_id, emp_score, emp_posi, cast(cast(modifytime as date) as timestamp) as updated_at
from main.biz_emp
where ds = '{{ var("day") }}'
{% endsnapshot %}
