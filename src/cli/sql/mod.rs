//! The `sql` command.
//!
//! ```text
//! argument, pipe or shell --> splitter --+--> LOAD DATA --> the `load` command
//!                                        +--> other SQL --> POST /api/sql
//! ```

mod completion;
mod load_data;
mod place;
mod shell;
mod splitter;

use std::io::{BufRead, BufReader, IsTerminal, stdin};
use std::ops::ControlFlow;

use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use self::splitter::{Splitter, Statement};
use super::client::Client;
use super::{load, output, print};
use crate::error::{Error, Result, quoted};
use crate::json::without_bom;

const HELP: &str = r"A statement ends with ; and may take several lines.

  \d               list the tables
  \d TABLE         describe a table
  \?, help         show this
  \q, exit, quit   leave, as does Ctrl-D
  Tab              complete a keyword or name
  Ctrl-C           clear the line, or cancel the running statement

To load a file from this machine:
";

#[derive(clap::Args)]
pub struct Options {
    /// One or more, with ; between them
    statements: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// What is sent with every statement.
#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// The value of $1; repeat it for $2 and so on
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    params: Vec<String>,
    /// Answer as of a block, or of a time like 2024-01-31T18:30:00Z
    #[arg(long, value_name = "BLOCK|TIME", value_parser = block_or_time)]
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<Value>,
    /// Answer from this block or a later one
    #[arg(long, value_name = "BLOCK")]
    #[serde(skip_serializing_if = "Option::is_none")]
    min_block: Option<u64>,
}

fn block_or_time(text: &str) -> Result<Value, &'static str> {
    let time = || chrono::DateTime::parse_from_rfc3339(text).ok().map(|_| text.into());
    let block = text.parse::<u64>().ok().map(Value::from);
    block.or_else(time).ok_or("give a block number, or a time like 2024-01-31T18:30:00Z")
}

pub async fn run(client: Client, Options { statements, settings }: Options) -> Result<()> {
    let session = Session { client, settings };
    match statements {
        Some(text) => match splitter::split(&text) {
            none if none.is_empty() => Err(Error::invalid("the argument holds no statement")),
            statements => session.run_script(statements.into_iter().map(Ok)).await,
        },
        None if stdin().is_terminal() => shell::run(&session).await,
        None => session.run_script(piped(BufReader::new(without_bom(stdin())))).await,
    }
}

/// Each statement as soon as its last line has come.
fn piped(mut input: impl BufRead) -> impl Iterator<Item = Result<Statement>> {
    let mut splitter = Some(Splitter::default());
    let next_line = move || {
        let mut line = String::new();
        splitter.as_ref()?;
        Some(match input.read_line(&mut line) {
            Ok(0) => splitter.take()?.finish().into_iter().map(Ok).collect(),
            Ok(_) => splitter.as_mut()?.push(&line).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(Error::invalid(error))],
        })
    };
    std::iter::from_fn(next_line).flatten()
}

struct Session {
    client: Client,
    settings: Settings,
}

impl Session {
    /// Stops at the first error.
    async fn run_script(&self, statements: impl Iterator<Item = Result<Statement>>) -> Result<()> {
        for (done, statement) in statements.enumerate() {
            match async { self.execute(&statement?).await }.await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => break,
                Err(error) if done == 0 => return Err(error),
                Err(error) => return Err(error.within(format_args!("statement {}", done + 1))),
            }
        }
        Ok(())
    }

    /// Breaks if the statement asks to leave.
    async fn execute(&self, statement: &Statement) -> Result<ControlFlow<()>> {
        match statement {
            Statement::Sql(sql) => self.ask(sql, json!(self.settings)).await?,
            Statement::LoadData(text) => load::run(&self.client, load_data::parse(text)?).await?,
            Statement::Command(line) => {
                let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
                match (name.to_lowercase().as_str(), argument.trim()) {
                    (r"\q" | "exit" | "quit", "") => return Ok(ControlFlow::Break(())),
                    (r"\?" | "help", _) => {
                        print(format!("{HELP}  {}\n", load_data::FORM).as_bytes())?
                    }
                    (r"\d", "") => self.ask("SHOW TABLES", json!({})).await?,
                    (r"\d", table) => self.ask(&format!("DESCRIBE {table}"), json!({})).await?,
                    _ => {
                        let line = quoted(line).replace(r"\\", r"\");
                        return Err(Error::invalid(format!("{line} is not a command; try help")));
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn ask(&self, sql: &str, mut body: Value) -> Result<()> {
        body["sql"] = sql.into();
        let request = self.client.request(Method::POST, &["sql"]).json(&body);
        output::answer(request, self.client.format).await
    }
}
