CREATE TABLE t (id INT, big BIGINT, host STRING, price DECIMAL(10,2), ratio DOUBLE, f FLOAT, ok BOOLEAN, dt DATE, ts TIMESTAMP, wall TIMESTAMP_NTZ, bin BINARY, tags ARRAY<STRING>, attrs MAP<STRING,INT>, s STRUCT<a:INT,b:STRING>) USING iceberg PARTITIONED BY (dt)
INSERT INTO t VALUES (1, 9223372036854775807, 'a', 10.50, 1.5D, 1.1F, true, DATE '2026-08-18', TIMESTAMP '2026-08-18 01:02:03.12', TIMESTAMP_NTZ '2026-08-18 00:00:00', X'6869', array('x', NULL), map('k', 1, 'a', 2), named_struct('a', 1, 'b', 'p')), (2, 2, 'b', -0.05, -0.0D, NULL, false, DATE '2026-08-18', TIMESTAMP '2026-08-18 23:59:59', NULL, NULL, array(), map(), named_struct('a', NULL, 'b', 'q')), (3, NULL, 'a', NULL, 0.0D, 1.0E10F, NULL, DATE '2026-08-19', NULL, TIMESTAMP_NTZ '1969-12-31 23:59:59.999999', X'', NULL, NULL, NULL)
INSERT INTO t VALUES (4, -4, NULL, 99999999.99, CAST('NaN' AS DOUBLE), -2.5F, true, NULL, TIMESTAMP '2026-01-01 00:00:00+09:00', NULL, X'7a', array('é'), map('z', NULL), named_struct('a', 4, 'b', NULL)), (5, 5, 'Ünï 한글', 0.01, 1.0E-5D, 0.0F, true, DATE '2026-08-19', TIMESTAMP '2026-08-19 12:00:00', NULL, NULL, NULL, NULL, named_struct('a', 1, 'b', 'p')), (6, 2, '', 10.50, NULL, NULL, false, DATE '2026-08-20', NULL, NULL, NULL, NULL, NULL, NULL)
SELECT * FROM t ORDER BY id
SELECT t.* FROM t WHERE id = 1
SELECT x.id, x.s.a, s.b FROM t AS x ORDER BY x.id DESC
SELECT db.t.id FROM db.t WHERE t.ok ORDER BY 1
SELECT s.* FROM t ORDER BY id
SELECT ID, `host` FROM t WHERE Id < 3 ORDER BY iD
SELECT tags[0], attrs['k'], size(tags) FROM t ORDER BY id
SELECT 1, 'a', 1.50, 1e3, NULL, true, DATE '2026-01-02', array(1, 2), map('a', 1), named_struct('x', 'y')
SELECT 1 WHERE false
SELECT count(*)
SELECT current_database()
VALUES (1, 'a'), (2.5, NULL)
VALUES 1, 2, 3
SELECT b, a FROM VALUES (1, 'x'), (2, 'y') AS v(a, b) WHERE v.a > 1
SELECT col1 % 2, sum(col1) FROM VALUES (1), (2), (3) GROUP BY 1 ORDER BY 1
(SELECT id FROM t ORDER BY id LIMIT 2)
SELECT count(*) FROM t
SELECT count(*) FROM t WHERE dt = DATE '2026-08-18'
SELECT count(*) FROM t WHERE dt = '2030-01-01'
SELECT count(1), count(NULL), count(big), count(tags), count(DISTINCT host), count(DISTINCT ratio) FROM t
SELECT sum(id), sum(big), sum(price), sum(f), sum(DISTINCT price), sum(DISTINCT id % 2) FROM t
SELECT avg(id), avg(price), avg(f), avg(DISTINCT big), avg(ratio) FROM t WHERE id > 1
SELECT min(host), max(host), min(ratio), max(ratio), min(ok), max(ok), min(bin), max(bin) FROM t WHERE id <> 3
SELECT min(dt), max(dt), min(ts), max(ts), min(wall), min(price), max(price), max(s.a) FROM t
SELECT count(*), sum(id), avg(price), min(host), max(ts), count(DISTINCT id) FROM t WHERE id > 100
SELECT host, count(*), sum(id) FROM t WHERE id > 100 GROUP BY host
SELECT sum(NULL), avg(NULL), max(NULL), sum('2'), sum(1) FROM t
SELECT sum(CAST(price AS DECIMAL(38,30))), avg(CAST(price AS DECIMAL(30,10))) FROM t
SELECT sum(col1) FROM VALUES (99999999999999999999999999999999999999), (1)
SELECT dt, count(*) AS cnt FROM t GROUP BY dt ORDER BY dt
SELECT dt, host, count(*) AS cnt FROM t WHERE dt = DATE '2026-08-18' GROUP BY dt, host ORDER BY host
SELECT host, count(*) c FROM t GROUP BY host ORDER BY c DESC, host NULLS LAST
SELECT ratio, count(*) FROM t GROUP BY ratio ORDER BY ratio
SELECT ratio, sum(id) FROM t GROUP BY 1 ORDER BY 1 DESC
SELECT upper(host) AS h, max(id) FROM t GROUP BY h ORDER BY h
SELECT upper(host), length(upper(host)) + count(*) FROM t GROUP BY upper(host) ORDER BY 1
SELECT month(ts), dt + INTERVAL 1 DAY, count(*) FROM t GROUP BY month(ts), dt ORDER BY 1, 2
SELECT s.a, count(*) FROM t GROUP BY s.a ORDER BY s.a
SELECT count(*) FROM t GROUP BY ok ORDER BY ok
SELECT host FROM t GROUP BY host, host ORDER BY sum(id) DESC, host
SELECT 'k', count(*) FROM t GROUP BY 1
SELECT id IN (1, 2), count(*) FROM t GROUP BY id IN (1, 2) ORDER BY 1
SELECT host, sum(id) FROM t GROUP BY host HAVING count(*) > 1
SELECT host, sum(id) AS total FROM t GROUP BY host HAVING total >= 5 AND host IS NOT NULL ORDER BY total
SELECT id + 3 AS id, count(*) FROM t GROUP BY t.id HAVING id > 4 ORDER BY 1
SELECT sum(id) AS id FROM t GROUP BY host ORDER BY id, max(host)
SELECT count(*) FROM t HAVING count(*) > 100
SELECT max(id) - min(id), round(avg(id), 1), CASE WHEN count(*) > 1 THEN 'many' END FROM t
SELECT dt, count(DISTINCT ok), count(DISTINCT host), sum(id) FROM t GROUP BY dt ORDER BY dt DESC
SELECT DISTINCT host FROM t ORDER BY host
SELECT DISTINCT dt, ok FROM t ORDER BY ok DESC, dt DESC NULLS FIRST
SELECT DISTINCT ratio FROM t ORDER BY 1
SELECT DISTINCT count(*) FROM t GROUP BY dt ORDER BY 1
SELECT DISTINCT id % 2 AS parity FROM t ORDER BY -parity
SELECT ALL host FROM t ORDER BY id
SELECT id FROM t ORDER BY ratio, id DESC
SELECT id FROM t ORDER BY f DESC, price ASC NULLS LAST, id
SELECT id, -id AS big FROM t ORDER BY big
SELECT id AS a, a + 1 AS b FROM t ORDER BY b DESC LIMIT 2
SELECT host FROM t ORDER BY length(host) DESC, id LIMIT 3
SELECT id FROM t ORDER BY id LIMIT 0
SELECT id FROM t ORDER BY id LIMIT ALL
SELECT id FROM t ORDER BY id LIMIT 2 OFFSET 3
SELECT id FROM t ORDER BY id OFFSET 5
SELECT 1 FROM t LIMIT 4
SELECT id FROM t WHERE host LIKE '%a%' OR price BETWEEN 0 AND 1 ORDER BY id
SELECT CAST(ts AS DATE), date_format(ts, 'yyyy/MM/dd HH'), CAST(price AS INT), CAST(s AS STRING) FROM t ORDER BY id
SELECT concat(host, '-', id), substr(host, 2), coalesce(big % 10, 0) / 2 FROM t ORDER BY id
SET spark.sql.session.timeZone=Asia/Seoul
SELECT ts, wall, CAST(ts AS DATE) FROM t WHERE ts < '2026-08-19 09:00:00' ORDER BY id
SET spark.sql.session.timeZone=UTC
SET day=2026-08-19
SELECT id, '${hivevar:day}' FROM t WHERE dt = '${day}' ORDER BY id
! SELECT nothing FROM t
! SELECT * FROM missing
! SELECT id, count(*) FROM t
! SELECT id FROM t GROUP BY host
! SELECT host FROM t GROUP BY 2
! SELECT count(*) FROM t GROUP BY 1
! SELECT id FROM t WHERE count(*) > 1
! SELECT sum(count(*)) FROM t
! SELECT sum(dt) FROM t
! SELECT DISTINCT host FROM t ORDER BY id
! SELECT id FROM t ORDER BY attrs
! SELECT id FROM t LIMIT -1
! VALUES (1, 2), (3)
