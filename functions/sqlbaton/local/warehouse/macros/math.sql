FUNCTION ABS (x INT64|FLOAT64|NUMERIC) RETURNS INT64|FLOAT64|NUMERIC AS abs($x);
FUNCTION SIGN (x INT64) RETURNS INT64 AS sign($x)::BIGINT;
FUNCTION SIGN (x FLOAT64) RETURNS FLOAT64 AS CASE WHEN isnan($x) THEN $x ELSE sign($x) END;
FUNCTION SIGN (x NUMERIC) RETURNS NUMERIC AS sign($x)::DECIMAL(38, 9);
FUNCTION IS_INF (x FLOAT64) RETURNS BOOL AS isinf($x);
FUNCTION IS_NAN (x FLOAT64) RETURNS BOOL AS isnan($x);
FUNCTION RAND () RETURNS FLOAT64 AS random();
-- Any NULL argument gives NULL, and any NaN gives NaN. DuckDB already treats NaN as the greatest.
FUNCTION GREATEST (xs T...) RETURNS T AS
  CASE WHEN list_count([$xs]) = len([$xs]) THEN greatest($xs) END;
FUNCTION LEAST (xs T...) RETURNS T AS
  CASE WHEN list_count([$xs]) < len([$xs]) THEN NULL
    WHEN typeof(least($xs)) = 'DOUBLE' AND greatest($xs)::VARCHAR LIKE '%nan' THEN greatest($xs)
    ELSE least($xs) END;

