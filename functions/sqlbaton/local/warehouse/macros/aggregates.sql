AGGREGATE COUNT (x ANY) RETURNS INT64 AS count($distinct $x) $over;
AGGREGATE COUNTIF (x BOOL) RETURNS INT64 AS count($distinct CASE WHEN $x THEN 1 END) $over;
AGGREGATE SUM (x INT64) RETURNS INT64 AS (sum($distinct $x) $over)::BIGINT;
AGGREGATE AVG (x INT64) RETURNS FLOAT64 AS avg($distinct $x) $over;
-- A compensated sum is nearer to BigQuery's. A scaled sum cannot overflow on the way.
AGGREGATE SUM (x FLOAT64) RETURNS FLOAT64 AS
  bq_total(fsum($distinct $x) $over, fsum($distinct $x * pow(2, -64)) $over, sum($x * 1e-20) $over);
AGGREGATE AVG (x FLOAT64) RETURNS FLOAT64 AS
  bq_total(favg($distinct $x) $over, favg($distinct $x * pow(2, -64)) $over, sum($x * 1e-20) $over);
CREATE MACRO bq_total(total, scaled, plain) AS CASE WHEN isfinite(total) THEN total
  WHEN NOT isfinite(plain) THEN plain WHEN isfinite(scaled * pow(2, 64)) THEN scaled * pow(2, 64)
  WHEN plain IS NOT NULL THEN bq_fail('Floating point overflow') END;
-- DuckDB's sum may overflow on the way, so large values are added up separately.
AGGREGATE SUM (x NUMERIC) RETURNS NUMERIC AS bq_numeric_total(
  sum($distinct bq_small($x)) $over, sum($distinct bq_large($x)) $over, NULL);
AGGREGATE AVG (x NUMERIC) RETURNS NUMERIC AS bq_numeric_total(
  sum($distinct bq_small($x)) $over, sum($distinct bq_large($x)) $over, count($distinct $x) $over);
CREATE MACRO bq_small(x) AS CASE WHEN abs(x) < 1000000000000000000 THEN x END;
CREATE MACRO bq_large(x) AS
  CASE WHEN abs(x) >= 1000000000000000000 THEN replace(x::VARCHAR, '.', '')::BIGNUM END;
CREATE MACRO bq_numeric_total(small, large, n) AS
  CASE WHEN large IS NULL AND n IS NULL OR n = 0 THEN small
    ELSE py_numeric_total(coalesce(small, 0), coalesce(large::VARCHAR, '0'), coalesce(n, 1)) END;
AGGREGATE SUM (x BIGNUMERIC) RETURNS BIGNUMERIC AS bq_big('+', sum($distinct $x) $over, 0);
AGGREGATE AVG (x BIGNUMERIC) RETURNS BIGNUMERIC AS
  bq_big('/', sum($distinct $x) $over, count($distinct $x) $over || repeat('0', 38));
AGGREGATE SUM (x INTERVAL) RETURNS INTERVAL AS bq_interval_total(list($distinct $x) $over, false);
AGGREGATE AVG (x INTERVAL) RETURNS INTERVAL AS bq_interval_total(list($distinct $x) $over, true);
CREATE MACRO bq_interval_total(spans, is_mean) AS invoke(lambda given: bq_interval(
  py_interval_scaled(list_transform([1, 2, 3], lambda n:
    list_sum(list_transform(given, lambda span: bq_counts(span)[n]))::VARCHAR),
  1, if(is_mean, list_count(given), 1))), spans);
AGGREGATE MAX (x T) RETURNS T AS max($distinct $x) $over;
-- One NaN makes the minimum NaN. DuckDB takes NaN for the greatest number, whatever its sign.
AGGREGATE MIN (x FLOAT64) RETURNS FLOAT64 AS - max($distinct - $x) $over;
AGGREGATE MIN (x T) RETURNS T AS min($distinct $x) $over;
AGGREGATE ANY_VALUE (x T) RETURNS T AS any_value($distinct $x) $over;
-- A NaN is both the greatest and the least key, and no row's key equals it.
AGGREGATE MAX_BY (x T, key FLOAT64) RETURNS T AS
  CASE WHEN NOT isnan(max($key) $over) THEN arg_max_null($x, $key) $over END;
AGGREGATE MIN_BY (x T, key FLOAT64) RETURNS T AS
  CASE WHEN NOT isnan(max($key) $over) THEN arg_min_null($x, $key) $over END;
