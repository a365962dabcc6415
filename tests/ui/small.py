"""A few rows for each built-in task, small enough to check the results by hand."""

import csv
import json
from itertools import count

import sqlkit

ORDERS, SHOPS = "yp_dwb.dwb_order_detail", "yp_dwb.dwb_shop_detail"
ZIPPER, QUOTES, SALES = "zipper_biz_emp", "sensitop.equd", "yp_dws.dws_sale_daycount"
_numbers = count(1)


def load(workspace, table, rows):
    path = workspace.root.parent / f"rows_{next(_numbers)}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return workspace.load(table, path)


def rows_of(workspace, sql):
    return [tuple(row.values()) for row in workspace.sql(sql).to_pylist()]


def change(day, emp_id, name, position, score=1, org="north", time="09:00:00"):
    return {
        "emp_id": emp_id,
        "emp_name": name,
        "org_id": org,
        "emp_score": score,
        "emp_posi": position,
        "createtime": "2021-01-01 08:00:00",
        "modifytime": f"{day} {time}",
        "ds": day.replace("-", ""),
    }


CHANGES = [
    change("2021-01-01", "1", "Ann Lee", "clerk"),
    change("2021-01-01", "2", "王芳", "clerk"),
    change("2021-01-01", "11", "Bob", None, org="south"),
    change("2021-01-03", "1", "Ann Lee", "intern"),
    change("2021-01-03", "1", "Ann Lee", "manager", time="17:00:00"),
    change("2021-01-04", "1", "Ann Lee", "manager"),
    change("2021-01-05", "1", "Ann Wu", "manager", score=2),
    change("2021-01-05", "2", "王芳", "离职"),
]


def quote(day, close, stock="600001.XSHG", name="浦江", factor=1, traded=1):
    prices = {
        "openPrice": close - 1,
        "highestPrice": close + 2,
        "lowestPrice": close - 2,
        "closePrice": close,
    }
    rest = {"turnoverVol": 100 * traded, "turnoverValue": 1000, "accumAdjFactor": factor, "isOpen": traded}
    return {"secID": stock, "secShortName": name, "tradeDate": day, **prices, **rest}


def response(path, quotes):
    path.write_text(json.dumps({"retCode": 1, "retMsg": "Success", "data": quotes}), encoding="utf-8")
    return path


DAILY_QUOTES = [
    quote("2015-12-31", 30, name="老浦江"),
    quote("2016-01-04", 20, factor=0.5),
    quote("2016-01-05", 20, factor=0.5, traded=0),
    quote("2016-01-06", 11),
    quote("2016-01-07", 12, factor=None),
    quote("2016-01-04", 5, "000002.XSHE", "南山"),
]


def shop(store, name, area, city):
    places = {"trade_area_id": area, "trade_area_name": area, "city_id": city[0], "city_name": city}
    return {"id": store, "store_name": name, **places}


def line(day, order, store, price, goods="tea", channel="ios", refund=None):
    return {
        "order_id": order,
        "order_goods_id": f"{order}-{goods}",
        "goods_id": goods,
        "store_id": store,
        "total_price": price,
        "plat_fee": 1,
        "order_from": channel,
        "refund_id": refund,
        "dt": day,
    }


STORES = [
    shop("s1", "Corner", "Bund", "Shanghai"),
    shop("s2", "Corner", "Pudong", "Shanghai"),
    shop("s3", "Tower", "Haidian", "Beijing"),
]
LINES = [
    line("2021-01-01", "o1", "s1", "10.00"),
    line("2021-01-02", "o2", "s3", "40.00"),
    # One order in two trade areas of one city.
    line("2021-01-03", "o3", "s1", "30.00"),
    line("2021-01-03", "o3", "s2", "20.10", "cake"),
    line("2021-01-04", "o4", "s3", "19.90", channel="android", refund="r1"),
    line("2021-01-04", "o5", "no such store", "5.00"),
]


def build(root):
    """Create a workspace, load all of the rows above, and run the tasks."""
    workspace = sqlkit.init(root, empty=True)
    load(workspace, "biz_emp", CHANGES)
    workspace.run("employee_zipper", start="20210101", end="20210105")
    workspace.load("sensitop.equd_json_tmp", response(root.parent / "quotes.json", DAILY_QUOTES))
    workspace.run("stock_reload", start="2015", end="2016")
    load(workspace, SHOPS, STORES)
    load(workspace, ORDERS, LINES)
    workspace.run("sale_daycount", start="2021-01-01", end="2021-01-04")
    return workspace
