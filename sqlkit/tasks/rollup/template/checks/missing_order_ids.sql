-- warn: Lines with no order_id, which no count includes: {count}.
select dt, region, amount from input_rows where order_id is null
