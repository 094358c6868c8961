//! Sends files of facts to the server, showing progress.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::{Body, Method};
use serde_json::Value;
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::client::{self, Client};
use super::output;
use crate::error::{Error, Result};
use crate::ingest::{Format, ReadOptions};

#[derive(clap::Args)]
pub struct Options {
    pub table: String,
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Makes the command safe to repeat: files that have landed under this key add nothing
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    #[command(flatten)]
    pub read: ReadOptions,
}

pub async fn run(client: &Client, options: Options) -> Result<()> {
    // Find a mistyped name before anything is sent, since facts cannot be taken back.
    let formats = options
        .files
        .iter()
        .map(|path| format_of(path, &options.read).map_err(|error| error.within(path.display())));
    let formats = formats.collect::<Result<Vec<_>>>()?;
    client::send(client.request(Method::GET, &["tables", &options.table])).await?;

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

fn format_of(path: &Path, read: &ReadOptions) -> Result<Format> {
    if path.metadata()?.is_dir() {
        return Err(Error::invalid("it is a folder"));
    }
    let described = (read.delimiter.is_some() || read.columns.is_some()).then_some(Format::Csv);
    let unknown = "the name must end in .csv, .tsv, .txt, .json, .ndjson or .jsonl, unless --delimiter is given";
    Format::from_path(path).or(described).ok_or_else(|| Error::invalid(unknown))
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
    let progress = bar.clone();
    let body = ReaderStream::with_capacity(file, 1 << 20).inspect_ok(move |bytes| {
        progress.inc(bytes.len() as u64);
        if progress.position() >= size {
            progress.set_message("checking and committing");
        }
    });
    let mut request = client
        .request(Method::POST, &["tables", &options.table, "facts"])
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
