//! A real anvil, Redis or MariaDB of a test's own, which ends with it.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const SQL_PASSWORD: &str = "only-for-tests";

pub struct Service {
    kind: &'static str,
    pub port: u16,
    arguments: Vec<String>,
    folder: TempDir,
    process: Child,
}

impl Service {
    /// `kind` is `anvil`, `redis` or `mariadb`.
    pub fn start(kind: &'static str, arguments: &[&str]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let arguments: Vec<_> = arguments.iter().map(|&each| each.to_owned()).collect();
        let process = launch(kind, &folder, port, &arguments);
        Self { kind, port, arguments, folder, process }
    }

    pub fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    /// Only MariaDB keeps its data.
    pub fn restart(&mut self) {
        self.kill();
        self.process = launch(self.kind, &self.folder, self.port, &self.arguments);
    }

    pub fn url(&self) -> String {
        match self.kind {
            "anvil" => format!("http://127.0.0.1:{}", self.port),
            "redis" => format!("redis://127.0.0.1:{}", self.port),
            _ => format!("mysql://smartviews:{SQL_PASSWORD}@127.0.0.1:{}/smartviews", self.port),
        }
    }

    /// The keys of `config.json` that point at it.
    pub fn settings(&self) -> Value {
        match self.kind {
            "anvil" => json!({ "blockchainIP": self.url() }),
            "redis" => json!({ "redisIP": "127.0.0.1", "redisPort": self.port }),
            _ => json!({ "sql": {
                "host": "127.0.0.1", "port": self.port, "database": "smartviews",
                "user": "smartviews", "password": SQL_PASSWORD,
            } }),
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}

fn launch(kind: &str, folder: &TempDir, port: u16, arguments: &[String]) -> Child {
    let log_path = folder.path().join("log");
    let log = File::create(&log_path).unwrap();
    let mut process = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/service.sh"))
        .args([kind.as_ref(), folder.path().as_os_str(), port.to_string().as_ref()])
        .args(arguments)
        .env("SMARTVIEWS_SQL_PASSWORD", SQL_PASSWORD)
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let read_log = || std::fs::read_to_string(&log_path).unwrap();
    // MariaDB listens some time before it answers.
    let is_ready = || match kind {
        "mariadb" => read_log().contains("ready for connections"),
        _ => TcpStream::connect(("127.0.0.1", port)).is_ok(),
    };
    let started = Instant::now();
    while !is_ready() {
        if process.try_wait().unwrap().is_some() || started.elapsed() > Duration::from_secs(300) {
            _ = process.kill();
            _ = process.wait();
            panic!("{kind} did not start:\n{}", read_log());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    process
}

/// Below the range that outgoing connections draw from, so that it stays free over a restart.
fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        let offset = std::process::id() % 100 * 120 + TAKEN.fetch_add(1, Ordering::SeqCst);
        20_000 + (offset % 12_000) as u16
    };
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}
