-- block: Rows with text that the table cannot hold: {count}. A varchar cuts long text, and a text file cannot
-- store a line break, its own delimiter or its mark for NULL.
select * from new_rows where ${unstorable}
