-- block: Rows with a value that does not fit its column's type, and would be lost: {count}.
select * from unfit_rows
