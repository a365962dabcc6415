-- An example. Once script.sql reads your own tables, remove it.
create table NEW_TASK_source (
    order_id string comment 'Order',
    region string comment 'Region',
    amount decimal(18, 2) comment 'Amount'
)
partitioned by (dt string comment 'Day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table `NEW_TASK` (
    region string comment 'Region',
    amount decimal(28, 2) comment 'Total to date'
)
partitioned by (dt string comment 'Day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
