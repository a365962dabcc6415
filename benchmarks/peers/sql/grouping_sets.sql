-- name: sums
insert into yp_dws.dws_sale_daycount
with order_lines as (
    select
        dt, order_id, goods_id,
        max(store_id) as store_id,
        coalesce(max(total_price), 0) as price,
        max(plat_fee) as plat_fee,
        count(evaluation_id) > 0 as reviewed,
        count(case when geval_scores <= 6 then evaluation_id end) > 0 as badly_reviewed,
        count(delievery_id) > 0 as delivered,
        count(refund_id) > 0 as refunded,
        max(order_from) as channel
    from yp_dwb.dwb_order_detail
    where dt between getvariable('first') and getvariable('last')
    group by dt, order_id, goods_id, order_goods_id
),
shared as (
    select
        *,
        cast(
            case
                when sum(price) over orders = 0 then cast(max(plat_fee) over orders as double) / count(*) over orders
                else cast(max(plat_fee) over orders as double) * price / sum(price) over orders
            end as decimal(30, 8)
        ) as fee_share
    from order_lines
    window orders as (partition by dt, order_id)
)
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
    sum(case when delivered then price else 0 end),
    sum(case when channel = 'miniapp' then price else 0 end),
    sum(case when channel = 'android' then price else 0 end),
    sum(case when channel = 'ios' then price else 0 end),
    sum(case when channel = 'pcweb' then price else 0 end),
    count(distinct order_id),
    count(distinct case when reviewed then order_id end),
    count(distinct case when badly_reviewed then order_id end),
    count(distinct case when delivered then order_id end),
    count(distinct case when refunded then order_id end),
    count(distinct case when channel = 'miniapp' then order_id end),
    count(distinct case when channel = 'android' then order_id end),
    count(distinct case when channel = 'ios' then order_id end),
    count(distinct case when channel = 'pcweb' then order_id end),
    dt
from shared l
left join yp_dwb.dwb_shop_detail s on s.id = l.store_id
left join yp_dwb.dwb_goods_detail g on g.id = l.goods_id
group by grouping sets (
    (dt),
    (dt, city_id, city_name),
    (dt, city_id, city_name, trade_area_id, trade_area_name),
    (dt, city_id, city_name, trade_area_id, trade_area_name, store_id, store_name),
    (dt, brand_id, brand_name),
    (dt, max_class_id, max_class_name),
    (dt, max_class_id, max_class_name, mid_class_id, mid_class_name),
    (dt, max_class_id, max_class_name, mid_class_id, mid_class_name, min_class_id, min_class_name)
);
