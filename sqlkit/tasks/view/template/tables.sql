-- An example. Once select.sql reads your own tables, remove it.
create table NEW_TASK_source (
    order_id string comment 'Order',
    region string comment 'Region',
    amount decimal(18, 2) comment 'Amount'
)
partitioned by (dt string comment 'Day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
