-- An outermost ORDER BY must be total, because rows are then compared in order.

-- name: totals
SELECT count(*) AS n, count(dep_delay) AS departed, sum(distance) AS miles, avg(arr_delay) AS mean,
       min(dep_delay) AS earliest, max(dep_delay) AS latest, max(tailnum) AS last_tail,
       min(time_hour) AS first_hour
FROM flights;

-- name: names in any case
SELECT Carrier, ORIGIN, COUNT(*) AS n, MAX(Dep_Delay) AS worst FROM Flights GROUP BY carrier, origin;

-- name: filters on dimensions
SELECT dest, count(*) AS n, avg(dep_delay) AS mean
FROM flights
WHERE origin IN ('JFK', 'LGA') AND month BETWEEN 6 AND 8 AND carrier <> 'DL'
GROUP BY dest;

-- name: filters on measures
SELECT carrier, count(*) AS n, sum(arr_delay) AS minutes, min(air_time) AS shortest
FROM flights
WHERE (dep_delay > 60 AND NOT distance < 500) OR arr_delay > dep_delay + 45
GROUP BY carrier;

-- name: no rows
SELECT count(*) AS n, sum(distance) AS miles, avg(dep_delay) AS mean, max(dest) AS last_dest,
       count(DISTINCT carrier) AS carriers
FROM flights WHERE origin = 'jfk';

-- name: no groups
SELECT carrier, count(*) AS n FROM flights WHERE month = 13 GROUP BY carrier;

-- name: plain rows
SELECT time_hour, carrier, flight, origin, dep_delay, dep_delay - arr_delay AS gained
FROM flights
WHERE dep_delay > 300
ORDER BY dep_delay DESC, time_hour, carrier, flight, origin
LIMIT 40 OFFSET 5;

-- name: distinct rows
SELECT DISTINCT carrier, origin, dep_time IS NULL AS cancelled FROM flights WHERE distance > 1000;

-- name: having
SELECT origin, dest, avg(arr_delay) AS mean
FROM flights
GROUP BY origin, dest
HAVING count(*) >= 500 AND (avg(arr_delay) > 10 OR max(dep_delay) > 800)
ORDER BY mean DESC, origin, dest;

-- name: expressions as groups
SELECT CASE WHEN dep_delay <= 0 THEN 'on time' WHEN dep_delay < 60 THEN 'late'
            WHEN dep_delay >= 60 THEN 'very late' END AS status,
       month % 3 AS phase, count(*) AS n
FROM flights GROUP BY 1, 2;

-- name: expressions as measures
SELECT carrier, sum(abs(arr_delay - dep_delay)) AS drift, max(greatest(dep_delay, arr_delay)) AS worst,
       avg(60.0 * distance / air_time) AS mph, 1.0 * sum(distance) / count(*) AS miles,
       max(distance) - min(distance) AS spread
FROM flights GROUP BY carrier;

-- name: decimals
SELECT origin, sum(distance * 1.609) AS km, sum(CAST(air_time AS decimal(10,2)) * 0.35 - 0.01) AS cost,
       min(dep_delay * 0.5) AS half, round(sum(distance * 0.0137), 2) AS tax
FROM flights GROUP BY origin;

-- name: doubles
SELECT dst, avg(lat) AS mean_lat, sum(abs(lon)) AS lons, max(sqrt(lat * lat + lon * lon)) AS far
FROM airports GROUP BY dst;

-- name: text functions
SELECT lower(origin) || '-' || substring(dest FROM 1 FOR 1) AS route, length(tailnum) AS letters,
       count(*) AS n, min(replace(tailnum, 'N', '#')) AS first_tail
FROM flights
WHERE tailnum LIKE 'N_2%' AND dest NOT LIKE '%A' AND carrier ILIKE '%a%'
GROUP BY 1, 2;

-- name: NULL groups
SELECT tailnum, count(*) AS n, sum(arr_delay) AS minutes, avg(air_time) AS mean
FROM flights GROUP BY tailnum ORDER BY tailnum NULLS FIRST;

-- name: NULL logic
SELECT dep_delay > 0 AND arr_delay > 0 AS both_late, dep_delay > 0 OR arr_delay > 0 AS either_late,
       dep_delay IS DISTINCT FROM arr_delay AS differ, count(*) AS n,
       count(nullif(dep_delay, 0)) AS off_schedule, sum(coalesce(arr_delay, dep_delay, -1)) AS minutes
FROM flights GROUP BY 1, 2, 3;

-- name: NULL in a list
SELECT origin, month IN (1, 2, NULL) AS winter, count(*) AS n
FROM flights WHERE (dep_delay > 0) IS NOT TRUE GROUP BY 1, 2;

-- name: NULL order
SELECT dep_delay, count(*) AS n FROM flights GROUP BY dep_delay
ORDER BY dep_delay DESC NULLS FIRST LIMIT 15;