AGGREGATE MAX_BY (x T, key ANY) RETURNS T AS arg_max_null($x, $key) $over;
AGGREGATE MIN_BY (x T, key ANY) RETURNS T AS arg_min_null($x, $key) $over;
AGGREGATE LOGICAL_AND (x BOOL) RETURNS BOOL AS bool_and($distinct $x) $over;
AGGREGATE LOGICAL_OR (x BOOL) RETURNS BOOL AS bool_or($distinct $x) $over;
AGGREGATE BIT_AND (x INT64) RETURNS INT64 AS bit_and($distinct $x) $over;
AGGREGATE BIT_OR (x INT64) RETURNS INT64 AS bit_or($distinct $x) $over;
AGGREGATE BIT_XOR (x INT64) RETURNS INT64 AS bit_xor($distinct $x) $over;
AGGREGATE GROUPING (x ANY) RETURNS INT64 AS grouping($x);

-- DuckDB's squares overflow, so large values are scaled down first. An infinity or NaN gives NaN.
CREATE MACRO bq_plain(x) AS CASE WHEN abs(x) < 1e140 THEN x WHEN x IS NOT NULL THEN 0 END;
CREATE MACRO bq_scaled(x) AS CASE WHEN isfinite(x) THEN x * pow(2, -560) WHEN x IS NOT NULL THEN 0 END;
CREATE MACRO bq_spread(greatest, plain, scaled) AS CASE WHEN plain IS NULL OR greatest < 1e140
  THEN plain WHEN isfinite(greatest) THEN scaled ELSE 'nan'::DOUBLE END;
AGGREGATE STDDEV, STDDEV_SAMP (x FLOAT64) RETURNS FLOAT64 AS bq_spread(max(abs($x)) $over,
  stddev_samp($distinct bq_plain($x)) $over,
  stddev_samp($distinct bq_scaled($x)) $over * pow(2, 560));
AGGREGATE STDDEV_POP (x FLOAT64) RETURNS FLOAT64 AS bq_spread(max(abs($x)) $over,
  stddev_pop($distinct bq_plain($x)) $over,
  stddev_pop($distinct bq_scaled($x)) $over * pow(2, 560));
AGGREGATE VARIANCE, VAR_SAMP (x FLOAT64) RETURNS FLOAT64 AS bq_spread(max(abs($x)) $over,
  var_samp($distinct bq_plain($x)) $over,
  var_samp($distinct bq_scaled($x)) $over * pow(2, 560) * pow(2, 560));
AGGREGATE VAR_POP (x FLOAT64) RETURNS FLOAT64 AS bq_spread(max(abs($x)) $over,
  var_pop($distinct bq_plain($x)) $over,
  var_pop($distinct bq_scaled($x)) $over * pow(2, 560) * pow(2, 560));
AGGREGATE COVAR_POP (x FLOAT64, y FLOAT64) RETURNS FLOAT64 AS bq_spread(max(bq_size($x, $y)) $over,
  covar_pop(bq_plain($x), bq_plain($y)) $over,
  covar_pop(bq_scaled($x), bq_scaled($y)) $over * pow(2, 560) * pow(2, 560));
AGGREGATE COVAR_SAMP (x FLOAT64, y FLOAT64) RETURNS FLOAT64 AS bq_spread(max(bq_size($x, $y)) $over,
  covar_samp(bq_plain($x), bq_plain($y)) $over,
  covar_samp(bq_scaled($x), bq_scaled($y)) $over * pow(2, 560) * pow(2, 560));
AGGREGATE CORR (x FLOAT64, y FLOAT64) RETURNS FLOAT64 AS
  CASE WHEN regr_count($x, $y) $over > 1 THEN bq_spread(max(bq_size($x, $y)) $over,
    corr(bq_plain($x), bq_plain($y)) $over, corr(bq_scaled($x), bq_scaled($y)) $over) END;
CREATE MACRO bq_size(x, y) AS abs(x) / 2 + abs(y) / 2;
-- On decimals, a statistic is exact until its last step. aggregates.py passes the function's name.
AGGREGATE EXACT STATISTIC (name STRING, x STRING) RETURNS FLOAT64 AS
  invoke(lambda xs: py_statistic($name, xs, xs)::DOUBLE, list($distinct $x) $over);
