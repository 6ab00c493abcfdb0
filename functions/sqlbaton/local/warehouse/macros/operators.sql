FUNCTION + (a INT64|NUMERIC, b INT64|NUMERIC) RETURNS INT64|NUMERIC AS $a + $b;
FUNCTION - (a INT64|NUMERIC, b INT64|NUMERIC) RETURNS INT64|NUMERIC AS $a - $b;
FUNCTION - (a INT64) RETURNS INT64 AS 0 - $a;
FUNCTION - (a FLOAT64|NUMERIC|INTERVAL) RETURNS FLOAT64|NUMERIC|INTERVAL AS - $a;
FUNCTION * (a INT64, b INT64) RETURNS INT64 AS $a * $b;
-- operators.py checks a whole formula for floating point overflow, which is cheaper.
FUNCTION + (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS $a + $b;
FUNCTION - (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS $a - $b;
FUNCTION * (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS $a * $b;
FUNCTION / (a FLOAT64, b FLOAT64) RETURNS FLOAT64 AS $a / $b;
-- DuckDB's own product is quicker, but overflows from 1e20.
FUNCTION * (a NUMERIC, b NUMERIC) RETURNS NUMERIC AS
  coalesce(TRY(($a * $b)::DECIMAL(38, 9)), py_numeric_multiply($a, $b));
FUNCTION / (a NUMERIC, b NUMERIC) RETURNS NUMERIC AS py_numeric_divide($a, $b);

FUNCTION + (a DATE, b INT64) RETURNS DATE AS bq_in_range($a + $b::INTEGER);
FUNCTION + (a INT64, b DATE) RETURNS DATE AS bq_in_range($b + $a::INTEGER);
FUNCTION - (a DATE, b INT64) RETURNS DATE AS bq_in_range($a - $b::INTEGER);
FUNCTION + (a TIMESTAMP, b INTERVAL) RETURNS TIMESTAMP AS bq_in_range($a + bq_without_months($b));
FUNCTION + (a INTERVAL, b TIMESTAMP) RETURNS TIMESTAMP AS bq_in_range($b + bq_without_months($a));
FUNCTION - (a TIMESTAMP, b INTERVAL) RETURNS TIMESTAMP AS bq_in_range($a - bq_without_months($b));
FUNCTION + (a DATETIME|INTERVAL, b INTERVAL|DATETIME) RETURNS DATETIME AS bq_in_range($a + $b);
FUNCTION - (a DATETIME, b INTERVAL) RETURNS DATETIME AS bq_in_range($a - $b);
FUNCTION + (a INTERVAL, b INTERVAL) RETURNS INTERVAL AS bq_valid_interval($a + $b);
FUNCTION - (a INTERVAL, b INTERVAL) RETURNS INTERVAL AS bq_valid_interval($a - $b);
FUNCTION - (a DATE, b DATE) RETURNS INTERVAL AS to_days($a - $b);
FUNCTION - (a DATETIME, b DATETIME) RETURNS INTERVAL AS $a - $b;
FUNCTION - (a TIMESTAMP|TIME, b TIMESTAMP|TIME) RETURNS INTERVAL AS
  to_microseconds(epoch_us($a) - epoch_us($b));
FUNCTION * (a INTERVAL|INT64, b INT64|INTERVAL) RETURNS INTERVAL AS bq_valid_interval($a * $b);
FUNCTION * (a INTERVAL, b FLOAT64) RETURNS INTERVAL AS bq_scaled_interval($a, $b, 1);
FUNCTION * (a FLOAT64, b INTERVAL) RETURNS INTERVAL AS bq_scaled_interval($b, $a, 1);
FUNCTION / (a INTERVAL, b INT64) RETURNS INTERVAL AS bq_scaled_interval($a, 1, $b);
CREATE MACRO bq_scaled_interval(span, multiplier, divisor) AS
  bq_interval(py_interval_scaled(bq_counts(span)::VARCHAR[], multiplier, divisor));
FUNCTION + (a T) RETURNS T AS $a;

FUNCTION & (a INT64, b INT64) RETURNS INT64 AS $a & $b;
FUNCTION | (a INT64, b INT64) RETURNS INT64 AS $a | $b;
FUNCTION ^ (a INT64, b INT64) RETURNS INT64 AS xor($a, $b);
FUNCTION ~ (a INT64) RETURNS INT64 AS ~ $a;
-- Shifts work on the bits: there is no overflow, and no sign to extend.
FUNCTION << (a INT64, b INT64) RETURNS INT64 AS
  CASE WHEN $b < 0 THEN bq_fail('Bit shift by a negative value') WHEN $b > 63 THEN $a & 0
    ELSE ($a::BIT << $b::INTEGER)::BIGINT END;
FUNCTION >> (a INT64, b INT64) RETURNS INT64 AS
  CASE WHEN $b < 0 THEN bq_fail('Bit shift by a negative value') WHEN $b > 63 THEN $a & 0
    ELSE ($a::BIT >> $b::INTEGER)::BIGINT END;
FUNCTION BIT_COUNT (a INT64) RETURNS INT64 AS bit_count($a)::BIGINT;
FUNCTION & (a BYTES, b BYTES) RETURNS BYTES AS py_bytes_bitwise('&', $a, $b);
FUNCTION | (a BYTES, b BYTES) RETURNS BYTES AS py_bytes_bitwise('|', $a, $b);
FUNCTION ^ (a BYTES, b BYTES) RETURNS BYTES AS py_bytes_bitwise('^', $a, $b);
FUNCTION ~ (a BYTES) RETURNS BYTES AS py_bytes_bitwise('^', $a, repeat(unhex('ff'), octet_length($a)));
FUNCTION << (a BYTES, b INT64) RETURNS BYTES AS py_bytes_shifted($a, $b, true);
FUNCTION >> (a BYTES, b INT64) RETURNS BYTES AS py_bytes_shifted($a, $b, false);
FUNCTION BIT_COUNT (a BYTES) RETURNS INT64 AS py_bytes_bit_count($a);

FUNCTION LIKE (s STRING, pattern STRING) RETURNS BOOL AS $s LIKE $pattern ESCAPE '\';
FUNCTION LIKE ANY (s STRING, patterns ARRAY<STRING>) RETURNS BOOL AS
  bq_any(list_transform($patterns, lambda p: $s LIKE p ESCAPE '\'));
FUNCTION NOT LIKE ANY (s STRING, patterns ARRAY<STRING>) RETURNS BOOL AS
  bq_any(list_transform($patterns, lambda p: $s NOT LIKE p ESCAPE '\'));
FUNCTION LIKE ALL (s STRING, patterns ARRAY<STRING>) RETURNS BOOL AS
  NOT bq_any(list_transform($patterns, lambda p: $s NOT LIKE p ESCAPE '\'));
FUNCTION NOT LIKE ALL (s STRING, patterns ARRAY<STRING>) RETURNS BOOL AS
  NOT bq_any(list_transform($patterns, lambda p: $s LIKE p ESCAPE '\'));
FUNCTION ANY TRUE (conditions ARRAY<BOOL>) RETURNS BOOL AS bq_any($conditions);

FUNCTION IF (condition BOOL, yes T, no T) RETURNS T AS CASE WHEN $condition THEN $yes ELSE $no END;
FUNCTION COALESCE (xs T...) RETURNS T AS coalesce($xs);
FUNCTION IFNULL (x T, otherwise T) RETURNS T AS coalesce($x, $otherwise);
FUNCTION ERROR (message STRING) RETURNS NULL AS bq_fail($message);
