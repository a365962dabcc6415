create table test.t_user (
    month string comment 'Month',
    day string comment 'Day',
    userid string comment 'User'
)
comment 'Visits by users; the demo rows are generated'
row format delimited fields terminated by ','
stored as textfile;
