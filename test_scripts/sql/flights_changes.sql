-- name: an UPDATE of flights
UPDATE flights
SET dep_delay = dep_delay + 7, arr_delay = NULL, carrier = 'UA'
WHERE origin = 'JFK' AND day = 9 AND dest IN ('LAX', 'BOS', 'HNL');

-- name: a DELETE from flights
-- It takes away extremes and a whole carrier, which a cached view cannot simply subtract.
DELETE FROM flights
WHERE dep_delay > 600 OR dep_delay < -30 OR carrier = 'OO' OR (month = 2 AND tailnum IS NULL);

-- name: an UPDATE of planes
UPDATE planes SET manufacturer = 'AIRBUS', seats = seats + 1 WHERE manufacturer = 'AIRBUS INDUSTRIE';

-- name: a DELETE from airports
DELETE FROM airports WHERE faa IN ('ORD', 'HNL');
