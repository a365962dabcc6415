from sqlkit.project import table_cache

_NESTED = """create external table d.t (a array<struct<B: map<string, decimal(9, 2)>>>,
c varchar(3) comment 'x', u uniontype<int, string>)
partitioned by (dt date) clustered by (c) sorted by (c desc) into 2 buckets
row format delimited fields terminated by ',' location '/x' tblproperties ('k' = 'v')"""


def test_cached_tables_equal_parsed_ones_and_follow_edits(ws, monkeypatch):
    def tables():
        monkeypatch.setattr(table_cache, "_parsed", {})
        return ws.project().tables

    ws.write("tables/t.sql", _NESTED)
    (cache := ws.root / ".sqlkit/cache/tables.msgpack").write_bytes(b"damaged")
    parsed = tables()
    with monkeypatch.context() as patch:
        patch.setattr(table_cache, "parse_tables", None)
        assert repr(tables()) == repr(parsed) and tables() == parsed
    ws.edit("tables/t.sql", "varchar(3)", "varchar(4)")
    assert tables()["d.t"].column("c").formatted_type == "varchar(4)" and cache.stat().st_size > 1000
