//! What the tests share: services, warehouses on them, and the real binary.

mod server;
mod service;

use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
pub use server::{Reply, Server, smartviews};
pub use service::Service;
use smartviews::{Answer, Config, Format, Input, Result, Template, Warehouse, Written};
use tempfile::TempDir;

/// The settings for `services`, with `more` on top. Unless that says otherwise, nothing is learned or
/// done in the background, so plans and block numbers can be predicted. `null` restores a default.
pub fn settings(services: &[&Service], mut more: Value) -> Value {
    let fixed = [
        ("deltaCostFactor", json!(450)),
        ("adaptiveViews", json!(false)),
        ("viewRegistry", json!(false)),
    ];
    for (key, value) in fixed {
        more.as_object_mut().unwrap().entry(key).or_insert(value);
    }
    for service in services {
        for (key, value) in service.settings().as_object().unwrap() {
            more[key] = value.clone();
        }
    }
    more
}

/// What brings back the defaults that `settings` replaces.
pub fn defaults() -> Value {
    json!({ "deltaCostFactor": null, "adaptiveViews": null, "viewRegistry": null })
}

/// Waits for background work to have an effect.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never happened");
}

/// Sends a JSON-RPC request, and returns the whole reply.
pub async fn forward(url: &str, request: &Value) -> Value {
    server::client().post(url).json(request).send().await.unwrap().json().await.unwrap()
}

pub async fn call(anvil: &Service, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    forward(&anvil.url(), &request).await["result"].take()
}

/// A template from columns written as `name:type`, with `!` after the type for the primary key.
pub fn template(name: &str, columns: &[&str]) -> Value {
    let property = |column: &&str| {
        let (key, ty) = column.rsplit_once(':').unwrap();
        json!({ "key": key, "type": ty.trim_end_matches('!'), "primaryKey": ty.ends_with('!') })
    };
    json!({ "name": name, "template": { "properties": columns.iter().map(property).collect::<Vec<_>>() } })
}

/// Runs the Python tests in a folder beside this one, against a server.
pub fn pytest(folder: &str, server: &Server, environment: &[(&str, &str)]) {
    let output = std::process::Command::new("python3")
        .args(["-B", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it").join(folder))
        // With none of the developer's own settings, which could name another server.
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("SMARTVIEWS_URL", &server.url)
        .envs(environment.iter().copied())
        .current_dir(server.folder.path())
        .output()
        .expect("Python is installed; ./run.sh test does that");
    let report = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&report));
}

pub fn parsed(template: &Value) -> Template {
    Template::from_json(template.to_string().as_bytes()).unwrap()
}

/// A row's values joined by `|`.
pub fn line(row: Vec<Option<String>>) -> String {
    row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join("|")
}

/// Each row's line, in sorted order.
pub fn lines(answer: &Answer) -> Vec<String> {
    let mut lines: Vec<_> = answer.text_rows().into_iter().map(line).collect();
    lines.sort();
    lines
}

fn config(services: &[&Service], more: Value) -> Config {
    Config::from_json(settings(services, more).to_string().as_bytes()).unwrap()
}

/// A warehouse in a folder of its own.
pub struct Fixture {
    warehouse: Warehouse,
    config: Config,
    folder: TempDir,
}

impl Fixture {
    pub async fn embedded() -> Self {
        Self::on(&[], json!({})).await
    }

    pub async fn on(services: &[&Service], more: Value) -> Self {
        Self::open(config(services, more), TempDir::new().unwrap()).await
    }

    /// Restarts it under other settings.
    pub async fn reconfigure(self, services: &[&Service], more: Value) -> Self {
        Self { config: config(services, more), ..self }.restart().await
    }

    async fn open(config: Config, folder: TempDir) -> Self {
        Self { warehouse: Warehouse::open(&config, folder.path()).await.unwrap(), config, folder }
    }

    pub async fn restart(self) -> Self {
        self.restart_after(|_| ()).await
    }

    /// `change` gets the data folder while it is closed.
    pub async fn restart_after(self, change: impl FnOnce(&Path)) -> Self {
        self.warehouse.close().await.unwrap();
        change(self.folder.path());
        Self::open(self.config, self.folder).await
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn create(&self, name: &str, columns: &[&str]) -> alloy::primitives::Address {
        self.deploy(&parsed(&template(name, columns))).await.unwrap().0.address
    }

    pub async fn load(&self, table: &str, format: Format, text: &str) -> Result<Written> {
        self.append(table, &Input::bytes(format, text.to_owned()), None).await
    }

    pub async fn csv(&self, table: &str, text: &str) -> Written {
        self.load(table, Format::Csv, text).await.unwrap()
    }

    pub async fn json(&self, table: &str, facts: &Value) -> Written {
        self.load(table, Format::Json, &facts.to_string()).await.unwrap()
    }

    pub async fn rows(&self, sql: &str) -> Vec<String> {
        lines(&self.sql(sql).await.unwrap())
    }
}

impl Deref for Fixture {
    type Target = Warehouse;

    fn deref(&self) -> &Warehouse {
        &self.warehouse
    }
}

/// The columns of [`numbered_csv`], with a primary key.
pub const KEYED: [&str; 2] = ["id:bigint!", "n:bigint"];
pub const TOTALS: &str = "SELECT count(*), sum(n) FROM t";

/// CSV of `id,n` for a range of ids, with values that do not pack into less than four bytes.
pub fn numbered_csv(ids: std::ops::Range<u64>) -> String {
    let rows: String = ids.map(|id| format!("{id},{}\n", scattered(id))).collect();
    format!("id,n\n{rows}")
}

/// What [`TOTALS`] gives for those rows.
pub fn numbered_totals(ids: std::ops::Range<u64>) -> [String; 1] {
    [format!("{}|{}", ids.end - ids.start, ids.map(scattered).sum::<u64>())]
}

fn scattered(id: u64) -> u64 {
    fastrand::Rng::with_seed(id).u32(..).into()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
