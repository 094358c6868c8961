//! The PostgreSQL door, through real clients.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Server, assert_mentions, pytest, settings, smartviews};

const SHIPMENTS: &str = "
    CREATE TABLE shipments (id bigint PRIMARY KEY, port text, value decimal(12,2), wei uint256);
    INSERT INTO shipments VALUES (1, 'Piraeus', 0.10, 1), (2, 'Piraeus', 0.20, 2), (3, 'a;''b', NULL, 3);
    CREATE MATERIALIZED VIEW by_port AS SELECT port, sum(value) AS total FROM shipments GROUP BY port";

struct Postgres {
    server: Server,
    url: String,
}

impl Postgres {
    fn start() -> Self {
        let options = &["--pg-listen", "127.0.0.1:0"];
        let server = Server::with_options(&settings(&[], json!({})), &[], options);
        let log = server.log();
        let url = log.split_whitespace().find(|word| word.starts_with("postgresql://"));
        Self { url: url.expect("the address is printed before the ready line").into(), server }
    }

    fn with_shipments() -> Self {
        let postgres = Self::start();
        let tags = "CREATE TABLE\nINSERT 0 3\nCREATE MATERIALIZED VIEW\n";
        assert_eq!(postgres.output(SHIPMENTS), tags);
        postgres
    }

