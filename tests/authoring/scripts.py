"""Typical Hive scripts, each with the rows that it writes for 2024-03-02."""

TABLES = """
create table own.sales (shop string, item string, n int) partitioned by (dt string) stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
create table own.shops (id string, city string) stored as orc;
create table own.totals (shop string, n bigint) partitioned by (dt string) stored as orc;
"""
SALES = """shop,item,n,dt
a,x,1,2024-03-01
a,x,2,2024-03-02
a,y,3,2024-03-02
b,x,7,2024-03-02
b,y,9,2024-03-03
"""
SHOPS = "id,city\na,上海\nb,Oslo\n"
DAY = "2024-03-02"

SCRIPTS = {
    "usual": (
        """-- Sales by city; it's run at 02:00 for ${whatever}
        SET hive.exec.dynamic.partition.mode=nonstrict;
        SET hivevar:least=2;
        USE own;
        WITH sales_of_day AS (
            SELECT * FROM sales WHERE dt = '${hivevar:biz.date}' AND n > ${least} -- no; returns
        )
        INSERT OVERWRITE TABLE totals PARTITION (dt = '${biz.date}')
        SELECT h.city, sum(s.n) FROM sales_of_day s JOIN shops h ON h.id = s.shop GROUP BY h.city
        DISTRIBUTE BY rand();
        """,
        [("上海", 3), ("Oslo", 7)],
    ),
    "dynamic": (
        """set hive.exec.dynamic.partition.mode=nonstrict;
        insert overwrite table own.totals partition (dt)
        select item, sum(n) as total, dt as d from own.sales where dt = '${hiveconf:day}'
        group by item, dt having total > 3""",
        [("x", 9)],
    ),
    "crossed names": (
        """insert overwrite table own.totals partition (dt = '${day}')
        select item as n, n as shop from own.sales where dt = '${day}' order by shop desc limit 2""",
        [("x", 7), ("y", 3)],
    ),
    "union of stars": (
        """set hivevar:day=2024-03-02;
        insert overwrite table own.totals partition (dt = '${day}')
        select * from (select item, n from own.sales where dt = '${day}' and shop = 'b') b
        union all select concat('to ', '${day}'), count(*) from own.sales where dt <= '${day}'""",
        [("x", 7), ("to 2024-03-02", 4)],
    ),
    "every partition": (
        """set hive.exec.dynamic.partition.mode=nonstrict;
        insert overwrite table own.totals partition (dt)
        select shop, sum(n) over (partition by shop order by dt), dt
        from (select shop, dt, sum(n) as n from own.sales group by shop, dt) days""",
        [("a", 6), ("b", 7)],
    ),
    "snapshot": (
        "insert overwrite table own.totals partition (dt = '${day}') select city, 1 from own.shops",
        [("上海", 1), ("Oslo", 1)],
    ),
}
