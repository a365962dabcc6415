-- One row per order line, with its share of the order's fee, its store and its goods.

-- Joins with reviews and refunds repeat a line. It counts once, and has a flag if any copy has it.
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
        count(case when order_from = 'miniapp' then 1 end) > 0 as from_miniapp,
        count(case when order_from = 'android' then 1 end) > 0 as from_android,
        count(case when order_from = 'ios' then 1 end) > 0 as from_ios,
        count(case when order_from = 'pcweb' then 1 end) > 0 as from_pcweb,
        count(*) - 1 as dropped_copies,
        sum(total_price) - max(total_price) as dropped_amount
    from yp_dwb.dwb_order_detail
    where dt in (${partitions})
    group by dt, order_id, goods_id, order_goods_id
),

-- The fee belongs to the order, and is repeated on its lines.
with_order_totals as (
    select
        o.*,
        cast(max(plat_fee) over (partition by dt, order_id) as double) as order_fee,
        sum(price) over (partition by dt, order_id) as order_price,
        count(*) over (partition by dt, order_id) as order_line_count
    from order_lines o
)

select
    l.dt, l.order_id, l.price,
    -- Shares are added as decimals; a sum of doubles can end a cent off.
    cast(
        case
            when l.order_price = 0 then l.order_fee / l.order_line_count
            else l.order_fee * l.price / l.order_price
        end as decimal(30, 8)
    ) as fee_share,
    l.reviewed, l.badly_reviewed, l.delivered, l.refunded,
    l.from_miniapp, l.from_android, l.from_ios, l.from_pcweb,
    l.dropped_copies, l.dropped_amount,
    s.city_id, s.city_name, s.trade_area_id, s.trade_area_name, l.store_id, s.store_name,
    g.brand_id, g.brand_name, g.max_class_id, g.max_class_name,
    g.mid_class_id, g.mid_class_name, g.min_class_id, g.min_class_name
from with_order_totals l
-- A line whose store or goods is unknown keeps its money.
left join yp_dwb.dwb_shop_detail s on s.id = l.store_id
left join yp_dwb.dwb_goods_detail g on g.id = l.goods_id
