//! The data of `serve --demo`.

use serde_json::json;

use crate::support::Server;

#[tokio::test]
async fn the_demo_has_things_to_find_and_a_second_start_leaves_it_as_the_user_did() {
    let mut server = Server::with_options(&json!({}), &[], &["--demo"]);
    let table = server.get("/api/tables/demo_sales").await.expect(200);
    for view in table["views"].as_array().unwrap() {
        let path = format!("/api/tables/demo_sales/views/{}", view["name"].as_str().unwrap());
        let source = if view["name"] == "best sellers" { "facts" } else { "view" };
        assert_eq!(server.get(&path).await.expect(200)["plan"][0]["source"], source, "{path}");
    }
    let years =
        "SELECT date_part('year', ordered) FROM demo_sales GROUP BY 1 ORDER BY sum(revenue)";
    assert_eq!(server.sql(years).await["rows"], json!([[2024], [2025], [2026]]));
    for (region, months) in [("Europe", [11, 12, 1]), ("Oceania", [6, 7, 8])] {
        let peak = format!(
            "SELECT date_part('month', ordered) FROM demo_sales WHERE category = 'Snow' AND region = '{region}'
             GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
        );
        assert!(months.contains(&server.sql(&peak).await["rows"][0][0].as_i64().unwrap()));
    }

    server.sql("DELETE FROM demo_sales WHERE city = 'Nairobi'").await;
    server.sql("DROP MATERIALIZED VIEW \"monthly revenue\"").await;
    let before = server.get("/api/tables/demo_sales").await.expect(200);
    server.kill_and_restart();
    assert_eq!(server.get("/api/tables/demo_sales").await.expect(200)["head"], before["head"]);
}
