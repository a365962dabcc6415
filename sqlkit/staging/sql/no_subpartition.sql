-- block: Rows with NULL or '' in a partition column: {count}. Give them a value, or leave them out.
select * from new_rows
