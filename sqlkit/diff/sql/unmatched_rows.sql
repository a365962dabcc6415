-- Select the rows of which one side has more copies. Only hashes are grouped, so a wide table costs little more.
with balances as (
    select row_hash, sum(2 * side - 1) as balance
    from both_sides
    group by row_hash
    having sum(2 * side - 1) <> 0
)
select ${columns}, r.row_hash, r.side, b.balance
from both_sides r
join balances b on r.row_hash = b.row_hash
where (2 * r.side - 1) * b.balance > 0
