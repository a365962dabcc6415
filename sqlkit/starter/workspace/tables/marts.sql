-- A period's rows are in the partition of its first day.
create table yp_dm.dm_sale (
    time_type string comment 'Time type',
    period string comment 'Period',
    city_id string comment 'City id',
    city_name string comment 'City',
    trade_area_id string comment 'Trade area id',
    trade_area_name string comment 'Trade area',
    store_id string comment 'Store id',
    store_name string comment 'Store',
    brand_id string comment 'Brand id',
    brand_name string comment 'Brand',
    max_class_id string comment 'Top class id',
    max_class_name string comment 'Top class',
    mid_class_id string comment 'Middle class id',
    mid_class_name string comment 'Middle class',
    min_class_id string comment 'Fine class id',
    min_class_name string comment 'Fine class',
    group_type string comment 'Group type',
    sale_amt decimal(38, 2) comment 'Sales',
    plat_amt decimal(38, 2) comment 'Platform fees',
    deliver_sale_amt decimal(38, 2) comment 'Delivered sales',
    mini_app_sale_amt decimal(38, 2) comment 'Mini app sales',
    android_sale_amt decimal(38, 2) comment 'Android sales',
    ios_sale_amt decimal(38, 2) comment 'iOS sales',
    pcweb_sale_amt decimal(38, 2) comment 'Web sales',
    order_cnt bigint comment 'Orders',
    eva_order_cnt bigint comment 'Reviewed orders',
    bad_eva_order_cnt bigint comment 'Badly reviewed orders',
    deliver_order_cnt bigint comment 'Delivered orders',
    refund_order_cnt bigint comment 'Refunded orders',
    miniapp_order_cnt bigint comment 'Mini app orders',
    android_order_cnt bigint comment 'Android orders',
    ios_order_cnt bigint comment 'iOS orders',
    pcweb_order_cnt bigint comment 'Web orders'
)
comment 'Sales by day, week, month and year'
partitioned by (dt string comment 'First day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table yp_rpt.rpt_store_rank (
    sale_rank int comment 'Rank',
    store_id string comment 'Store id',
    store_name string comment 'Store',
    sale_amt decimal(38, 2) comment 'Sales',
    order_cnt bigint comment 'Orders'
)
comment 'Monthly store ranking'
partitioned by (month string comment 'Month')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM');

create table yp_rpt.rpt_daily_sale (
    sale_amt decimal(38, 2) comment 'Sales',
    plat_amt decimal(38, 2) comment 'Platform fees',
    order_cnt bigint comment 'Orders',
    refund_order_cnt bigint comment 'Refunded orders'
)
comment 'Daily sales'
partitioned by (dt string comment 'Day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table yp_rpt.rpt_channel_share (
    time_type string comment 'Time type',
    period string comment 'Period',
    channel string comment 'Channel',
    order_cnt bigint comment 'Orders',
    order_share double comment 'Share of orders'
)
comment 'Orders by channel'
partitioned by (dt string comment 'First day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
