-- The oldest partition holds every row; each later one holds a day's changes.
create table NEW_TASK_source (
    id string comment 'Id',
    name string comment 'Name',
    status string comment 'Status',
    created_at string comment 'Created',
    modified_at string comment 'Modified'
)
partitioned by (dt string comment 'Delivery day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd', 'sqlkit.time.columns' = 'created_at,modified_at');

create table `NEW_TASK` (
    id string comment 'Id',
    name string comment 'Name',
    status string comment 'Status',
    start_date string comment 'Valid from',
    end_date string comment 'Valid before'
)
stored as orc;
