-- The helpers for a server that is not in UTC. A timestamp is always stored as local time.

-- name: instant (t, zone, standard)
CASE WHEN {t} - to_seconds({standard}) < TIMESTAMP '1900-01-01' THEN {t} - to_seconds({standard})
ELSE CAST(timezone({zone}, {t}) AS TIMESTAMP) END
-- name: local (t, zone, standard)
CASE WHEN {t} < TIMESTAMP '1900-01-01' THEN {t} + to_seconds({standard})
ELSE timezone({zone}, CAST({t} AS TIMESTAMPTZ)) END
-- name: existing (t, zone, standard)
@local(@instant({t}))
-- name: instant_ms (ms, zone, standard)
CASE WHEN abs({ms}) > 9e15 THEN @unknown('a time zone in so distant a year', {ms}) ELSE epoch_ms(@instant(epoch_ms({ms}))) END
