-- block: Rows of the source with no key: {count}.
select ${shown} from input_rows where ${no_key}
