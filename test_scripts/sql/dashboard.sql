-- An outermost ORDER BY must be total, because rows are then compared in order.

-- name: Headline figures
SELECT count(*) AS flights, sum(distance) AS miles, avg(dep_delay) AS avg_delay,
       100.0 * count(*) FILTER (WHERE dep_time IS NULL) / count(*) AS cancelled_pct
FROM flights;

-- name: Flights a month
SELECT date_trunc('month', time_hour) AS period, origin, count(*) AS flights
FROM flights GROUP BY 1, 2 ORDER BY 1, 2;

-- name: Daily delays in December
SELECT CAST(time_hour AT TIME ZONE 'America/New_York' AS date) AS local_day, count(*) AS flights,
       avg(dep_delay) AS avg_delay, max(dep_delay) AS worst_delay
FROM flights WHERE time_hour >= TIMESTAMP '2013-12-01 05:00:00' GROUP BY 1 ORDER BY 1;

-- name: Weekly cancellations
SELECT date_trunc('week', time_hour) AS week_start,
       sum(CASE WHEN dep_time IS NULL THEN 1 ELSE 0 END) AS cancelled, count(*) AS scheduled
FROM flights GROUP BY 1 ORDER BY 1;

-- name: Punctuality by airline
SELECT a.name, count(*) AS flights,
       100.0 * sum(CASE WHEN f.arr_delay <= 15 THEN 1 ELSE 0 END) / count(*) AS on_time_pct
FROM flights f JOIN airlines a ON a.carrier = f.carrier
WHERE f.arr_delay IS NOT NULL
GROUP BY a.name ORDER BY on_time_pct DESC, a.name;

-- name: Top destinations
SELECT a.name, count(*) AS flights, count(DISTINCT f.carrier) AS airlines
FROM flights f JOIN airports a ON a.faa = f.dest
GROUP BY a.name ORDER BY flights DESC, a.name LIMIT 10;

-- name: Worst busy routes
SELECT origin || '-' || dest AS route, count(*) AS flights, avg(arr_delay) AS avg_delay
FROM flights GROUP BY origin, dest HAVING count(*) >= 1000
ORDER BY avg_delay DESC, route LIMIT 15;

-- name: Delay by weekday and hour
SELECT extract(dow FROM time_hour AT TIME ZONE 'America/New_York') AS weekday, hour,
       avg(dep_delay) AS avg_delay
FROM flights WHERE origin = 'JFK' GROUP BY 1, 2 ORDER BY 1, 2;

-- name: Delay bands
SELECT CASE WHEN dep_delay IS NULL THEN 'cancelled' WHEN dep_delay <= 0 THEN 'on time'
            WHEN dep_delay <= 15 THEN 'up to 15 min' WHEN dep_delay <= 60 THEN 'up to an hour'
            ELSE 'over an hour' END AS band,
       count(*) AS flights
FROM flights GROUP BY 1 ORDER BY flights DESC, band;

-- name: Market share
SELECT f.origin, a.name, count(*) AS flights,
       100.0 * count(*) / sum(count(*)) OVER (PARTITION BY f.origin) AS share_pct
FROM flights f JOIN airlines a ON a.carrier = f.carrier
GROUP BY f.origin, a.name ORDER BY f.origin, flights DESC, a.name;

-- name: Active fleet
SELECT carrier, count(DISTINCT tailnum) AS aircraft, count(DISTINCT dest) AS destinations
FROM flights WHERE month >= 10 GROUP BY carrier ORDER BY aircraft DESC, carrier;

-- name: Seat miles by manufacturer
SELECT p.manufacturer, count(*) AS flights, sum(p.seats * f.distance) AS seat_miles
FROM flights f JOIN planes p ON p.tailnum = f.tailnum
GROUP BY p.manufacturer ORDER BY seat_miles DESC, p.manufacturer LIMIT 8;

-- name: Delay by aircraft age
SELECT f.year - p.year AS age, count(*) AS flights, avg(f.dep_delay) AS avg_delay
FROM flights f JOIN planes p ON p.tailnum = f.tailnum
WHERE p.year IS NOT NULL GROUP BY 1 HAVING count(*) > 100 ORDER BY 1;

-- name: Traffic by time zone
SELECT coalesce(a.tzone, 'unknown') AS time_zone, count(*) AS flights, avg(f.air_time) AS avg_minutes
FROM flights f LEFT JOIN airports a ON a.faa = f.dest
GROUP BY 1 ORDER BY flights DESC, time_zone;

-- name: Month on month
WITH monthly AS (SELECT month, sum(distance) AS miles FROM flights GROUP BY month)
SELECT month, miles, miles - lag(miles) OVER (ORDER BY month) AS growth,
       sum(miles) OVER (ORDER BY month) AS year_to_date
FROM monthly ORDER BY month;

-- name: Seven-day average
SELECT make_date(year, month, day) AS flight_date, count(*) AS flights,
       avg(count(*)) OVER (ORDER BY make_date(year, month, day)
                           ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) AS weekly_avg
FROM flights WHERE origin = 'EWR' GROUP BY make_date(year, month, day) ORDER BY flight_date;

-- name: Long haul to the west coast
SELECT l.name AS airline, a.name AS airport, count(*) AS flights,
       avg(f.dep_delay - f.arr_delay) AS minutes_made_up, stddev(f.arr_delay) AS spread
FROM flights f JOIN airlines l ON l.carrier = f.carrier JOIN airports a ON a.faa = f.dest
WHERE a.tzone = 'America/Los_Angeles' AND f.distance > 2000
GROUP BY l.name, a.name ORDER BY flights DESC, airline, airport;

-- name: Hardest-worked aircraft
SELECT f.tailnum, p.model, count(*) AS flights, sum(f.air_time) / 60.0 AS hours_flown
FROM flights f JOIN planes p ON p.tailnum = f.tailnum
WHERE f.air_time IS NOT NULL
GROUP BY f.tailnum, p.model ORDER BY hours_flown DESC, f.tailnum LIMIT 20;

-- name: Severe delays with subtotals
SELECT origin, carrier, count(*) AS flights, sum(dep_delay) AS minutes_lost
FROM flights WHERE dep_delay > 120 AND carrier IN ('UA', 'B6', 'EV', 'DL', 'AA')
GROUP BY ROLLUP (origin, carrier) ORDER BY origin NULLS LAST, carrier NULLS LAST;

-- name: Each airline's top routes
SELECT carrier, origin, dest, flights FROM (
    SELECT carrier, origin, dest, count(*) AS flights,
           row_number() OVER (PARTITION BY carrier ORDER BY count(*) DESC, origin, dest) AS place
    FROM flights WHERE month BETWEEN 7 AND 12 GROUP BY carrier, origin, dest
) AS ranked
WHERE place <= 3 ORDER BY carrier, place;