AGGREGATE EXACT STATISTIC (name STRING, x STRING, y STRING) RETURNS FLOAT64 AS
  invoke(lambda pairs: py_statistic($name, list_transform(pairs, lambda pair: pair[1]),
    list_transform(pairs, lambda pair: pair[2]))::DOUBLE, list([$x, $y]) $over);

-- The exact answer is one that BigQuery's approximation may give.
AGGREGATE APPROX_COUNT_DISTINCT (x ANY) RETURNS INT64 AS count(DISTINCT $x) $over;
AGGREGATE APPROX_QUANTILES (x T, n INT64) RETURNS ARRAY<T> AS
  bq_quantiles(list_filter(list($distinct $x) $over, lambda e: e IS NOT NULL), $n);
AGGREGATE APPROX_QUANTILES WITH NULLS (x T, n INT64) RETURNS ARRAY<T> AS
  bq_quantiles(list($distinct $x) $over, $n);
CREATE MACRO bq_quantiles(xs, n) AS invoke(lambda sorted, parts:
  CASE WHEN coalesce(parts, 0) NOT BETWEEN 1 AND 100000
    THEN bq_fail('The number of quantiles must be from 1 to 100000')
    WHEN len(sorted) > 0 THEN list_transform(range(parts + 1), lambda i:
      sorted[greatest((i * len(sorted) + parts - 1) // parts, 1)]) END,
  list_sort(xs, 'ASC', 'NULLS FIRST'), n);
-- Gives each value with its total as text. aggregates.py makes the result from those.
AGGREGATE TOP TOTALS (x T, weight STRING, n INT64) RETURNS ARRAY<T> AS invoke(lambda seen, most:
  list_transform(py_top_totals(
      list_transform(seen, lambda e: hex(create_sort_key(e[1], 'ASC NULLS LAST'))),
      list_transform(seen, lambda e: e[2]), most),
    lambda top: (seen[split_part(top, ' ', 1)::BIGINT][1], nullif(split_part(top, ' ', 2), ''))),
  list(($x, $weight)) $over, bq_positive($n, 'The number of values'));
CREATE MACRO bq_positive(n, what) AS
  CASE WHEN n > 0 THEN n ELSE bq_fail(what || ' must be positive, and not NULL') END;
AGGREGATE HLL_COUNT.INIT (x INT64|NUMERIC|BIGNUMERIC|STRING|BYTES, precision INT64 = 15)
  RETURNS BYTES AS py_hll_init(typeof(any_value($x) $over), list(DISTINCT $x::VARCHAR) $over,
    coalesce($precision, 0));
AGGREGATE HLL_COUNT.MERGE_PARTIAL (sketch BYTES) RETURNS BYTES AS py_hll_merge(list($sketch) $over);
AGGREGATE HLL_COUNT.MERGE (sketch BYTES) RETURNS INT64 AS
  coalesce(py_hll_count(py_hll_merge(list($sketch) $over)), 0);
FUNCTION HLL_COUNT.EXTRACT (sketch BYTES) RETURNS INT64 AS coalesce(py_hll_count($sketch), 0);

WINDOW ROW_NUMBER () RETURNS INT64 AS row_number() $over;
WINDOW RANK () RETURNS INT64 AS rank() $over;
WINDOW DENSE_RANK () RETURNS INT64 AS dense_rank() $over;
WINDOW PERCENT_RANK () RETURNS FLOAT64 AS percent_rank() $over;
WINDOW CUME_DIST () RETURNS FLOAT64 AS cume_dist() $over;
WINDOW NTILE (n INT64) RETURNS INT64 AS ntile(bq_positive($n, 'The number of buckets')) $over;
WINDOW LAG (x T, n INT64 = 1, otherwise T = NULL) RETURNS T AS
  lag($x, bq_offset($n), $otherwise) $over;
WINDOW LEAD (x T, n INT64 = 1, otherwise T = NULL) RETURNS T AS
  lead($x, bq_offset($n), $otherwise) $over;
WINDOW FIRST_VALUE (x T) RETURNS T AS first_value($x $nulls) $over;
WINDOW LAST_VALUE (x T) RETURNS T AS last_value($x $nulls) $over;
WINDOW NTH_VALUE (x T, n INT64) RETURNS T AS
  nth_value($x, bq_positive($n, 'The position in NTH_VALUE') $nulls) $over;
CREATE MACRO bq_offset(n) AS CASE WHEN n >= 0 THEN least(n, 2147483647)
  ELSE bq_fail('The offset of LAG or LEAD cannot be NULL or negative') END;
