//! Sends files of facts to the server, showing progress.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Body, Method};
use serde::Deserialize;
use serde_json::Value;
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::client::{self, Client};
use super::grid::printable;
use super::output;
use crate::error::{Error, Result};
use crate::ingest::{Format, ReadOptions};
use crate::ledger::MAX_LISTED_ROWS;

#[derive(clap::Args)]
pub struct Options {
    pub table: String,
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Makes the command safe to repeat: files that have landed under this key add nothing
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    /// Add nothing: report every bad row, and estimate the gas
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub read: ReadOptions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    rows: u64,
    bad_rows: u64,
    gas: u64,
    transactions: u64,
}

pub async fn run(client: &Client, options: Options) -> Result<()> {
    // Find a mistyped name before anything is sent, since facts cannot be taken back.
    let formats = options
        .files
        .iter()
        .map(|path| format_of(path).map_err(|error| error.within(path.display())));
    let formats = formats.collect::<Result<Vec<_>>>()?;
    client::send(client.request(Method::GET, &["tables", &options.table])).await?;

    if options.dry_run {
        return dry_run(client, &options, formats).await;
    }

    let mut loaded = Vec::new();
    let mut outcome = Ok(());
    for (position, (path, format)) in options.files.iter().zip(formats).enumerate() {
        match upload(client, &options, position, format).await {
            Ok(mut written) => {
                written["file"] = path.display().to_string().into();
                loaded.push(written);
            }
            Err(error) => {
                outcome = Err(error.within(path.display()));
                break;
            }
        }
    }
    let report = match &loaded[..] {
        [] => return outcome,
        [only] if options.files.len() == 1 => only.clone(),
        _ => Value::Array(loaded),
    };
    output::records(&report, &["file", "added", "facts", "gasUsed"], client.format).and(outcome)
}

/// Bad rows go to stdout, and a summary of each file to stderr.
async fn dry_run(client: &Client, options: &Options, formats: Vec<Format>) -> Result<()> {
    let (mut reports, mut problems, mut is_sound) = (Vec::new(), Vec::new(), true);
    for (position, (path, format)) in options.files.iter().zip(formats).enumerate() {
        let report = upload(client, options, position, format).await;
        let mut report = report.map_err(|error| error.within(path.display()))?;
        let file = path.display().to_string();
        let Report { rows, bad_rows, gas, transactions } =
            Report::deserialize(&report).map_err(client::not_json)?;
        let verdict = match bad_rows {
            0 => {
                format!("would add {rows} facts for about {gas} gas (transactions: {transactions})")
            }
            _ => format!("would be refused: {bad_rows} of its {rows} rows are bad"),
        };
        eprintln!("{}", printable(&format!("{file} {verdict}")));
        is_sound &= bad_rows == 0;
        report["file"] = file.as_str().into();
        if client.format == output::Format::Json {
            reports.push(report);
        } else if let Value::Array(listed) = report["problems"].take() {
            problems.extend(listed.into_iter().map(|mut problem| {
                problem["file"] = file.as_str().into();
                problem
            }));
        }
    }
    match (&reports[..], problems.is_empty()) {
        ([], true) => Ok(()),
        ([], false) => output::records(&problems.into(), &["file", "detail"], client.format),
        ([only], _) => output::records(only, &[], client.format),
        _ => output::records(&reports.into(), &[], client.format),
    }?;
    if is_sound {
        Ok(())
    } else {
        Err(Error::invalid("a load would be refused; nothing was added"))
    }
}

pub fn format_of(path: &Path) -> Result<Format> {
    if path.metadata()?.is_dir() {
        return Err(Error::invalid("it is a folder"));
    }
    Ok(Format::from_path(path).unwrap_or(Format::Any))
}

async fn upload(
    client: &Client,
    options: &Options,
    position: usize,
    format: Format,
) -> Result<Value> {
    let file = File::open(&options.files[position]).await?;
    let size = file.metadata().await?.len();
    let style =
        ProgressStyle::with_template("{spinner} {msg} {wide_bar} {bytes}/{total_bytes} {elapsed}");
    let bar = ProgressBar::new(size)
        .with_style(style.map_err(Error::internal)?)
        .with_message("sending")
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    let last_step = if options.dry_run { "checking" } else { "checking and committing" };
    let progress = bar.clone();
    let body = ReaderStream::with_capacity(file, 1 << 20).inspect_ok(move |bytes| {
        progress.inc(bytes.len() as u64);
        if progress.position() >= size {
            progress.set_message(last_step);
        }
    });
    let request = match options.dry_run {
        true => client
            .request(Method::POST, &["tables", &options.table, "check"])
            .query(&[("limit", MAX_LISTED_ROWS)]),
        false => client.request(Method::POST, &["tables", &options.table, "facts"]),
    };
    let mut request = request
        .query(&options.read)
        .header("content-type", format.media_type())
        .body(Body::wrap_stream(body));
    if let Some(key) = &options.idempotency_key {
        let key = if position == 0 { key.clone() } else { format!("{key}/{}", position + 1) };
        request = request.header("idempotency-key", key);
    }
    let written = client::json(request).await;
    bar.finish_and_clear();
    written
}
