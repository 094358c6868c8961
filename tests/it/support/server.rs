//! The real binary, as a server and as its client.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

const LOG: &str = "stderr.log";

/// The command, with none of the developer's own settings.
pub fn smartviews(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_smartviews"));
    command.env_clear().current_dir(folder);
    command
}

/// Quick to make, since it loads no certificates.
pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

pub struct Server {
    pub url: String,
    pub folder: TempDir,
    environment: Vec<(String, String)>,
    options: &'static [&'static str],
    process: Child,
}

pub struct Reply {
    pub status: u16,
    pub media_type: String,
    pub body: Vec<u8>,
}

impl Server {
    pub fn start(settings: &Value, environment: &[(&str, &str)]) -> Self {
        Self::with_options(settings, environment, &[])
    }

    pub fn with_options(
        settings: &Value,
        environment: &[(&str, &str)],
        options: &'static [&'static str],
    ) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("config.json"), settings.to_string()).unwrap();
        let environment: Vec<_> =
            environment.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let (process, url) = launch(folder.path(), &environment, options);
        Self { url, folder, environment, options, process }
    }

    /// Gives it no chance to finish anything, then starts it on the same data.
    pub fn kill_and_restart(&mut self) {
        self.kill();
        (self.process, self.url) = launch(self.folder.path(), &self.environment, self.options);
    }

    /// Asks it to stop, and waits until it has.
    pub fn terminate(&mut self) -> ExitStatus {
        let kill = format!("kill {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.process.wait().unwrap()
    }

    /// What it has written to stderr.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join(LOG)).unwrap()
    }

    /// Puts a file under its working directory.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url))
    }

    pub fn csv_request(&self, table: &str, text: &str) -> RequestBuilder {
        let request = self.request(Method::POST, &format!("/api/tables/{table}/facts"));
        request.header("content-type", "text/csv").body(text.to_owned())
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(body)).await
    }

    pub async fn sql(&self, sql: &str) -> Value {
        self.post("/api/sql", &json!({ "sql": sql })).await.expect(200)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn launch(folder: &Path, environment: &[(String, String)], options: &[&str]) -> (Child, String) {
    let mut command = smartviews(folder);
    command
        .args(["serve", "--listen", "127.0.0.1:0"])
        .args(options)
        .envs(environment.iter().cloned());
    let log = File::create(folder.join(LOG)).unwrap();
    let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let url = line.trim().strip_prefix("smartviews is ready at ").expect("the server starts");
    (process, url.into())
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let media_type = response.headers()["content-type"].to_str().unwrap().into();
        Self {
            status: response.status().as_u16(),
            media_type,
            body: response.bytes().await.unwrap().into(),
        }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// The JSON of a reply with this status. From 400 up it must be a problem document.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        assert_eq!(
            self.media_type,
            if status < 400 { "application/json" } else { "application/problem+json" }
        );
        serde_json::from_slice(&self.body).unwrap()
    }
}
