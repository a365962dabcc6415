-- The shop's rows as they arrive. Each is in the partition of its order's day, however late it came.

create table yp_ods.ods_order (
    order_id string comment 'Order id',
    store_id string comment 'Store id',
    order_amount decimal(36, 2) comment 'Order amount',
    plat_fee decimal(36, 2) comment 'Platform fee',
    delivery_fee decimal(36, 2) comment 'Delivery fee',
    order_from string comment 'Channel',
    is_pay int comment 'Paid',
    update_time timestamp comment 'Updated'
)
comment 'Orders, as received'
partitioned by (dt string comment 'Order day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table yp_ods.ods_order_goods (
    order_id string comment 'Order id',
    order_goods_id string comment 'Line id',
    goods_id string comment 'Goods id',
    total_price decimal(36, 2) comment 'Line amount'
)
comment 'Order lines, as received'
partitioned by (dt string comment 'Order day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table yp_ods.ods_evaluation (
    evaluation_id string comment 'Review id',
    order_id string comment 'Order id',
    order_goods_id string comment 'Line id',
    geval_scores int comment 'Review score'
)
comment 'Reviews, as received'
partitioned by (dt string comment 'Order day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table yp_ods.ods_refund (
    refund_id string comment 'Refund id',
    order_id string comment 'Order id',
    order_goods_id string comment 'Line id'
)
comment 'Refunds, as received'
partitioned by (dt string comment 'Order day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');

create table yp_ods.ods_delivery (
    delievery_id string comment 'Delivery id',
    order_id string comment 'Order id'
)
comment 'Deliveries, as received'
partitioned by (dt string comment 'Order day')
stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
