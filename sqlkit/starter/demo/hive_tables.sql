-- One table of each of Hive's kinds. A script makes them, so a script may alter and drop them.
drop database if exists xxo cascade;
create database xxo comment 'Examples of Hive tables, with generated rows';

create table xxo.t_student (
    id int,
    name string,
    tel array<string>,
    scores map<string, int>,
    addrs struct<home: string, post: int>
)
comment 'Students, with an array, a map and a struct; generated rows'
row format delimited fields terminated by '\t' collection items terminated by ',' map keys terminated by ':';

load data local inpath 'landing/xxo/students.txt' into table xxo.t_student;

create external table xxo.t_external (id int)
comment 'Reads whatever files are in its folder; generated rows'
location 'landing/xxo/ids';

create table xxo.t_5 (id int)
comment 'Partitioned by day and city; generated rows'
partitioned by (dt string, city string);

set hive.exec.dynamic.partition.mode = nonstrict;

insert overwrite table xxo.t_5 partition (dt, city)
select id, if(id <= 6, '2021-01-01', '2021-01-02'), if(id % 2 = 0, 'beijing', 'chongqing')
from xxo.t_external;

create table xxo.t_bucket (id int)
comment 'Three buckets, for TABLESAMPLE; generated rows'
clustered by (id) into 3 buckets;

insert overwrite table xxo.t_bucket select id from xxo.t_external;

create view xxo.t5_view comment 'The rows of one city; generated rows' as
select id, dt, city from xxo.t_5 where city = 'beijing';
