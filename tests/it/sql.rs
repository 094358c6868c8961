//! Headings, parameters, errors and limits. What queries give is in `tests/sql`.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use serde_json::json;
use smartviews::{ErrorKind, Param, PlanKind, Request, Type};

use crate::support::{Fixture, assert_mentions, lines};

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
async fn types_follow_values_through_a_query() {
    let warehouse = Fixture::embedded().await;
    warehouse.create("t", &["u:uint256", "s:int256", "n:int", "d:decimal(10,0)"]).await;
    let sql = "SELECT u, min(s), sum(u), u + 1, sum(n), sum(n) / 2, sum(d), avg(d), 1.5 * max(n), INTERVAL '1 day'
               FROM (SELECT * FROM t ORDER BY n LIMIT 9) GROUP BY u";
    let types: Vec<_> =
        warehouse.sql(sql).await.unwrap().columns.iter().map(|each| each.ty.to_string()).collect();
    let expected =
        "uint256 int256 int320 int320 integer integer decimal(38,0) double decimal(13,1) text";
    assert_eq!(types.join(" "), expected);
}

#[tokio::test]
async fn parameters_stay_values() {
    let warehouse = sales().await;
    let run = async |sql: &str, params: &[Param]| {
        warehouse.execute(&Request { params: params.into(), ..Request::new(sql) }).await
    };
    let (text, number) =
        (|text: &str| Param::Text(text.into()), |text: &str| Param::Number(text.into()));
    let awkward = "a''); DROP TABLE sales; -- $1 ?";
    run(
        "INSERT INTO sales VALUES (?, ?), (upper(?), ?)",
        &[text(awkward), number("-7"), text("c"), Param::Null],
    )
    .await
    .unwrap();
    let sql = "SELECT port, sum(value) * $2 FROM sales WHERE port = $1 AND value < $2 GROUP BY 1 LIMIT $2";
    for (params, expected) in [
        ([text(awkward), number("2")], format!("{awkward}|-14")),
        ([text("b"), text("2")], "b|2".into()),
    ] {
        assert_eq!(lines(&run(sql, &params).await.unwrap()), [expected]);
    }
    assert_mentions(run(sql, &[text("a")]).await.unwrap_err(), &["takes 2 parameters"]);
    assert_mentions(run("SELECT $1", &[number("1 OR 1")]).await.unwrap_err(), &["not a number"]);

    let signature = warehouse
        .signature("SELECT count(*) AS n FROM sales WHERE port = $1 AND value + 1 > $2::int", None)
        .await
        .unwrap();
    assert_eq!(signature.params, [Some(Type::Text), Some(Type::Int)]);
    assert_eq!(signature.columns.unwrap(), [("n".into(), Type::BigInt)]);
}

#[tokio::test]
async fn an_error_names_its_cause_and_no_clause_is_ignored() {
    let warehouse = sales().await;
    let cases = [
        ("SELECT port FROM sales GROUP BY port WITH ROLLUP", "line 1, column 38"),
        ("SELECT TOP 1 port FROM sales", "TOP"),
        ("SELECT count(*) FROM sales TABLESAMPLE (10 PERCENT)", "TABLESAMPLE"),
        ("SELECT * FROM sales FOR UPDATE", "FOR UPDATE"),
        ("SELECT port FROM sales; SELECT 1", "one statement"),
        (
            "UPDATE sales s JOIN sales o ON true SET o.value = 1",
            "only the table that follows UPDATE",
        ),
        ("DELETE FROM sales RETURNING port", "RETURNING"),
        ("INSERT INTO sales VALUES ('a', 1) ON CONFLICT DO NOTHING", "ON CONFLICT"),
        ("SELECT port, value FROM sales GROUP BY port", "value"),
        ("SELECT sum(port) FROM sales", "needs numbers"),
        ("SELECT prot FROM sales", "\"prot\" (did you mean \"port\"?)"),
        ("SELECT summ(value) FROM sales", "Did you mean 'sum'?"),
        ("SELECT port FROM sales LIMIT -1", "LIMIT"),
        ("SELEKT", "line 1, column 1"),
        ("SELECT port\nFROM sales WHERE )", "line 2, column 18"),
        ("SELECT port FROM", "line 1, column 17"),
        ("SELECT 'open", "line 1, column 8"),
    ];
    for (sql, cause) in cases {
        let error = warehouse.sql(sql).await.expect_err(sql);
        assert_eq!(error.kind, ErrorKind::Invalid, "{sql}");
        assert_mentions(error, &[cause]);
    }
    let error = warehouse.sql("SELECT * FROM sale").await.unwrap_err();
    assert_mentions(error, &["\"sale\" (did you mean \"Sales\"?)"]);
}

