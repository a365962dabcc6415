-- The deltas. A key that is gone is recorded with its last values.
select ${key}, ${attributes}, snapshot_change, seen_on from compared where snapshot_change <> ''
union all
select ${key}, ${attributes}, 'gone' as snapshot_change, gone_on as seen_on from compared where gone_on <> ''