-- name: FILTER
SELECT carrier, count(*) FILTER (WHERE dep_time IS NULL) AS cancelled,
       avg(dep_delay) FILTER (WHERE origin = 'JFK') AS at_jfk,
       sum(distance) FILTER (WHERE month = 12 AND arr_delay > 15) AS late_miles,
       count(DISTINCT dest) FILTER (WHERE hour < 7) AS early_dests
FROM flights GROUP BY carrier;

-- name: distinct counts
SELECT origin, count(DISTINCT tailnum) AS planes, count(DISTINCT dest) AS dests,
       sum(DISTINCT distance) AS miles, count(*) AS n
FROM flights GROUP BY origin;

-- name: variance
SELECT dest, var_samp(arr_delay) AS sample, var_pop(arr_delay) AS population,
       stddev(dep_delay) AS deviation, stddev_pop(air_time) AS air_deviation
FROM flights GROUP BY dest;

-- name: other aggregates
SELECT origin, median(CAST(arr_delay AS double)) AS middle, corr(dep_delay, arr_delay) AS correlation,
       bool_and(distance > 90) AS all_far, bool_or(dep_delay > 1000) AS any_stranded
FROM flights GROUP BY origin;

-- name: time grains
SELECT date_trunc('quarter', time_hour) AS quarter_start, date_trunc('week', time_hour) AS week_start,
       count(*) AS n, max(date_trunc('day', time_hour)) AS last_day
FROM flights GROUP BY 1, 2;

-- name: time range within a grain
SELECT date_trunc('month', time_hour) AS month_start, count(*) AS n, avg(dep_delay) AS mean
FROM flights
WHERE time_hour >= TIMESTAMP '2013-03-10 07:00:00'
  AND time_hour < TIMESTAMP '2013-03-10 07:00:00' + INTERVAL '100 days'
GROUP BY 1 ORDER BY 1;

-- name: local days
SELECT CAST(time_hour AT TIME ZONE 'America/New_York' AS date) AS local_day,
       CAST(time_hour AS date) AS utc_day, count(*) AS n
FROM flights GROUP BY 1, 2;

-- name: local hours
SELECT extract(dow FROM time_hour AT TIME ZONE 'America/New_York') AS weekday,
       extract(hour FROM time_hour AT TIME ZONE 'America/New_York') AS local_hour,
       extract(year FROM time_hour) AS utc_year, count(*) AS n
FROM flights GROUP BY 1, 2, 3;

-- name: grains of dates
SELECT date_trunc('month', make_date(year, month, day)) AS month_start,
       min(make_date(year, month, day)) AS first_day, count(*) AS n
FROM flights WHERE make_date(year, month, day) > DATE '2013-02-14' GROUP BY 1;

-- name: ROLLUP
SELECT origin, carrier, count(*) AS n, avg(dep_delay) AS mean, count(DISTINCT dest) AS dests
FROM flights GROUP BY ROLLUP (origin, carrier);

-- name: CUBE over NULLs
SELECT engines, speed, grouping(engines) AS all_engines, grouping(speed) AS all_speeds,
       count(*) AS n, sum(seats) AS total_seats
FROM planes GROUP BY CUBE (engines, speed);

-- name: GROUPING SETS
SELECT month, origin, carrier, sum(distance) AS miles, max(arr_delay) AS worst
FROM flights WHERE day <= 15 GROUP BY GROUPING SETS ((month, origin), (carrier), ());

-- name: inner joins
SELECT l.name, a.tzone, p.engine, count(*) AS n, sum(p.seats) AS seats, avg(f.arr_delay) AS mean
FROM flights f
JOIN airlines l USING (carrier)
JOIN airports a ON a.faa = f.dest
JOIN planes p ON p.tailnum = f.tailnum
WHERE p.year >= 2000
GROUP BY l.name, a.tzone, p.engine;

-- name: left join
SELECT p.manufacturer, count(*) AS n, count(p.tailnum) AS matched, sum(f.distance) AS miles
FROM flights f LEFT JOIN planes p ON p.tailnum = f.tailnum AND p.seats > 100 AND f.month <= 6
GROUP BY p.manufacturer;

-- name: right join
SELECT a.tz, count(*) AS n, count(f.dest) AS arrivals, sum(coalesce(f.dep_delay, 1)) AS minutes
FROM flights f RIGHT JOIN airports a ON a.faa = f.dest
GROUP BY a.tz;

-- name: full join
SELECT f.origin, a.dst, count(*) AS n, count(DISTINCT coalesce(f.dest, a.faa)) AS places
FROM flights f FULL JOIN airports a ON a.faa = f.dest
GROUP BY f.origin, a.dst;

-- name: join that repeats rows
SELECT f.origin, count(*) AS pairs, sum(f.distance) AS miles, avg(f.dep_delay) AS mean
FROM flights f JOIN planes p ON p.engines = f.month AND p.seats > 300
WHERE f.day = 9
GROUP BY f.origin;

