-- name: quotes
with diced as (
    select
        day,
        lpad(cast(range + 1 as varchar), 6, '0') as ticker,
        if(range % 2 = 0, 'XSHE', 'XSHG') as exchange,
        hash(getvariable('seed'), range, day) as dice,
        (hash(getvariable('seed'), range) % 5000 + 500 + dice % 200) / 100 as price,
        cast((dice >> 8) % 50000000 as bigint) as volume
    from (select unnest(?) as day), range(getvariable('stocks'))
)
select to_json({
    secID: ticker || '.' || exchange, ticker: ticker, secShortName: '股票' || ticker[3:], exchangeCD: exchange,
    tradeDate: day, preClosePrice: round(price * 0.99, 2), actPreClosePrice: round(price * 0.99, 2),
    openPrice: round(price * 0.995, 2), highestPrice: round(price * 1.02, 2), lowestPrice: round(price * 0.98, 2),
    closePrice: price, turnoverVol: volume, turnoverValue: round(volume * price, 2), dealAmount: volume // 1000,
    turnoverRate: round(volume / 1e9, 4), accumAdjFactor: round(1 - (dice >> 40) % 1000 / 7777, 7),
    negMarketValue: round(price * 7.7e8), marketValue: round(price * 1.1e9), PE: round(price * 1.7, 4),
    PE1: round(price * 1.3, 4), PB: round(price / 7, 4), isOpen: 1
})
from diced
order by day, ticker;
