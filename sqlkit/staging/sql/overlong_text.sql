-- block: Rows with text that is too long for its char or varchar column: {count}. Cut it with a cast.
select * from long_rows
