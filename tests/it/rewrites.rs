//! Which cached views serve which queries, and what `EXPLAIN` says of those that do not.

use smartviews::{Origin, PlanKind};

use crate::support::{Fixture, assert_mentions, lines};

const NEW_YORK: &str = "at AT TIME ZONE 'America/New_York'";

async fn trips() -> Fixture {
    let warehouse = Fixture::embedded().await;
    for sql in [
        "CREATE TABLE trips (id int PRIMARY KEY, city text, country text, line int, at timestamp, day date, fare int, km double)
         WITH (hierarchy = 'city, country')",
        "CREATE TABLE lines (line int PRIMARY KEY, name text, seats int)",
        "INSERT INTO lines VALUES (0, 'red', 10), (1, 'blue', 20)",
        "INSERT INTO trips SELECT value, 'c' || value % 6, 'k' || value % 2, value % 3, to_timestamp(1704067200 + value * 50000),
         CAST(to_timestamp(1704067200 + value * 50000) AS date), value % 17, value * 0.37 FROM generate_series(1, 300)",
    ] {
        warehouse.rows(sql).await;
    }
    warehouse
}

/// `keys; measures; rest of the statement`, with `@` for the time in New York.
fn statement(short: &str) -> String {
    let [keys, measures, rest] =
        [0, 1, 2].map(|at| short.split(';').nth(at).unwrap_or_default().trim());
    let outputs =
        Vec::from_iter([keys, measures].into_iter().filter(|part| !part.is_empty())).join(", ");
    let grouping = if keys.is_empty() { String::new() } else { format!("GROUP BY {keys}") };
    format!("SELECT {outputs} FROM trips {rest} {grouping}").replace('@', NEW_YORK)
}

#[tokio::test]
async fn a_view_serves_what_follows_from_it_and_nothing_else() {
    let cases: [(&str, &[&str], &[&str]); 15] = [
        (
            "city, line; sum(fare), max(fare)",
            &[
                "line; avg(fare); WHERE city IN ('c1', 'c2') AND line > 0",
                "upper(city), line % 2; max(fare), count(*)",
                "; sum(fare) FILTER (WHERE line = 1), count(*) FILTER (WHERE city LIKE '%2')",
                "city; count(DISTINCT line), sum(line), min(line), var_pop(line)",
                "name; sum(fare), sum(seats); JOIN lines USING (line) WHERE seats > 5",
                "; count(*); WHERE line IN (SELECT line FROM lines)",
                "country; sum(fare)",
                "; sum(CASE WHEN line = 1 THEN fare ELSE 0 END), avg(CASE WHEN line = 1 THEN fare ELSE 0 END)",
                "name; count(*), sum(fare); RIGHT JOIN lines USING (line)",
            ],
            &[
                "city; min(fare)",
                "city; sum(fare); WHERE fare > 3",
                "day; count(*)",
                "; sum(fare) FILTER (WHERE km > 9)",
            ],
        ),
        (
            "fare; count(*); WHERE fare > 3",
            &["; count(*); WHERE fare >= 9", "; count(*); WHERE fare IN (4, 5)"],
            &["; count(*); WHERE fare >= 3", "; count(*); WHERE fare < 9"],
        ),
        (
            "city; count(*); WHERE city IN ('c1', 'c2')",
            &["; count(*); WHERE city = 'c2'"],
            &["; count(*); WHERE city IN ('c2', 'c3')"],
        ),
        ("country; count(*)", &[], &["city; count(*)"]),
        ("id; count(*)", &["city, day; sum(fare)"], &[]),
        (
            "line; count(*); WHERE fare > 3",
            &["; count(*); WHERE line = 1 AND fare > 3"],
            &["line; count(*)", "line; count(*); WHERE fare > 4"],
        ),
        (
            "city, line; stddev(fare), var_pop(km)",
            &["line; var_samp(fare), avg(fare), stddev(km)"],
            &[],
        ),
        (
            "city, line; count(DISTINCT fare)",
            &["line; count(DISTINCT fare), sum(DISTINCT fare)"],
            &["; median(fare)"],
        ),
        (
            "date_trunc('hour', at); count(*)",
            &[
                "CAST(at AS date); count(*)",
                "date_trunc('week', at); count(*)",
                "extract(hour FROM at); count(*); WHERE at >= '2024-02-01 10:00:00'",
                "date_bin(INTERVAL '6 hours', at); count(*)",
                "date_trunc('day', @), extract(hour FROM @); count(*)",
            ],
            &[
                "; count(*); WHERE at >= '2024-02-01 10:30:00'",
                "; count(*); WHERE at > '2024-02-01 10:00:00'",
                "date_trunc('minute', at); count(*)",
                "CAST(at AT TIME ZONE 'Asia/Kolkata' AS date); count(*)",
            ],
        ),
        (
            "CAST(at AS date); count(*)",
            &[
                "date_trunc('month', at); count(*); WHERE at < DATE '2024-03-05'",
                "extract(dow FROM at); count(*); WHERE extract(year FROM at) = 2024",
            ],
            &["date_trunc('day', @); count(*)", "extract(hour FROM at); count(*)"],
        ),
        (
            "date_trunc('week', at); count(*)",
            &["extract(week FROM at); count(*)"],
            &["date_trunc('month', at); count(*)", "date_trunc('year', at); count(*)"],
        ),
        (
            "date_trunc('day', @); count(*)",
            &[
                "date_trunc('month', @); count(*); WHERE @ >= '2024-03-11'",
                "CAST(@ AS date); count(*)",
                "date_trunc('week', @); count(*)",
            ],
            &["date_trunc('month', at); count(*)", "; count(*); WHERE at >= '2024-03-11'"],
        ),
        (
            "date_trunc('month', day); count(*)",
            &[
                "date_trunc('year', day); count(*); WHERE day BETWEEN '2024-02-01' AND '2024-03-31'",
                "extract(quarter FROM day); count(*)",
            ],
            &["date_trunc('week', day); count(*)", "; count(*); WHERE day <= '2024-03-30'"],
        ),
        (
            "extract(year FROM at), line; count(*)",
            &["line; count(*); WHERE extract(year FROM at) = 2024"],
            &[],
        ),
        (
            "line; count(*); WHERE at < now()",
            &[],
            &["line; count(*); WHERE at < now()", "line; count(*); WHERE random() < 2"],
        ),
    ];
    let warehouse = trips().await;
    let rounded = |answer| {
        Vec::from_iter(lines(&answer).iter().map(|line| {
            line.split('|').map(|cell| cell.chars().take(9).collect::<String>()).collect::<Vec<_>>()
        }))
    };
    for (cached, served, unserved) in cases {
        for (wanted, source) in served
            .iter()
            .map(|each| (each, Origin::View))
            .chain(unserved.iter().map(|each| (each, Origin::Facts)))
        {
            warehouse.clear_cache().await.unwrap();
            let from_facts = warehouse.sql(&statement(wanted)).await.unwrap();
            warehouse.clear_cache().await.unwrap();
            warehouse.rows(&statement(cached)).await;
            let answer = warehouse.sql(&statement(wanted)).await.unwrap();
            assert_eq!(
                (&*answer.plan[0].table, answer.plan[0].source),
                ("trips", source),
                "{wanted} from {cached}"
            );
            assert_eq!(rounded(answer), rounded(from_facts), "{wanted} from {cached}");
        }
    }
}

