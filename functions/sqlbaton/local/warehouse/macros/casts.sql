FUNCTION CAST_AS_INT64 (x BOOL|NUMERIC) RETURNS INT64 AS $x::BIGINT;
FUNCTION CAST_AS_INT64 (x FLOAT64) RETURNS INT64 AS round($x)::BIGINT;
FUNCTION CAST_AS_INT64 (x STRING) RETURNS INT64 AS
  CASE WHEN regexp_full_match($x, '\s*[+-]?\d+\s*') THEN
      coalesce(TRY_CAST($x AS BIGINT), bq_fail('Bad int64 value: ' || $x))
    WHEN regexp_full_match($x, '\s*[+-]?0[xX][[:xdigit:]]+\s*') THEN
      (regexp_extract($x, '0[xX]\w+')::UBIGINT::HUGEINT * if(contains($x, '-'), -1, 1))::BIGINT
    WHEN $x IS NOT NULL THEN bq_fail('Bad int64 value: ' || $x) END;
FUNCTION CAST_AS_FLOAT64 (x STRING) RETURNS FLOAT64 AS
  CASE WHEN regexp_full_match($x, '(?i)\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)\s*')
    THEN $x::DOUBLE WHEN $x IS NOT NULL THEN bq_fail('Bad double value: ' || $x) END;
FUNCTION CAST_AS_NUMERIC (x FLOAT64) RETURNS NUMERIC AS py_float_to_numeric($x);
FUNCTION CAST_AS_NUMERIC (x STRING) RETURNS NUMERIC AS py_text_to_numeric($x);
FUNCTION CAST_AS_BOOL (x INT64) RETURNS BOOL AS $x <> 0;
FUNCTION CAST_AS_BOOL (x STRING) RETURNS BOOL AS
  CASE WHEN lower($x) IN ('true', 'false') THEN lower($x) = 'true'
    WHEN $x IS NOT NULL THEN bq_fail('Bad bool value: ' || $x) END;
FUNCTION CAST_AS_BYTES (x STRING) RETURNS BYTES AS encode($x);

FUNCTION CAST_AS_STRING (x INT64|BOOL|DATE) RETURNS STRING AS $x::VARCHAR;
FUNCTION CAST_AS_STRING (x FLOAT64) RETURNS STRING AS py_float_to_text($x);
FUNCTION CAST_AS_STRING (x NUMERIC) RETURNS STRING AS rtrim(rtrim($x::VARCHAR, '0'), '.');
FUNCTION CAST_AS_STRING (x BYTES) RETURNS STRING AS
  coalesce(TRY(decode($x)), CASE WHEN $x IS NOT NULL
    THEN bq_fail('Invalid cast of bytes to UTF8 string') END);
FUNCTION CAST_AS_STRING, STRING (x DATETIME) RETURNS STRING AS
  bq_clock_text(strftime($x, '%Y-%m-%d %H:%M:%S.%f'));
FUNCTION CAST_AS_STRING, STRING (x TIMESTAMP) RETURNS STRING AS
  bq_clock_text(strftime($x::TIMESTAMP, '%Y-%m-%d %H:%M:%S.%f')) || '+00';
FUNCTION CAST_AS_STRING, STRING (x TIME) RETURNS STRING AS
  bq_clock_text(strftime(DATE '2000-01-01' + $x, '%H:%M:%S.%f'));
FUNCTION CAST_AS_STRING (x INTERVAL) RETURNS STRING AS
  py_interval_to_text(bq_counts($x));

FUNCTION CAST_AS_DATE (x STRING) RETURNS DATE AS py_text_to_date($x);
FUNCTION CAST_AS_DATE (x DATETIME|TIMESTAMP) RETURNS DATE AS $x::TIMESTAMP::DATE;
FUNCTION CAST_AS_DATETIME (x STRING) RETURNS DATETIME AS py_text_to_datetime($x);
FUNCTION CAST_AS_DATETIME (x TIMESTAMP) RETURNS DATETIME AS $x::TIMESTAMP;
FUNCTION CAST_AS_TIME (x STRING) RETURNS TIME AS py_text_to_time($x);
FUNCTION CAST_AS_TIME (x DATETIME|TIMESTAMP) RETURNS TIME AS $x::TIMESTAMP::TIME;
FUNCTION CAST_AS_TIMESTAMP (x STRING) RETURNS TIMESTAMP AS py_text_to_timestamp($x, 'UTC');
FUNCTION CAST_AS_TIMESTAMP (x DATE|DATETIME) RETURNS TIMESTAMP AS $x::TIMESTAMP::TIMESTAMPTZ;
FUNCTION CAST_AS_INTERVAL (x STRING) RETURNS INTERVAL AS bq_interval(py_text_to_interval($x));
-- Going through text rounds only once.
FUNCTION CAST_AS_FLOAT64 (x NUMERIC) RETURNS FLOAT64 AS $x::VARCHAR::DOUBLE;

-- With FORMAT. Text is read as an instant, which casts.py then casts to the type that is wanted.
FUNCTION FORMAT_AS_STRING (x BYTES, format STRING) RETURNS STRING AS py_bytes_encoded($x, $format);
FUNCTION FORMAT_AS_BYTES (x STRING, format STRING) RETURNS BYTES AS py_bytes_decoded($x, $format);
FUNCTION FORMAT_AS_STRING (x INT64|NUMERIC|FLOAT64, format STRING) RETURNS STRING AS
  py_write_number($x::VARCHAR, $format, typeof($x) = 'DOUBLE');
FUNCTION FORMAT_AS_STRING (x BIGNUMERIC, format STRING) RETURNS STRING AS
  py_write_number(py_big_to_text($x::VARCHAR), $format, false);
FUNCTION FORMAT_AS_STRING (x TIMESTAMP, format STRING, zone STRING = 'UTC') RETURNS STRING AS
  py_write_by_model($x, $format, $zone, 'TIMESTAMP');
FUNCTION FORMAT_AS_STRING (x DATETIME, format STRING) RETURNS STRING AS
  py_write_by_model($x::TIMESTAMPTZ, $format, 'UTC', 'DATETIME');
FUNCTION FORMAT_AS_STRING (x DATE, format STRING) RETURNS STRING AS
  py_write_by_model($x::TIMESTAMPTZ, $format, 'UTC', 'DATE');
FUNCTION FORMAT_AS_STRING (x TIME, format STRING) RETURNS STRING AS
  py_write_by_model((DATE '2000-01-01' + $x)::TIMESTAMPTZ, $format, 'UTC', 'TIME');
FUNCTION FORMAT_AS_TIMESTAMP (x STRING, format STRING, zone STRING, kind STRING) RETURNS TIMESTAMP AS
  py_read_by_model($x, $format, $zone, $kind);
