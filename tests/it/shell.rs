//! The `sql` command: scripts, `LOAD DATA`, and the shell on a real terminal.

mod stand_in;
mod terminal;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

use self::stand_in::StandIn;
use self::terminal::{PROMPT, Terminal};
use crate::cli::{run, with_cars};
use crate::support::{assert_mentions, smartviews};

const COUNT: &str = "SELECT count(*) FROM cars";

/// Whether it succeeded, its stdout and its stderr.
fn pipe(url: &str, arguments: &[&str], input: &[u8]) -> (bool, String, String) {
    let mut command = smartviews(&std::env::temp_dir());
    command.args(["sql", "--url", url]).args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    process.stdin.take().unwrap().write_all(input).unwrap();
    let output = process.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

/// An answer of one row, with `more` on top.
fn answer(more: Value) -> Value {
    let mut answer = json!({ "columns": [{ "name": "n" }], "rows": [[1]], "plan": [], "asOf": [],
        "timings": { "totalMs": 2 } });
    answer.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    answer
}

#[test]
fn a_script_runs_in_order_up_to_its_first_error() {
    let server = with_cars();
    let csv = |script: &[u8]| pipe(&server.url, &["--format=csv"], script);
    let script = "\u{feff}-- it's a; note\r\nSELECT count(*) AS \"a;b\"\r\nFROM cars; SELECT count(*) FROM cars";
    let expected = (true, "\"a;b\"\n0\ncount\n0\n".to_owned(), String::new());
    assert_eq!(csv(script.as_bytes()), expected);
    assert_eq!(pipe(&server.url, &["--format=csv", "--", &script[3..]], b""), expected);
    assert_eq!(
        csv(format!("{COUNT};\nexit\n{COUNT};").as_bytes()),
        (true, "count\n0\n".into(), "".into())
    );

    let failures: [(&[u8], &str); 4] = [
        (b"SELECT count(*) FROM trucks;", "trucks"),
        (b"\\x\n", "\"\\x\" is not a command"),
        (b"SELECT 'open;", "Unterminated"),
        (b"SELECT 'caf\xe9';", "UTF-8"),
    ];
    for (failing, cause) in failures {
        let (succeeded, out, error) =
            csv(&[COUNT.as_bytes(), b";\n", failing, COUNT.as_bytes()].concat());
        assert_eq!((succeeded, out.as_str()), (false, "count\n0\n"));
        assert_mentions(error, &["statement 2", cause]);
    }
    assert_mentions(run(&server, &["sql", " ; "]).unwrap_err(), &["no statement"]);
}

#[test]
fn load_data_reads_files_with_and_without_a_header() {
    let server = with_cars();
    let loads = [
        ("a.csv", "brand,id\na,1\n", ""),
        ("b.csv", "brand,id\nb,2\n", "IGNORE 1 LINES"),
        ("c.dat", "c^3\r\n", r"COLUMNS TERMINATED BY '^' LINES TERMINATED BY '\r\n' (`Brand`, id)"),
        ("d.txt", "4\td\t\\N\t\t2024\t4\t90\t1\t9.50\n", r"FIELDS TERMINATED BY '\t'"),
        (
            "e",
            "No:Make\n5:'e:e'\n",
            r"fields optionally enclosed by '\'' terminated by ':' ignore 1 rows (id, brand)",
        ),
        ("f.json", r#"{"id": 6, "brand": "f"}"#, ""),
    ];
    for (name, text, clauses) in loads {
        server.write(name, text);
        let load = format!("LOAD DATA LOCAL INFILE '{name}' INTO TABLE cars {clauses};");
        assert_mentions(
            run(&server, &["sql", &load, "--format=csv"]).unwrap(),
            &[&format!("{name},1,")],
        );
    }
    server.write("g.dat", "id:brand\n7:~g:g~\n");
    run(&server, &["load", "cars", "g.dat", "--delimiter=:", "--quote=~"]).unwrap();
    assert_eq!(
        run(&server, &["sql", "SELECT id, brand, model FROM cars ORDER BY id", "--format=csv"])
            .unwrap(),
        "id,brand,model\n1,a,\n2,b,\n3,c,\n4,d,\n5,e:e,\n6,f,\n7,g:g,\n"
    );
}

#[test]
fn load_data_names_what_it_refuses() {
    let server = with_cars();
    for (rest, cause) in [
        ("'one.csv' REPLACE INTO TABLE cars", "take \"REPLACE"),
        ("'one.csv' IGNORE INTO TABLE cars", "take \"IGNORE INTO"),
        ("'one.csv' INTO TABLE cars CHARACTER SET latin1", "take \"CHARACTER SET"),
        (
            r"'one.csv' INTO TABLE cars FIELDS TERMINATED BY ';' ESCAPED BY '\\'",
            "take \"ESCAPED BY",
        ),
        ("'one.csv' INTO TABLE cars LINES STARTING BY 'x'", "take \"STARTING BY"),
        ("'one.csv' INTO TABLE cars LINES TERMINATED BY '|'", "LINES TERMINATED BY takes"),
        ("'one.csv' INTO TABLE cars (id, @skipped)", "take \"@skipped"),
        ("'one.csv' INTO TABLE cars (id) SET year = 1", "take \"SET year"),
        ("'one.csv' INTO TABLE cars FIELDS TERMINATED BY '||'", "one ASCII character"),
        ("'one.csv' INTO TABLE", "ends too early"),
        ("'two.ndjson' INTO TABLE cars IGNORE 1 LINES", "only for CSV"),
        ("'missing.csv' INTO TABLE cars", "missing.csv"),
        ("'.' INTO TABLE cars", "folder"),
    ] {
        let error = run(&server, &["sql", &format!("LOAD DATA INFILE {rest}")]).unwrap_err();
        assert_mentions(error, &[cause]);
    }
    assert_eq!(run(&server, &["sql", COUNT, "--format=csv"]).unwrap(), "count\n0\n");
}

#[test]
fn settings_are_sent_only_when_given() {
    let server = StandIn::answering(200, answer(json!({})));
    let time = "2024-01-31T18:30:00+02:00";
    let cases: [(&[&str], Value); 5] = [
        (&["select  $1 ;"], json!({ "sql": "select  $1" })),
        (
            &["q", "--param", "-1", "--param", "a,b", "--as-of", "7", "--min-block", "5"],
            json!({ "sql": "q", "params": ["-1", "a,b"], "asOf": 7, "minBlock": 5 }),
        ),
        (&["q", "--as-of", time], json!({ "sql": "q", "asOf": time })),
        (&[r"\d", "--param", "1"], json!({ "sql": "SHOW TABLES" })),
        (&[r#"\d "My table";"#], json!({ "sql": "DESCRIBE \"My table\"" })),
    ];
    for (arguments, body) in cases {
        assert!(pipe(&server.url, arguments, b"").0);
        assert_eq!(server.next_request(), body);
    }
    assert_mentions(pipe(&server.url, &["q", "--as-of", "noon"], b"").2, &["noon", "block number"]);
}

#[test]
fn the_summary_covers_writes_and_any_number_of_tables() {
    let plans = json!([
        { "table": "a", "source": "facts", "deltaFacts": 3, "cost": 9 },
        { "table": "b", "source": "view", "view": { "dimensions": ["x"] }, "deltaFacts": 0, "cost": 1 },
    ]);
    let states = json!([
        { "table": "a", "facts": 3, "block": 7 },
        { "table": "b", "facts": 1, "block": 7, "skippedCommits": 2 },
    ]);
    for (more, summary) in [
        (json!({}), "1 row, in 2 ms"),
        (
            json!({ "plan": [plans[0]], "asOf": [states[0]] }),
            "1 row from 3 facts, cost 9, in 2 ms; true of 3 facts at block 7",
        ),
        (
            json!({ "plan": plans, "asOf": states }),
            "1 row from a [3 facts, cost 9] and b [the cached view (x) and 0 facts, cost 1], in 2 ms; \
             true of 3 facts of a at block 7 and 1 fact of b at block 7 (2 invalid commits skipped)",
        ),
        (json!({ "effect": { "command": "DELETE", "rows": 0 } }), "DELETE: 0 rows, in 2 ms"),
        (json!({ "effect": { "command": "DROP TABLE", "rows": 0 } }), "DROP TABLE: done, in 2 ms"),
    ] {
        let server = StandIn::answering(200, answer(more));
        assert_eq!(pipe(&server.url, &["q"], b"").2.trim_end(), summary);
    }
}

#[test]
fn a_table_lines_up_wide_and_escaped_text() {
    let rows = json!({ "rows": [["東京"], ["a\n\"b\""], [null], [1.5]] });
    let server = StandIn::answering(200, answer(rows));
    let expected = r#"+--------+
| n      |
+========+
| 東京   |
| a\n"b" |
| NULL   |
| 1.5    |
+--------+
"#;
    assert_eq!(pipe(&server.url, &["q"], b"").1, expected);
}

#[test]
fn the_shell_edits_completes_and_remembers() {
    let server = with_cars();
    let folder = server.folder.path();
    let mut shell = Terminal::open(&server.url, folder);
    assert_mentions(shell.enter("help\r"), &["LOAD DATA"]);
    shell.enter("SELECT 'abandoned\x03");
    assert_mentions(
        shell.enter("SELECT nothing FROM cars; LOAD DATA INFILE 'two.ndjson' INTO TABLE cars;\r"),
        &["error: ", "| two.ndjson | 1 "],
    );

    server.write("ships.json", crate::support::template("ships", &["Gross Tons:int"]).to_string());
    run(&server, &["deploy", "ships.json"]).unwrap();
    assert_mentions(shell.enter("sele\t max(pric\t) -- a;\rFROM ca\t;\r"), &["| 0.50 ", "Time: "]);
    assert_mentions(shell.enter("SELECT count(gros\t) AS weighed FROM shi\t;\r"), &["| weighed |"]);
    assert!(shell.leave("\x04").success());

    let history = folder.join(".smartviews_history");
    assert_eq!(history.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!std::fs::read_to_string(history).unwrap().contains("abandoned"));
    let mut shell = Terminal::open(&server.url, folder);
    assert_mentions(shell.enter("\x1b[A\r"), &["| weighed |"]);
    assert!(shell.leave("\\q\r").success());
}

#[test]
fn the_shell_points_at_a_syntax_error() {
    let server = StandIn::answering(400, json!({ "detail": "bad at line 2, column 7: FORM" }));
    let folder = TempDir::new().unwrap();
    let mut shell = Terminal::open(&server.url, folder.path());
    assert_mentions(
        shell.enter("SELECT\r '東京' FORM t;\r"),
        &["\n   '東京' FORM t\r\n          ^\r\n"],
    );
    assert!(shell.leave("quit\r").success());
}

#[test]
fn ctrl_c_closes_the_connection_and_the_shell_goes_on() {
    let server = StandIn::silent();
    let folder = TempDir::new().unwrap();
    let mut shell = Terminal::open(&server.url, folder.path());
    for statement in ["first", "second"] {
        shell.press(&format!("{statement}; never sent;\r"));
        assert_eq!(server.next_request()["sql"], statement);
        shell.press("\x03");
        shell.read_past("cancelled");
        server.wait_for_hang_up();
        shell.read_past(PROMPT);
    }
    assert!(shell.leave("exit\r").success());
}
