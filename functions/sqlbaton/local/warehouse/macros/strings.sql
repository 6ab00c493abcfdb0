FUNCTION LENGTH, CHAR_LENGTH, CHARACTER_LENGTH (s STRING) RETURNS INT64 AS length($s);
FUNCTION BYTE_LENGTH, OCTET_LENGTH (s STRING) RETURNS INT64 AS strlen($s);
FUNCTION LENGTH, BYTE_LENGTH, OCTET_LENGTH (s BYTES) RETURNS INT64 AS octet_length($s);
-- DuckDB changes case letter by letter. These letters become several, and Σ depends on its place.
FUNCTION LOWER (s STRING) RETURNS STRING AS
  CASE WHEN contains($s, 'Σ') OR contains($s, 'İ') THEN py_lower($s) ELSE lower($s) END;
FUNCTION UPPER (s STRING) RETURNS STRING AS
  CASE WHEN regexp_matches($s, '[ßŉǰ\x{390}\x{3b0}ևẖ-ẚὐ-ῼﬀ-ﬗ]') THEN py_upper($s) ELSE upper($s) END;
FUNCTION INITCAP (s STRING) RETURNS STRING AS
  py_initcap($s, E' \t\n\r\f' || '[](){}/|\<>!?@"^#$&~_,.:;*%+-');
FUNCTION INITCAP (s STRING, delimiters STRING) RETURNS STRING AS py_initcap($s, $delimiters);
FUNCTION NORMALIZE (s STRING, form STRING = 'NFC') RETURNS STRING AS py_normalize($s, $form, false);
FUNCTION NORMALIZE_AND_CASEFOLD (s STRING, form STRING = 'NFC') RETURNS STRING AS
  py_normalize($s, $form, true);

-- DuckDB would trim spaces only.
FUNCTION TRIM (s STRING) RETURNS STRING AS
  regexp_replace($s, '^[\s\v\x85\pZ]+|[\s\v\x85\pZ]+$$', '', 'g');
FUNCTION LTRIM (s STRING) RETURNS STRING AS regexp_replace($s, '^[\s\v\x85\pZ]+', '');
FUNCTION RTRIM (s STRING) RETURNS STRING AS regexp_replace($s, '[\s\v\x85\pZ]+$$', '');
FUNCTION TRIM (s STRING, characters STRING) RETURNS STRING AS trim($s, $characters);
FUNCTION LTRIM (s STRING, characters STRING) RETURNS STRING AS ltrim($s, $characters);
FUNCTION RTRIM (s STRING, characters STRING) RETURNS STRING AS rtrim($s, $characters);

CREATE MACRO bq_length(n, of_function) AS
  CASE WHEN n < 0 THEN bq_fail('The length in ' || of_function || ' cannot be negative')
    WHEN n > 2147483647 THEN 2147483647 ELSE n::INTEGER END;
FUNCTION SUBSTR, SUBSTRING (s STRING, position INT64, n INT64 = 2147483647) RETURNS STRING AS
  substr($s, bq_start($position, length($s)), bq_length($n, 'SUBSTR'));
FUNCTION SUBSTR, SUBSTRING (s BYTES, position INT64, n INT64 = 1000000000) RETURNS BYTES AS
  unhex(substr(hex($s), 2 * bq_start($position, octet_length($s)) - 1,
    2 * bq_length($n, 'SUBSTR')::BIGINT));
FUNCTION LEFT (s STRING, n INT64) RETURNS STRING AS left($s, bq_length($n, 'LEFT'));
FUNCTION RIGHT (s STRING, n INT64) RETURNS STRING AS right($s, bq_length($n, 'RIGHT'));
CREATE MACRO bq_count(n, bytes_each, of_function) AS
  CASE WHEN n::HUGEINT * bytes_each > 1048576
    THEN bq_fail('Output of ' || of_function || ' exceeds max allowed output size of 1MB')
    ELSE bq_length(n, of_function) END;
FUNCTION LPAD (s STRING, n INT64, pattern STRING = ' ') RETURNS STRING AS
  lpad($s, bq_count($n, 1, 'LPAD'), $pattern);
FUNCTION RPAD (s STRING, n INT64, pattern STRING = ' ') RETURNS STRING AS
  rpad($s, bq_count($n, 1, 'RPAD'), $pattern);
