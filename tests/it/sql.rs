//! The SQL that is supported, and the refusal of the rest.

use smartviews::{ErrorKind, PlanKind};

use crate::support::{Fixture, assert_mentions};

async fn sales() -> Fixture {
    let warehouse = Fixture::embedded().await;
    warehouse.create("Sales", &["Port:text", "Value:int"]).await;
    warehouse.csv("sales", "port,value\nb,1\na,5\n,2").await;
    warehouse.csv("sales", "port,value\nb,3\na,").await;
    warehouse
}

#[tokio::test]
async fn columns_order_and_paging_are_as_asked() {
    let warehouse = sales().await;
    let cases = [
        (
            "select SUM(value), PORT from SALES group by port order by 2",
            "sum_Value Port; 5 a; 4 b; 2 -",
        ),
        (
            "SELECT port AS \"Where\", count(*) N FROM sales GROUP BY 1 ORDER BY n, port DESC;",
            "Where N; - 1; b 2; a 2",
        ),
        ("SELECT s.port FROM sales s GROUP BY ALL ORDER BY 1 NULLS FIRST LIMIT 2", "Port; -; a"),
        ("SELECT port FROM sales GROUP BY port ORDER BY max(value) LIMIT 5 OFFSET 1", "Port; b; a"),
        ("SELECT DISTINCT port FROM sales ORDER BY port", "Port; a; b; -"),
        (
            "SELECT count(1), count(value), avg(value), avg(value) AS again FROM sales",
            "count count_Value avg_Value again; 5 4 2.75 2.75",
        ),
        ("SELECT * FROM sales LIMIT 2 OFFSET 2", "Port Value; - 2; b 3"),
        ("SELECT _id FROM sales ORDER BY value DESC NULLS LAST LIMIT 2 OFFSET 1", "_id; 3; 2"),
        ("SELECT port FROM sales OFFSET 99", "Port"),
        (
            "SELECT port, sum(value) FROM sales GROUP BY port, 1, sales.port ORDER BY 1",
            "Port sum_Value; a 5; b 4; - 2",
        ),
        (
            "SELECT port, port AS p, count(*) FROM sales GROUP BY 1, 2 ORDER BY 1",
            "Port p count; a a 2; b b 2; - - 1",
        ),
        (
            "SELECT DISTINCT port, port AS interval FROM sales ORDER BY 2 LIMIT 1",
            "Port interval; a a",
        ),
    ];
    for (sql, expected) in cases {
        let answer = warehouse.sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let header = answer.columns.iter().map(|column| Some(column.name.clone())).collect();
        let line = |row: Vec<Option<String>>| {
            row.into_iter().map(|cell| cell.unwrap_or("-".into())).collect::<Vec<_>>().join(" ")
        };
        let lines: Vec<_> = std::iter::once(header).chain(answer.text_rows()).map(line).collect();
        assert_eq!(lines.join("; "), expected, "{sql}");
    }
}

#[tokio::test]
async fn one_grouping_is_one_cached_view_however_it_is_written() {
    let warehouse = sales().await;
    warehouse.rows("SELECT port, value, count(*) FROM sales GROUP BY port, value").await;
    let again =
        warehouse.sql("select COUNT(1) n, value from sales group by 2, Port").await.unwrap();
    assert_eq!(again.plan[0].kind, PlanKind::ExactHit);
}

#[tokio::test]
async fn no_clause_is_ignored() {
    let warehouse = sales().await;
    let cases = [
        ("SELECT count(*) FROM sales WHERE value > 1", "WHERE"),
        ("SELECT port FROM sales GROUP BY port HAVING count(*) > 1", "HAVING"),
        ("SELECT count(DISTINCT port) FROM sales", "not supported"),
        ("SELECT count(*) FILTER (WHERE value > 1) FROM sales", "not supported"),
        ("SELECT count(NULL) FROM sales", "not supported"),
        ("SELECT sum(value + 1) FROM sales", "not supported"),
        ("SELECT sum(value) OVER () FROM sales", "sum"),
        ("SELECT port FROM sales GROUP BY ROLLUP(port)", "not supported"),
        ("SELECT port FROM sales GROUP BY port WITH ROLLUP", "not supported"),
        ("SELECT DISTINCT ON (port) value FROM sales", "not supported"),
        ("SELECT TOP 1 port FROM sales", "TOP"),
        ("SELECT count(*) FROM sales TABLESAMPLE (10 PERCENT)", "not supported"),
        ("SELECT count(*) FROM sales a, sales b", "not supported"),
        ("SELECT count(*) FROM (SELECT port FROM sales)", "not supported"),
        ("SELECT port FROM sales UNION SELECT port FROM sales", "not supported"),
        ("SELECT port FROM sales; SELECT 1", "one statement"),
        ("COPY sales TO 'file'", "not supported"),
        ("SELECT port, value FROM sales GROUP BY port", "value"),
        ("SELECT sum(port) FROM sales", "needs numbers"),
        ("SELECT prot FROM sales", "prot"),
        ("SELECT port FROM sales LIMIT -1", "LIMIT"),
        ("SELEKT", "Column: 1"),
    ];
    for (sql, cause) in cases {
        let error = warehouse.sql(sql).await.expect_err(sql);
        assert_eq!(error.kind, ErrorKind::Invalid, "{sql}");
        assert_mentions(error, &[cause]);
    }
    assert_mentions(warehouse.sql("SELECT * FROM sale").await.unwrap_err(), &["\"sale\"", "Sales"]);
}

#[tokio::test]
async fn deep_or_long_statements_are_refused() {
    let warehouse = sales().await;
    let nested = format!("{}value{}", "(".repeat(1000), ")".repeat(1000));
    for (expression, limit) in [
        (nested, "4 deep"),
        ("cast(".repeat(28), "4 deep"),
        (format!("value::int{}", "[]".repeat(9000)), "between two commas"),
        ("interval ".repeat(190), "has the form"),
        ("case - not - ".repeat(45) + "(", "has the form"),
        ("1+".repeat(90) + "1", "32 deep"),
        ("1,".repeat(19_000), "20000 tokens"),
    ] {
        assert_mentions(
            warehouse.sql(&format!("SELECT {expression} FROM sales")).await.unwrap_err(),
            &[limit],
        );
    }
}