FUNCTION DIV (a INT64, b INT64) RETURNS INT64 AS $a // $b;
FUNCTION DIV (a NUMERIC, b NUMERIC) RETURNS NUMERIC AS py_numeric_operation('DIV', $a, $b);
FUNCTION MOD (a INT64|NUMERIC, b INT64|NUMERIC) RETURNS INT64|NUMERIC AS $a % $b;
FUNCTION IEEE_DIVIDE (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS
  CASE WHEN $b = 0 THEN $a * if(signbit($b), '-inf', 'inf')::DOUBLE ELSE $a / $b END;
FUNCTION SAFE_DIVIDE (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS
  bq_unless_overflow($a / nullif($b, 0), $a, $b);
FUNCTION SAFE_DIVIDE (a NUMERIC, b NUMERIC) RETURNS NUMERIC AS
  TRY(py_numeric_divide($a, nullif($b, 0)));
FUNCTION SAFE_ADD (a INT64|NUMERIC, b INT64|NUMERIC) RETURNS INT64|NUMERIC AS TRY($a + $b);
FUNCTION SAFE_ADD (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS bq_unless_overflow($a + $b, $a, $b);
FUNCTION SAFE_SUBTRACT (a INT64|NUMERIC, b INT64|NUMERIC) RETURNS INT64|NUMERIC AS TRY($a - $b);
FUNCTION SAFE_SUBTRACT (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS
  bq_unless_overflow($a - $b, $a, $b);
FUNCTION SAFE_MULTIPLY (a INT64, b INT64) RETURNS INT64 AS TRY($a * $b);
FUNCTION SAFE_MULTIPLY (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS
  bq_unless_overflow($a * $b, $a, $b);
FUNCTION SAFE_MULTIPLY (a NUMERIC, b NUMERIC) RETURNS NUMERIC AS TRY(py_numeric_multiply($a, $b));
FUNCTION SAFE_NEGATE (x INT64) RETURNS INT64 AS TRY(0 - $x);
FUNCTION SAFE_NEGATE (x FLOAT64|NUMERIC) RETURNS FLOAT64|NUMERIC AS - $x;
CREATE MACRO bq_unless_overflow(result, a, b) AS
  CASE WHEN isfinite(result) OR NOT isfinite(a) OR NOT isfinite(b) THEN result END;

FUNCTION ROUND (x FLOAT64, places INT64 = 0) RETURNS FLOAT64 AS round($x, $places::INTEGER);
FUNCTION ROUND (x NUMERIC, places INT64 = 0, rounding_mode STRING = 'ROUND_HALF_AWAY_FROM_ZERO')
  RETURNS NUMERIC AS py_numeric_round($x, $places, $rounding_mode);
FUNCTION TRUNC (x FLOAT64) RETURNS FLOAT64 AS trunc($x);
FUNCTION TRUNC (x FLOAT64, places INT64) RETURNS FLOAT64 AS
  CASE WHEN isfinite($x) OR $places IS NULL THEN py_float_truncate($x, $places) ELSE $x END;
FUNCTION TRUNC (x NUMERIC, places INT64 = 0) RETURNS NUMERIC AS
  py_numeric_round($x, $places, 'TRUNC()');
FUNCTION CEIL, CEILING (x FLOAT64) RETURNS FLOAT64 AS ceil($x);
FUNCTION CEIL, CEILING (x NUMERIC) RETURNS NUMERIC AS ceil($x)::DECIMAL(38, 9);
FUNCTION FLOOR (x FLOAT64) RETURNS FLOAT64 AS floor($x);
FUNCTION FLOOR (x NUMERIC) RETURNS NUMERIC AS floor($x)::DECIMAL(38, 9);

FUNCTION POW, POWER (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS
  CASE WHEN NOT isfinite(pow($a, $b)) AND isfinite($a) AND isfinite($b)
    THEN bq_fail('Floating point error in function: POW') ELSE pow($a, $b) END;
FUNCTION POW, POWER (a NUMERIC, b NUMERIC) RETURNS NUMERIC AS py_numeric_operation('POW', $a, $b);
FUNCTION EXP (x FLOAT64) RETURNS FLOAT64 AS
  CASE WHEN isinf(exp($x)) AND isfinite($x)
    THEN bq_fail('Floating point overflow in function: EXP') ELSE exp($x) END;
FUNCTION EXP (x NUMERIC) RETURNS NUMERIC AS py_numeric_operation('EXP', $x, 0);
FUNCTION SQRT (x FLOAT64) RETURNS FLOAT64 AS sqrt($x);
FUNCTION SQRT (x NUMERIC) RETURNS NUMERIC AS py_numeric_operation('SQRT', $x, 0);
FUNCTION LN, LOG (x FLOAT64) RETURNS FLOAT64 AS bq_ln($x);
CREATE MACRO bq_ln(x) AS CASE WHEN x = '-inf'::DOUBLE THEN 'nan'::DOUBLE ELSE ln(x) END;
FUNCTION LN, LOG (x NUMERIC) RETURNS NUMERIC AS py_numeric_operation('LN', $x, 0);
FUNCTION LOG (x FLOAT64, base FLOAT64) RETURNS FLOAT64 AS
  CASE WHEN $base = 'inf'::DOUBLE AND $x IS NOT NULL THEN 'nan' ELSE bq_ln($x) / bq_ln($base) END;
FUNCTION LOG (x NUMERIC, base NUMERIC) RETURNS NUMERIC AS py_numeric_operation('LOG', $x, $base);
FUNCTION LOG10 (x FLOAT64) RETURNS FLOAT64 AS
  CASE WHEN $x = '-inf'::DOUBLE THEN 'nan' ELSE log10($x) END;
FUNCTION LOG10 (x NUMERIC) RETURNS NUMERIC AS py_numeric_operation('LOG10', $x, 0);
FUNCTION CBRT (x FLOAT64) RETURNS FLOAT64 AS cbrt($x);
FUNCTION CBRT (x NUMERIC) RETURNS NUMERIC AS py_numeric_operation('CBRT', $x, 0);
FUNCTION SIN (x FLOAT64) RETURNS FLOAT64 AS sin($x);
FUNCTION COS (x FLOAT64) RETURNS FLOAT64 AS cos($x);
FUNCTION TAN (x FLOAT64) RETURNS FLOAT64 AS tan($x);
FUNCTION ASIN (x FLOAT64) RETURNS FLOAT64 AS asin($x);
FUNCTION ACOS (x FLOAT64) RETURNS FLOAT64 AS acos($x);
FUNCTION ATAN (x FLOAT64) RETURNS FLOAT64 AS atan($x);
FUNCTION ATAN2 (y FLOAT64, x FLOAT64) RETURNS FLOAT64 AS atan2($y, $x);
FUNCTION TANH (x FLOAT64) RETURNS FLOAT64 AS tanh($x);
FUNCTION SINH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(sinh($x), $x);
FUNCTION COSH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(cosh($x), $x);
FUNCTION ASINH (x FLOAT64) RETURNS FLOAT64 AS asinh($x);
FUNCTION ACOSH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(acosh($x), $x);
FUNCTION ATANH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(atanh($x), $x);
FUNCTION COT (x FLOAT64) RETURNS FLOAT64 AS bq_finite(1 / tan($x), $x);
FUNCTION SEC (x FLOAT64) RETURNS FLOAT64 AS bq_finite(1 / cos($x), $x);
FUNCTION CSC (x FLOAT64) RETURNS FLOAT64 AS bq_finite(1 / sin($x), $x);
FUNCTION COTH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(1 / tanh($x), $x);
FUNCTION SECH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(1 / cosh($x), $x);
FUNCTION CSCH (x FLOAT64) RETURNS FLOAT64 AS bq_finite(1 / sinh($x), $x);
CREATE MACRO bq_finite(result, x) AS
  CASE WHEN isfinite(x) AND NOT isfinite(result) THEN bq_fail('Floating point error') ELSE result END;
FUNCTION RANGE_BUCKET (x FLOAT64, bounds ARRAY<FLOAT64>) RETURNS INT64 AS
  bq_range_bucket(nullif($x, 'nan'), list_transform($bounds, lambda bound: nullif(bound, 'nan')));
FUNCTION RANGE_BUCKET (x T, bounds ARRAY<T>) RETURNS INT64 AS bq_range_bucket($x, $bounds);
CREATE MACRO bq_range_bucket(x, bounds) AS CASE WHEN x IS NULL THEN NULL
  WHEN list_count(bounds) < len(bounds) OR bounds <> list_sort(bounds)
  THEN bq_fail('The boundaries of RANGE_BUCKET must be ascending and not NULL or NaN')
  ELSE len(list_filter(bounds, lambda bound: bound <= x)) END;
