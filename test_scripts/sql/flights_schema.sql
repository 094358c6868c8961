CREATE TABLE flights (
    year int NOT NULL, month int NOT NULL, day int NOT NULL,
    dep_time int, sched_dep_time int, dep_delay int,
    arr_time int, sched_arr_time int, arr_delay int,
    carrier text NOT NULL, flight int, tailnum text, origin text NOT NULL, dest text NOT NULL,
    air_time int, distance int, hour int, minute int, time_hour timestamp
);

CREATE TABLE airlines (carrier text PRIMARY KEY, name text NOT NULL);

CREATE TABLE airports (
    faa text PRIMARY KEY, name text NOT NULL,
    lat double, lon double, alt int, tz int, dst text, tzone text
);

CREATE TABLE planes (
    tailnum text PRIMARY KEY, year int, type text, manufacturer text, model text,
    engines int, seats int, speed int, engine text
);
