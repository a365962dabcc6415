-- warn: Regions with a negative amount: {count}.
select dt, region, amount from new_rows where amount < 0
