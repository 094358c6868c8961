//! The command line. `serve` runs the warehouse; most other commands are its clients.

mod client;
mod demo;
mod grid;
mod init;
mod load;
mod output;
mod serve;
mod sql;
mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use reqwest::Method;
use serde_json::json;

use self::client::{Client, Connection};
use crate::error::{Error, Result};
use crate::schema::Template;

/// A warehouse whose facts live on an EVM chain, answered from cached views
#[derive(Parser)]
#[command(name = "smartviews", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Options),
    /// Print a template guessed from a CSV, JSON, NDJSON, Parquet or xlsx file
    Init(init::Options),
    /// Print a template's Solidity
    Generate { template: PathBuf },
    /// Deploy a template as a new table
    Deploy { template: PathBuf },
    /// Take up a table that is already on the chain
    Attach {
        address: String,
        /// Its name here, if not the one in its template
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
    },
    /// Add the facts in CSV, JSON, NDJSON, Parquet or xlsx files; each file lands whole or not at all
    Load(load::Options),
    /// Answer one of a table's named views
    View { table: String, view: String },
    /// Run SQL: the given statements, those piped in, or a shell
    Sql(sql::Options),
    /// Show the server's services and tables
    Status,
    /// Print a script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = match cli.command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(crate::runtime::STACK_BYTES)
            .enable_all()
            .build(),
        // A worker tends the connections while the main thread waits for input.
        Command::Sql(_) => tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(crate::runtime::STACK_BYTES)
            .worker_threads(1)
            .enable_all()
            .build(),
        _ => tokio::runtime::Builder::new_current_thread().enable_all().build(),
    };
    match runtime.map_err(Error::from).and_then(|runtime| runtime.block_on(run(cli))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { command, connection }: Cli) -> Result<()> {
    let client = || Client::new(&connection);
    let format = connection.format;
    match command {
        Command::Serve(options) => serve::run(options).await,
        Command::Init(options) => init::run(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "smartviews", &mut script);
            print(&script)
        }
        Command::Generate { template } => {
            print(crate::contract::solidity(&Template::from_json(&read(&template)?)?)?.as_bytes())
        }
        Command::Deploy { template } => add_table(&client()?, read(&template)?).await,
        Command::Attach { address, name } => {
            add_table(&client()?, json!({ "address": address, "as": name }).to_string().into())
                .await
        }
        Command::Load(options) => load::run(&client()?, options).await,
        Command::View { table, view } => {
            let request = client()?.request(Method::GET, &["tables", &table, "views", &view]);
            output::answer(request, format).await
        }
        Command::Sql(options) => sql::run(client()?, options).await,
        Command::Status => {
            let client = client()?;
            let health = client::json(client.request(Method::GET, &["health"])).await?;
            output::status(
                health,
                client::json(client.request(Method::GET, &["tables"])).await?,
                format,
            )
        }
    }
}

async fn add_table(client: &Client, body: Vec<u8>) -> Result<()> {
    let table = client::json(client.request(Method::POST, &["tables"]).body(body)).await?;
    output::records(&table, &["name", "address", "facts"], client.format)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::invalid(error).within(path.display()))
}

/// A reader such as `head` may stop early, which is no failure.
fn print(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