FUNCTION REPEAT (s STRING, n INT64) RETURNS STRING AS repeat($s, bq_count($n, strlen($s), 'REPEAT'));
FUNCTION REPLACE (s STRING, old STRING, new STRING) RETURNS STRING AS replace($s, $old, $new);
-- Reverses code points. DuckDB's reverse keeps a letter and its accents together.
FUNCTION REVERSE (s STRING) RETURNS STRING AS
  array_to_string(list_reverse(string_split($s, '')), '');
FUNCTION TRANSLATE (s STRING, old STRING, new STRING) RETURNS STRING AS
  py_translate($s, $old, $new);
FUNCTION SPLIT (s STRING) RETURNS ARRAY<STRING> AS string_split($s, ',');
FUNCTION SPLIT (s STRING, delimiter STRING) RETURNS ARRAY<STRING> AS
  CASE WHEN $s || $delimiter = '' THEN ['']
    WHEN $delimiter IS NOT NULL THEN string_split($s, $delimiter) END;
FUNCTION FORMAT (template STRING) RETURNS STRING AS py_format($template);
FUNCTION FORMAT (template STRING, xs TYPED...) RETURNS STRING AS py_format($template, $xs);

FUNCTION STARTS_WITH (s STRING, part STRING) RETURNS BOOL AS starts_with($s, $part);
FUNCTION ENDS_WITH (s STRING, part STRING) RETURNS BOOL AS ends_with($s, $part);
FUNCTION STRPOS, INSTR (s STRING, part STRING) RETURNS INT64 AS strpos($s, $part);
FUNCTION INSTR (s STRING, part STRING, position INT64, occurrence INT64 = 1) RETURNS INT64 AS
  py_instr($s, $part, $position, $occurrence);
FUNCTION CONTAINS_SUBSTR (s STRING, part STRING) RETURNS BOOL AS
  contains(py_normalize($s, 'NFKC', true), py_normalize($part, 'NFKC', true));
FUNCTION SOUNDEX (s STRING) RETURNS STRING AS py_soundex($s);
FUNCTION EDIT_DISTANCE (a STRING, b STRING) RETURNS INT64 AS py_edit_distance($a, $b);
FUNCTION EDIT_DISTANCE (a STRING, b STRING, max_distance INT64) RETURNS INT64 AS
  CASE WHEN $a || $b IS NOT NULL AND $max_distance IS NOT NULL
    THEN least(py_edit_distance($a, $b), bq_length($max_distance, 'EDIT_DISTANCE')) END;

-- calls.py applies most functions to BYTES by way of text with one character for each byte.
FUNCTION BYTES AS TEXT (s BYTES) RETURNS STRING AS py_bytes_as_text($s);
FUNCTION TEXT AS BYTES (s STRING) RETURNS BYTES AS py_text_as_bytes($s);
FUNCTION LOWER (s BYTES) RETURNS BYTES AS py_bytes_in_case($s, false);
FUNCTION UPPER (s BYTES) RETURNS BYTES AS py_bytes_in_case($s, true);
FUNCTION ASCII (s BYTES) RETURNS INT64 AS ascii(py_bytes_as_text($s))::BIGINT;

FUNCTION NET.HOST (url STRING) RETURNS STRING AS py_host($url);
FUNCTION NET.PUBLIC_SUFFIX (url STRING) RETURNS STRING AS py_domain($url, 0);
FUNCTION NET.REG_DOMAIN (url STRING) RETURNS STRING AS py_domain($url, 1);
FUNCTION NET.IP_FROM_STRING (address STRING) RETURNS BYTES AS py_ip_from_text($address);
FUNCTION NET.SAFE_IP_FROM_STRING (address STRING) RETURNS BYTES AS TRY(py_ip_from_text($address));
FUNCTION NET.IP_TO_STRING (address BYTES) RETURNS STRING AS py_ip_to_text($address);
FUNCTION NET.IP_NET_MASK (size INT64, prefix INT64) RETURNS BYTES AS py_ip_mask($size, $prefix);
FUNCTION NET.IP_TRUNC (address BYTES, prefix INT64) RETURNS BYTES AS
  py_ip_truncated($address, $prefix);
FUNCTION NET.IPV4_FROM_INT64 (n INT64) RETURNS BYTES AS py_ipv4_from_number($n);
FUNCTION NET.IPV4_TO_INT64 (address BYTES) RETURNS INT64 AS py_ipv4_to_number($address);

