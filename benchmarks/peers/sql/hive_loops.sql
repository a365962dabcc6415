-- name: prepare
create database theirs;
create table theirs.zipper stored as orc as select * from `default`.zipper_biz_emp;
create table theirs.merged like theirs.zipper;
create table theirs.metrics like yp_dws.dws_sale_daycount

-- name: merge
insert overwrite table theirs.merged
select
    z.emp_id, z.emp_name, z.org_id, z.emp_score, z.emp_posi, z.start_date,
    case when u.emp_id is not null and z.end_date = '99991231' then u.ds else z.end_date end as end_date
from theirs.zipper z
left join (select emp_id, ds from `default`.biz_emp where ds = %(day)s) u on u.emp_id = z.emp_id
union all
select emp_id, emp_name, org_id, emp_score, emp_posi, ds as start_date, '99991231' as end_date
from `default`.biz_emp
where ds = %(day)s;
insert overwrite table theirs.zipper select * from theirs.merged

-- name: roll_up
with order_lines as (
    select
        order_id, goods_id,
        max(store_id) as shop,
        coalesce(max(total_price), 0) as price,
        max(plat_fee) as plat_fee,
        count(evaluation_id) > 0 as reviewed,
        count(case when geval_scores <= 6 then evaluation_id end) > 0 as badly_reviewed,
        count(delievery_id) > 0 as delivered,
        count(refund_id) > 0 as refunded,
        max(order_from) as channel
    from yp_dwb.dwb_order_detail
    where dt = %(day)s
    group by order_id, goods_id, order_goods_id
),
totalled as (
    select
        o.*,
        cast(max(plat_fee) over (partition by order_id) as double) as fee,
        sum(price) over (partition by order_id) as total,
        count(*) over (partition by order_id) as line_count
    from order_lines o
),
joined as (
    select
        l.*, l.shop as store_id,
        cast(if(total = 0, fee / line_count, fee * price / total) as decimal(30, 8)) as fee_share,
        city_id, city_name, trade_area_id, trade_area_name, store_name, brand_id, brand_name,
        max_class_id, max_class_name, mid_class_id, mid_class_name, min_class_id, min_class_name
    from totalled l
    left join yp_dwb.dwb_shop_detail s on s.id = l.shop
    left join yp_dwb.dwb_goods_detail g on g.id = l.goods_id
)
insert overwrite table theirs.metrics partition (dt = %(day)s)
select
    city_id, city_name, trade_area_id, trade_area_name, store_id, store_name, brand_id, brand_name,
    max_class_id, max_class_name, mid_class_id, mid_class_name, min_class_id, min_class_name,
    case
        when grouping(store_id) = 0 then 'store'
        when grouping(trade_area_id) = 0 then 'trade_area'
        when grouping(city_id) = 0 then 'city'
        when grouping(brand_id) = 0 then 'brand'
        when grouping(min_class_id) = 0 then 'min_class'
        when grouping(mid_class_id) = 0 then 'mid_class'
        when grouping(max_class_id) = 0 then 'max_class'
        else 'all'
    end,
    sum(price),
    coalesce(sum(fee_share), 0),
    sum(if(delivered, price, 0)),
    sum(if(channel = 'miniapp', price, 0)),
    sum(if(channel = 'android', price, 0)),
    sum(if(channel = 'ios', price, 0)),
    sum(if(channel = 'pcweb', price, 0)),
    count(distinct order_id),
    count(distinct if(reviewed, order_id, null)),
    count(distinct if(badly_reviewed, order_id, null)),
    count(distinct if(delivered, order_id, null)),
    count(distinct if(refunded, order_id, null)),
    count(distinct if(channel = 'miniapp', order_id, null)),
    count(distinct if(channel = 'android', order_id, null)),
    count(distinct if(channel = 'ios', order_id, null)),
    count(distinct if(channel = 'pcweb', order_id, null))
from joined
group by
    city_id, city_name, trade_area_id, trade_area_name, store_id, store_name, brand_id, brand_name,
    max_class_id, max_class_name, mid_class_id, mid_class_name, min_class_id, min_class_name
grouping sets (
    (),
    (city_id, city_name),
    (city_id, city_name, trade_area_id, trade_area_name),
    (city_id, city_name, trade_area_id, trade_area_name, store_id, store_name),
    (brand_id, brand_name),
    (max_class_id, max_class_name),
    (max_class_id, max_class_name, mid_class_id, mid_class_name),
    (max_class_id, max_class_name, mid_class_id, mid_class_name, min_class_id, min_class_name)
)
