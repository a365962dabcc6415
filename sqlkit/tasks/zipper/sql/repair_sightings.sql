-- Stored rows give the mended versions their untracked values: the one that starts last, then that ends last.
select ${key}, ${attributes}, valid_from as seen_on, valid_before as seen_at
from versions
