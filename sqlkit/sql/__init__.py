"""Everything about SQL that needs no connection: HiveQL goes in, and an engine's SQL comes out.

A query passes through these packages:

    parsing/    text to sqlglot trees
    files/      `.sql` files: their header, `${name}` parameters and dialect
    analysis/   what a query reads, and whether it is safe to rerun or to batch
    rewriting/  views, mappings and staged rows, and each engine's peculiarities
    hiveql/     the translator that gives users' SELECTs Hive's results on other engines

The modules beside this one describe tables (`tables`, `types`, `ddl`, `periods`, `slices`), build trees
(`build`) and list what each engine can do (`capabilities`).
"""