#[tokio::test]
async fn deep_or_long_statements_are_refused() {
    let warehouse = sales().await;
    let nested = |depth| format!("{}value{}", "abs(".repeat(depth), ")".repeat(depth));
    let doubling: String = (0..40)
        .map(|at| format!(", t{} AS (SELECT * FROM t{at} UNION ALL SELECT * FROM t{at})", at + 1))
        .collect();
    for (expression, limit) in [
        (nested(1000), "100 deep"),
        ("cast(".repeat(28), "100 deep"),
        ("position(".repeat(40), "100 deep"),
        ("interval ".repeat(100_000), "100 deep"),
        ("case - not - ".repeat(45) + "(", "100 deep"),
        (format!("value::int{}", "[]".repeat(9000)), "array types"),
        (format!("value::{}", "array<".repeat(9000)), "array types"),
        ("1 UNION SELECT ".repeat(9000) + "1", "set operations"),
        ("1+".repeat(200_000) + "1", "500 operators"),
        ("coalesce(".repeat(30) + "value" + &", 1)".repeat(30), "COALESCE"),
        (
            format!("1 FROM sales GROUP BY CUBE (value{}) UNION SELECT 1", ", port".repeat(25)),
            "grouping sets",
        ),
        ("1,".repeat(600_000), "1000000 tokens"),
        (format!("(WITH t0 AS (SELECT 1){doubling} SELECT count(*) FROM t40)"), "1000 tables"),
    ] {
        assert_mentions(
            warehouse.sql(&format!("SELECT {expression} FROM sales")).await.unwrap_err(),
            &[limit],
        );
    }
    assert_eq!(
        warehouse.rows(&format!("SELECT max({}0) FROM sales", "value + ".repeat(150))).await,
        ["750"]
    );
    let alternatives =
        Vec::from_iter((3..400).map(|value| format!("value = {value}"))).join(" OR ");
    assert_eq!(
        warehouse
            .rows(&format!("SELECT sum({}) FROM sales WHERE {alternatives}", nested(40)))
            .await,
        ["8"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runaway_query_is_stopped_and_the_next_one_runs() {
    let warehouse = Fixture::on(&[], json!({ "queryMemoryMB": 4 })).await;
    warehouse.create("t", &["n:bigint"]).await;
    warehouse.rows("INSERT INTO t SELECT * FROM generate_series(1, 200000)").await;
    for sql in [
        "SELECT * FROM t a, t b",
        "SELECT n, count(*), sum(n) FROM t GROUP BY n",
        "SELECT max(x) FROM (SELECT DISTINCT a.n * 1000000 + b.n AS x FROM t a, t b)",
        "SELECT max(cardinality(a)) FROM (SELECT array_agg(n) OVER () AS a FROM t)",
        "SELECT levenshtein(repeat('a', 300000), repeat('b', 300000))",
        "SELECT generate_series(TIMESTAMP '2000-01-01', TIMESTAMP '2200-01-01', INTERVAL '1 second')",
        "SELECT length(s || s || s) FROM (SELECT repeat('x', n * 100000000) AS s FROM t WHERE n = 1)",
        "SELECT length(repeat('x', n * 1000)) FROM t",
        "SELECT cardinality(range(n * 100000)) FROM t",
    ] {
        assert_mentions(warehouse.sql(sql).await.expect_err(sql), &["queryMemoryMB"]);
    }
    let warehouse = warehouse.reconfigure(&[], json!({ "queryTimeoutSeconds": 0.5 })).await;
    for sql in [
        "SELECT max(a.n + b.n) FROM t a, t b",
        "SELECT count(*) FROM t a JOIN t b ON a.n + b.n = 0",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
    ] {
        assert_eq!(warehouse.sql(sql).await.expect_err(sql).kind, ErrorKind::Timeout);
    }
    // It returns only once nothing that was cancelled is still reading the table.
    assert_eq!(
        warehouse.reconfigure(&[], json!({})).await.rows("SELECT count(*) FROM t").await,
        ["200000"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sort_is_charged_for_its_own_rows_only() {
    let warehouse = Fixture::on(&[], json!({ "queryMemoryMB": 64 })).await;
    warehouse.create("t", &["n:bigint"]).await;
    warehouse.rows("INSERT INTO t SELECT * FROM generate_series(1, 400000)").await;
    for sql in [
        "SELECT n, sum(n) FROM t GROUP BY n ORDER BY 2 DESC",
        "SELECT n, _id, _writer FROM t ORDER BY n DESC",
    ] {
        let answer = warehouse.sql(sql).await.expect(sql);
        let sorted = answer.columns[0].values.as_primitive::<Int64Type>().values();
        assert!(sorted.iter().copied().eq((1..=400_000).rev()));
    }
}