-- BigQuery and DuckDB both use RE2.
FUNCTION REGEXP_CONTAINS (s STRING, pattern STRING) RETURNS BOOL AS regexp_matches($s, $pattern);
FUNCTION REGEXP_REPLACE (s STRING, pattern STRING, new STRING) RETURNS STRING AS
  regexp_replace($s, $pattern, $new, 'g');
FUNCTION REGEXP_EXTRACT, REGEXP_SUBSTR (s STRING, pattern STRING, capture INT64) RETURNS STRING AS
  regexp_extract_all($s, $pattern, $capture::INTEGER)[1];
FUNCTION REGEXP_EXTRACT, REGEXP_SUBSTR
  (s STRING, pattern STRING, capture INT64, position INT64, occurrence INT64 = 1) RETURNS STRING AS
  CASE WHEN $position < 1 OR $occurrence < 1
    THEN bq_fail('The position and occurrence in REGEXP_EXTRACT must be positive')
    WHEN $position <= greatest(length($s), 1)
    THEN regexp_extract_all(substr($s, $position), $pattern, $capture::INTEGER)[$occurrence] END;
FUNCTION REGEXP_EXTRACT_ALL (s STRING, pattern STRING, capture INT64) RETURNS ARRAY<STRING> AS
  list_transform(regexp_extract_all($s, $pattern, $capture::INTEGER), lambda e: coalesce(e, ''))
    [1 : if($s <> '' AND regexp_extract_all($s, $pattern)[-1] = '', -2, -1)];

FUNCTION ASCII (s STRING) RETURNS INT64 AS
  CASE WHEN ascii($s) > 127 THEN bq_fail('The first character is not ASCII: ' || $s)
    ELSE ascii($s)::BIGINT END;
FUNCTION UNICODE (s STRING) RETURNS INT64 AS ascii($s)::BIGINT;
FUNCTION CHR (code INT64) RETURNS STRING AS chr($code::INTEGER);
FUNCTION TO_CODE_POINTS (s STRING) RETURNS ARRAY<INT64> AS
  list_transform(regexp_extract_all($s, '(?s).'), lambda e: ascii(e)::BIGINT);
FUNCTION TO_CODE_POINTS (s BYTES) RETURNS ARRAY<INT64> AS
  list_transform(regexp_extract_all(hex($s), '..'), lambda e: ('0x' || e)::BIGINT);
FUNCTION CODE_POINTS_TO_STRING (codes ARRAY<INT64>) RETURNS STRING AS
  CASE WHEN list_count($codes) = len($codes)
    THEN array_to_string(list_transform($codes, lambda e: chr(e::INTEGER)), '') END;
FUNCTION CODE_POINTS_TO_BYTES (codes ARRAY<INT64>) RETURNS BYTES AS
  CASE WHEN list_count($codes) = len($codes) THEN
    unhex(array_to_string(list_transform($codes, lambda e: lpad(hex(e::UTINYINT), 2, '0')), '')) END;
FUNCTION SAFE_CONVERT_BYTES_TO_STRING (s BYTES) RETURNS STRING AS py_lenient_decode($s);
FUNCTION TO_HEX (s BYTES) RETURNS STRING AS lower(hex($s));
FUNCTION FROM_HEX (s STRING) RETURNS BYTES AS unhex($s);
FUNCTION TO_BASE64 (s BYTES) RETURNS STRING AS to_base64($s);
FUNCTION FROM_BASE64 (s STRING) RETURNS BYTES AS py_from_base(64, $s);
FUNCTION TO_BASE32 (s BYTES) RETURNS STRING AS py_to_base32($s);
FUNCTION FROM_BASE32 (s STRING) RETURNS BYTES AS py_from_base(32, $s);

FUNCTION MD5 (s STRING|BYTES) RETURNS BYTES AS unhex(md5($s));
FUNCTION SHA1 (s STRING|BYTES) RETURNS BYTES AS unhex(sha1($s));
FUNCTION SHA256 (s STRING|BYTES) RETURNS BYTES AS unhex(sha256($s));
FUNCTION SHA512 (s STRING) RETURNS BYTES AS py_sha512(encode($s));
FUNCTION SHA512 (s BYTES) RETURNS BYTES AS py_sha512($s);
FUNCTION FARM_FINGERPRINT (s STRING) RETURNS INT64 AS py_farm_fingerprint(encode($s));
FUNCTION FARM_FINGERPRINT (s BYTES) RETURNS INT64 AS py_farm_fingerprint($s);
FUNCTION GENERATE_UUID () RETURNS STRING AS uuid()::VARCHAR;