#[tokio::test]
async fn explain_gives_each_view_a_cost_or_a_reason_and_computes_nothing() {
    let warehouse = trips().await;
    for view in [
        "line; count(*)",
        "fare; count(*); WHERE km > 1",
        "line, km > 50; sum(fare)",
        "country; sum(fare)",
    ] {
        warehouse.rows(&statement(view)).await;
    }
    warehouse.rows("INSERT INTO trips (id) VALUES (0)").await;
    let explained =
        warehouse.sql(&format!("EXPLAIN {}", statement("line; sum(fare)"))).await.unwrap();
    let sources =
        explained.text_rows().into_iter().map(|row| crate::support::line(row[2..].to_vec()));
    assert_eq!(
        Vec::from_iter(sources),
        [
            "view of count, count_fare, sum_fare by (line, km > 50.0)|6|1|456|chosen",
            "facts|NULL|301|135450|can serve",
            "view of count by (fare) where km > 1.0|17|1|NULL|cannot serve: it has a filter that the query lacks",
            "view of count by (line)|3|1|NULL|cannot serve: it does not hold count_fare",
            "view of count, count_fare, sum_fare by (country)|2|1|NULL|cannot serve: line does not follow from its dimensions",
        ]
    );
    assert_eq!(warehouse.cached_views().await.unwrap().len(), 4);

    let analyzed =
        warehouse.sql(&format!("EXPLAIN ANALYZE {}", statement("line; sum(fare)"))).await.unwrap();
    assert_eq!((analyzed.plan[0].kind, analyzed.plan[0].cost), (PlanKind::RollUpPlusDeltas, 456.0));
    let verbose = warehouse.rows("EXPLAIN VERBOSE SELECT median(fare) FROM trips").await.concat();
    assert_mentions(verbose, &["median cannot be computed from partial results", "AggregateExec"]);
}
