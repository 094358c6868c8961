//! The dashboard, in headless Chromium and over plain HTTP.

use reqwest::Method;
use serde_json::json;

use crate::support::{Reply, Server, assert_mentions, pytest, settings, template};

const PAGES: [&str; 9] = [
    "/",
    "/new",
    "/new/cars.json",
    "/tables/t",
    "/explore?table=t",
    "/why",
    "/cache",
    "/dashboard",
    "/form/other",
];

#[test]
fn works_in_a_browser() {
    let server = Server::start(&settings(&[], json!({})), &[]);
    server.write("templates/stock.json", template("stock", &["item:text!", "n:int"]).to_string());
    pytest("dashboard", &server, &[]);
}

#[tokio::test]
async fn another_site_may_link_to_a_page_but_not_embed_it_or_link_to_the_api() {
    let server = Server::start(&settings(&[], json!({})), &[]);
    server.post("/api/tables", &template("t", &["n:int"])).await.expect(201);
    server.write("templates/other.json", template("other", &["n:int"]).to_string());
    let from_elsewhere = async |path, destination| {
        let request = server.request(Method::GET, path).header("sec-fetch-site", "cross-site");
        request.header("sec-fetch-dest", destination).send().await.unwrap()
    };
    for path in PAGES {
        let page = from_elsewhere(path, "document").await;
        assert_eq!(page.status(), 200, "{path}");
        let policy = page.headers()["content-security-policy"].to_str().unwrap();
        assert_mentions(policy, &["default-src 'none'", "script-src 'self';"]);
        assert_eq!(from_elsewhere(path, "iframe").await.status(), 403, "{path}");
    }
    let missing = server.get("/tables/none").await;
    assert_eq!((missing.status, &*missing.media_type), (404, "text/html; charset=utf-8"));
    for path in ["/api/tables", "/new_contract/other", "/allfacts"] {
        assert_eq!(from_elsewhere(path, "document").await.status(), 403, "{path}");
    }
    assert_eq!(server.get("/api/health").await.expect(200)["chain"]["block"], 1);
}

#[tokio::test]
async fn an_asset_is_sent_again_only_if_it_differs() {
    let server = Server::start(&json!({}), &[]);
    let request = |name| server.request(Method::GET, &format!("/assets/{name}"));
    let tag = request("style.css").send().await.unwrap().headers()["etag"].clone();
    let again = Reply::to(request("style.css").header("if-none-match", &tag)).await;
    assert_eq!((again.status, again.text()), (304, ""));
    let other = Reply::to(request("shell.js").header("if-none-match", &tag)).await;
    assert_eq!((other.status, &*other.media_type), (200, "text/javascript"));
    Reply::to(request("..%2Flayout.html")).await.expect(404);
}
