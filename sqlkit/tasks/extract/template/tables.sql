-- The columns to copy, under the source's names.
create table `NEW_TASK` (
    id bigint comment 'Id',
    name string comment 'Name',
    modified_at timestamp comment 'Modified'
)
stored as orc;
