-- The repaired versions take their untracked values from the stored row that starts last, then ends last.
select ${key}, ${attributes}, valid_from as seen_on, valid_before as seen_at
from versions
