create table example (id integer primary key, name text, modified_at text);
