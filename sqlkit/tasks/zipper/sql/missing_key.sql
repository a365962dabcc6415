-- block: Change rows with no key: {count}.
select ${key}, ${attributes}, created_text as created, modified_text as modified, ${day}
from input_rows
where ${no_key}