-- name: self join
SELECT a.origin AS first_origin, b.origin AS second_origin, count(*) AS n
FROM flights a
JOIN flights b ON b.tailnum = a.tailnum AND b.month = a.month AND b.day = a.day
              AND b.sched_dep_time > a.sched_dep_time
WHERE a.month = 7
GROUP BY a.origin, b.origin;

-- name: scalar subqueries
SELECT carrier, count(*) AS n, 100.0 * count(*) / (SELECT count(*) FROM flights) AS share
FROM flights WHERE dep_delay > (SELECT avg(dep_delay) FROM flights) GROUP BY carrier;

-- name: correlated subqueries
SELECT l.name, (SELECT count(*) FROM flights f WHERE f.carrier = l.carrier AND f.dest = 'LAX') AS to_lax
FROM airlines l
WHERE EXISTS (SELECT 1 FROM flights f WHERE f.carrier = l.carrier AND f.dep_delay > 120);

-- name: IN and NOT EXISTS
SELECT dest, count(*) AS n
FROM flights f
WHERE dest IN (SELECT faa FROM airports WHERE alt > 600)
  AND NOT EXISTS (SELECT 1 FROM planes p WHERE p.tailnum = f.tailnum)
GROUP BY dest;

-- name: NOT IN with NULL
SELECT 'among NULLs' AS side, count(*) AS n
FROM planes WHERE tailnum NOT IN (SELECT tailnum FROM flights WHERE origin = 'LGA')
UNION ALL
SELECT 'of NULLs' AS side, count(*) AS n
FROM flights WHERE tailnum NOT IN (SELECT tailnum FROM planes);

-- name: CTEs
WITH daily AS (SELECT origin, month, day, count(*) AS n FROM flights GROUP BY origin, month, day),
     usual AS (SELECT origin, avg(n) AS mean FROM daily GROUP BY origin)
SELECT d.origin, count(*) AS quiet_days, min(d.n) AS fewest
FROM daily d JOIN usual u ON u.origin = d.origin
WHERE d.n < 0.9 * u.mean
GROUP BY d.origin;

-- name: recursive CTE
WITH RECURSIVE hours AS (SELECT 0 AS h UNION ALL SELECT h + 1 AS h FROM hours WHERE h < 23)
SELECT h, count(f.hour) AS n FROM hours LEFT JOIN flights f ON f.hour = h GROUP BY h ORDER BY h;

-- name: UNION
SELECT origin AS faa, month FROM flights UNION SELECT dest, month FROM flights WHERE carrier = 'OO';

-- name: INTERSECT and EXCEPT
(SELECT tailnum FROM flights WHERE origin = 'JFK'
 INTERSECT
 SELECT tailnum FROM flights WHERE origin = 'EWR')
EXCEPT
SELECT tailnum FROM planes WHERE seats < 180;

-- name: EXCEPT ALL
SELECT dest FROM flights WHERE month = 3 AND day = 9
EXCEPT ALL
SELECT dest FROM flights WHERE month = 3 AND day = 2;

-- name: ranks
SELECT * FROM (
    SELECT origin, dest, count(*) AS n,
           rank() OVER (PARTITION BY origin ORDER BY count(*) DESC) AS place,
           ntile(4) OVER (ORDER BY count(*), origin, dest) AS quartile
    FROM flights GROUP BY origin, dest
) AS routes
WHERE place <= 20;

-- name: window frames
SELECT origin, month, sum(count(*)) OVER (PARTITION BY origin ORDER BY month) AS so_far,
       count(*) - lag(count(*)) OVER (PARTITION BY origin ORDER BY month) AS growth,
       avg(sum(distance)) OVER (PARTITION BY origin ORDER BY month
                                ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS smooth
FROM flights GROUP BY origin, month ORDER BY origin, month;

-- name: windows over rows
SELECT time_hour, dep_delay, row_number() OVER w AS nth, lead(dep_delay) OVER w AS next_delay,
       max(dep_delay) OVER w AS worst_yet
FROM flights WHERE carrier = 'HA'
WINDOW w AS (ORDER BY time_hour, flight);

-- name: parameters
-- params: ["JFK", 30, 1000]
SELECT carrier, count(*) AS n, avg(arr_delay) AS mean
FROM flights WHERE origin = $1 AND dep_delay > $2 GROUP BY carrier HAVING count(*) < $3;

-- name: other parameters for the same text
-- params: ["EWR", -5, 20000]
SELECT carrier, count(*) AS n, avg(arr_delay) AS mean
FROM flights WHERE origin = $1 AND dep_delay > $2 GROUP BY carrier HAVING count(*) < $3;

-- name: parameters of other types
-- params: ["2013-07-04", 39.5, "Chicago O'Hare", null]
SELECT a.name, count(*) AS n
FROM flights f JOIN airports a ON a.faa = f.dest
WHERE CAST(f.time_hour AS date) >= CAST($1 AS date) AND a.lat > $2 AND a.name <> $3
  AND f.tailnum IS DISTINCT FROM $4
GROUP BY a.name;
