-- Fails if it is evaluated. A call with a constant message is replaced by values.failure.
CREATE MACRO bq_fail(message) AS
  ('sqlbaton:' || coalesce(message, '') || ':sqlbaton')::INTEGER::"NULL";
CREATE MACRO bq_clock_text(written) AS regexp_replace(written, '\.000000$|(\.\d{3})000$', '\1');
-- Where a substring starts. A position before the first character means the first.
CREATE MACRO bq_start(position, size) AS
  CASE WHEN position = 0 OR position < -size THEN 1 WHEN position < 0 THEN size + position + 1
    WHEN position > size THEN size + 1 ELSE position END;
CREATE MACRO bq_microseconds(span) AS
  (hour(span) * 3600000000 + minute(span) * 60000000 + microsecond(span));
CREATE MACRO bq_without_months(span) AS invoke(lambda given:
  CASE WHEN year(given) <> 0 OR month(given) <> 0
    THEN bq_fail('A TIMESTAMP cannot be moved by an INTERVAL with a MONTH or YEAR part')
    ELSE given END, span);
-- OR over an array, which is false if the array is empty or NULL.
CREATE MACRO bq_any(conditions) AS invoke(lambda given:
  CASE WHEN list_contains(given, true) THEN true WHEN list_count(given) < len(given) THEN NULL
    ELSE false END, conditions);

-- An INTERVAL as its three counts, and back. Each count may reach 10,000 years.
CREATE MACRO bq_counts(span) AS CASE WHEN span IS NOT NULL
  THEN [year(span) * 12 + month(span), day(span), bq_microseconds(span)] END;
CREATE MACRO bq_interval(counts) AS invoke(lambda given:
  bq_months_in_range(given[1]) + bq_days_in_range(given[2]) + bq_microseconds_in_range(given[3]),
  counts);
CREATE MACRO bq_count_within(n, most) AS invoke(lambda given:
  CASE WHEN given NOT BETWEEN -most AND most THEN bq_fail('Interval overflow') ELSE given END, n);
CREATE MACRO bq_months_in_range(n) AS to_months(bq_count_within(n, 120000));
CREATE MACRO bq_days_in_range(n) AS to_days(bq_count_within(n, 3660000));
CREATE MACRO bq_microseconds_in_range(n) AS to_microseconds(bq_count_within(n, 316224000000000000));
CREATE MACRO bq_valid_interval(span) AS invoke(lambda whole: bq_interval(bq_counts(whole)), span);
