-- warn: Change rows dated within the adopted history: {count}. Each holds from its day until the next version.
select ${key}, changed_at, ${day}
from history
where not ignored and start_day <= ${adopted_until}
