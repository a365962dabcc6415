create table NEW_TASK_source (id string, amount int)
partitioned by (dt string)
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table NEW_TASK (id string, amount int)
partitioned by (dt string)
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
