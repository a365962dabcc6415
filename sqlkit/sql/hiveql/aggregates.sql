-- Aggregates. {over} is the window, if there is one; {distinct} is DISTINCT, if the call has it.

-- name: sum (x bigint) bigint
CAST(sum({distinct}{x}){over} AS BIGINT)
-- Text that is not a number counts as 0 here, but is left out of an average.
-- name: sum (x string) double
CASE WHEN count({x}){over} > 0 THEN coalesce(sum({distinct}@parse_number({x}, DOUBLE)){over}, 0) END
-- name: sum (x number) double
sum({distinct}{x}){over}
-- name: avg (x number) double
(sum({distinct}{x}){over} / nullif(count({distinct}{x}){over}, 0))
-- name: min (x any) same
min({x}){over}
-- name: max (x any) same
max({x}){over}
-- name: variance, var_pop (x number) double
var_pop({distinct}{x}){over}
-- name: var_samp (x number) double
coalesce(var_samp({distinct}{x}){over}, var_pop({x}){over})
-- name: std, stddev, stddev_pop (x number) double
stddev_pop({distinct}{x}){over}
-- name: stddev_samp (x number) double
coalesce(stddev_samp({distinct}{x}){over}, stddev_pop({x}){over})
-- name: covar_pop (x number, y number) double
covar_pop({distinct}{x}, {y}){over}
-- name: covar_samp (x number, y number) double
covar_samp({distinct}{x}, {y}){over}
-- name: corr (x number, y number) double
nullif(corr({distinct}{x}, {y}){over}, 'NaN'::DOUBLE)
-- name: regr_count (y number, x number) bigint
CAST(count({y} + {x}){over} AS BIGINT)
-- name: regr_sxx (y number, x number) double
regr_sxx({y}, {x}){over}
-- name: regr_syy (y number, x number) double
regr_syy({y}, {x}){over}
-- name: regr_sxy (y number, x number) double
regr_sxy({y}, {x}){over}
-- name: regr_slope (y number, x number) double
CASE WHEN regr_sxx({y}, {x}){over} <> 0 THEN regr_slope({y}, {x}){over} END
-- name: regr_intercept (y number, x number) double
CASE WHEN regr_sxx({y}, {x}){over} <> 0 THEN regr_intercept({y}, {x}){over} END
-- name: regr_r2 (y number, x number) double
CASE WHEN regr_sxx({y}, {x}){over} <> 0 THEN regr_r2({y}, {x}){over} END