    /// With none of the developer's own settings, which could name another server.
    fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.current_dir(self.server.folder.path());
        command
    }

    fn psql(&self) -> Command {
        let mut command = self.client("psql");
        command.args(["--no-psqlrc", "--no-align", "--tuples-only", "--set=VERBOSITY=verbose"]);
        command.args(["--username=anyone", &self.url]);
        command
    }

    fn run(&self, sql: &str) -> Output {
        self.psql().args(["-c", sql]).output().expect("psql is installed; ./run.sh test does that")
    }

    #[track_caller]
    fn output(&self, sql: &str) -> String {
        let output = self.run(sql);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{sql}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn error(&self, sql: &str) -> String {
        let output = self.run(sql);
        assert!(!output.status.success(), "{sql} did not fail");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[test]
fn psql_queries_and_writes() {
    let postgres = Postgres::with_shipments();
    for (sql, expected) in [
        ("SELECT * FROM by_port ORDER BY port", "Piraeus|0.30\na;'b|\n"),
        (
            "SELECT (SELECT max(b.id) FROM shipments b WHERE b.port = a.port) FROM shipments a ORDER BY 1",
            "2\n2\n3\n",
        ),
        (
            "UPDATE shipments SET value = 1 WHERE id < 3; DELETE FROM shipments WHERE id = 3;",
            "UPDATE 2\nDELETE 1\n",
        ),
        ("SELECT 'é;'; ; /* ; */ SELECT sum(value) FROM shipments -- ;", "é;\n2.00\n"),
        ("-- nothing", ""),
        (
            "SELECT true, '0x00ff'::bytes, '2024-01-31T18:30:00Z'::timestamp",
            "t|\\x00ff|2024-01-31 18:30:00+00\n",
        ),
        ("SET TIME ZONE 'Etc/UTC'; SHOW TimeZone", "SET\nUTC\n"),
    ] {
        assert_eq!(postgres.output(sql), expected, "{sql}");
    }
}

#[test]
fn psql_lists_and_describes() {
    let postgres = Postgres::with_shipments();
    let table = "public|shipments|table|postgres\n";
    assert_eq!(postgres.output(r"\dt"), table);
    assert_eq!(postgres.output(r"\d"), format!("public|by_port|view|postgres\n{table}"));
    assert_eq!(
        postgres.output(r"\d shipments"),
        "id|bigint||not null|\nport|text|||\nvalue|numeric|||\nwei|numeric|||\n"
    );
    assert_eq!(postgres.output(r"\d by_port"), "port|text|||\ntotal|numeric|||\n");
    assert_mentions(postgres.output(r"\l"), &["smartviews|postgres|UTF-8"]);
    assert_mentions(postgres.output(r"\d+"), &["|by_port|view|", "|shipments|table|"]);
    assert_mentions(postgres.output(r"\d+ shipments"), &["id|bigint||not null|"]);
    assert_mentions(postgres.output(r"\dn"), &["public|"]);
    let views =
        "SELECT table_name FROM information_schema.views WHERE table_schema = current_schema()";
    assert_eq!(postgres.output(views), "by_port\n");

    postgres.output("DROP TABLE shipments; CREATE TABLE later (n int)");
    assert_eq!(postgres.output(r"\d"), "public|later|table|postgres\n");
}

#[test]
fn errors_have_codes_and_positions() {
    let postgres = Postgres::with_shipments();
    let nested = format!("SELECT {}version(){}", "(".repeat(500), ")".repeat(500));
    for (sql, code) in [
        ("SELECT * FROM nowhere", "42P01"),
        ("SELECT prot FROM shipments", "42703"),
        ("SELECT id / 0 FROM shipments", "22012"),
        ("INSERT INTO shipments (id) VALUES (1)", "23505"),
        ("INSERT INTO shipments (id) VALUES ('x')", "22000"),
        ("CREATE TABLE shipments (n int)", "42P07"),
        ("SET TIME ZONE 'Europe/Athens'", "0A000"),
        ("SET search_path TO elsewhere", "0A000"),
        ("SET statement_timeout = 'soon'", "22023"),
        ("SET no_such_thing = 1", "42704"),
        ("BEGIN READ ONLY; DELETE FROM shipments", "25006"),
        ("SELECT count(*) FROM shipments, pg_catalog.pg_class", "0A000"),
        (
            "SELECT version(), (SELECT count(*) FROM public.shipments s WHERE s.id = c.oid) FROM pg_class c",
            "0A000",
        ),
        (&nested, "54000"),
    ] {
        assert_mentions(postgres.error(sql), &[&format!("ERROR:  {code}")]);
    }
    let pointed = "LINE 2: SELECT 1 + ) FROM t\n                   ^";
    assert_mentions(postgres.error("SELECT 1;\nSELECT 1 + ) FROM t"), &["42601", pointed]);
}

#[test]
fn sql_reaches_no_file() {
    let postgres = Postgres::start();
    postgres.server.write("private.csv", "word\nhidden\n");
    for sql in [
        "COPY (SELECT 1) TO 'written.csv'",
        "COPY (SELECT * FROM pg_catalog.pg_class) TO 'written.csv'",
        "SELECT * INTO written FROM pg_catalog.pg_class",
        "CREATE EXTERNAL TABLE pg_catalog.t STORED AS CSV LOCATION 'private.csv'",
        "SELECT version(), * FROM 'private.csv'",
        "SELECT * FROM pg_catalog.\"private.csv\"",
        "SELECT pg_read_file('private.csv')",
    ] {
        assert!(!postgres.error(sql).contains("hidden"), "{sql}");
    }
    assert!(!postgres.server.folder.path().join("written.csv").exists());
}

#[test]
fn the_server_stops_while_a_client_is_connected() {
    let mut postgres = Postgres::start();
    let mut psql = postgres.psql();
    psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut psql = psql.spawn().unwrap();
    let (mut input, mut line) = (psql.stdin.take().unwrap(), String::new());
    writeln!(input, "BEGIN;").unwrap();
    BufReader::new(psql.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "BEGIN\n");

    assert!(postgres.server.terminate().success());
    writeln!(input, "SELECT 1;").unwrap();
    drop(input);
    assert_mentions(String::from_utf8_lossy(&psql.wait_with_output().unwrap().stderr), &["57P01"]);
}

#[test]
fn only_loopback_is_served() {
    let folder = TempDir::new().unwrap();
    let options = ["serve", "--listen", "127.0.0.1:0", "--pg-listen", "0.0.0.0:0"];
    let output = smartviews(folder.path()).args(options).output().unwrap();
    assert!(!output.status.success());
    assert_mentions(String::from_utf8_lossy(&output.stderr), &["0.0.0.0:0", "loopback only"]);
}

#[test]
fn python_clients_work() {
    let postgres = Postgres::start();
    pytest("postgres", &postgres.server, &[("POSTGRES_URL", &postgres.url)]);
}
