//! Starts the server, and says what it chose.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{demo, print};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::warehouse::Warehouse;
use crate::{http, pgwire};

const CLOSING_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// Settings [default: config.json, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the embedded chain, the catalog and the archive are kept
    #[arg(long, value_name = "DIR", default_value = "smartviews-data")]
    data_dir: PathBuf,
    /// A loopback address; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
    /// Also serve PostgreSQL clients, on this loopback address
    #[arg(long, value_name = "ADDRESS")]
    pg_listen: Option<SocketAddr>,
    /// Add the table `demo_sales`, with generated facts
    #[arg(long)]
    demo: bool,
}

pub async fn run(options: Options) -> Result<()> {
    if std::env::var_os("SMARTVIEWS_ADMIN_TOKEN").is_some_and(|token| !token.is_empty()) {
        let risk = "this version checks no tokens, so the server would be open; unset it";
        return Err(Error::invalid(format!("SMARTVIEWS_ADMIN_TOKEN is set, but {risk}")));
    }
    let path =
        options.config.as_deref().or(Some(Path::new("config.json")).filter(|path| path.exists()));
    let config = path.map(Config::from_file).transpose()?.unwrap_or_default().with_environment();
    // Libraries' logs are left out: they print URLs, which may hold secrets.
    let level = if config.logging { Level::DEBUG } else { Level::INFO };
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry()
        .with(log)
        .with(Targets::new().with_target("smartviews", level))
        .init();

    let listener = http::bind(options.listen).await?;
    let pg_listener = OptionFuture::from(options.pg_listen.map(http::bind)).await.transpose()?;
    let warehouse = Warehouse::open(&config, &options.data_dir).await?;
    if options.demo {
        demo::add(&warehouse).await?;
    }
    let health = warehouse.health().await?;
    eprintln!("chain: {}, cache: {}, merge: {}", health.chain, health.cache, health.merge);
    if let Some(error) = health.cache_error {
        tracing::warn!("answers come from the facts until the cache is back: {error}");
    }
    if let Some(listener) = &pg_listener {
        eprintln!("PostgreSQL clients: postgresql://{}/smartviews", listener.local_addr()?);
    }
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    print(format!("smartviews is ready at http://{}\n", listener.local_addr()?).as_bytes())?;

    // The first signal lets requests finish, and a second does not wait for them.
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            if stopping.is_cancelled() {
                std::process::exit(1);
            }
            stopping.cancel();
        }
    });
    let postgres =
        pg_listener.map(|listener| pgwire::serve(listener, warehouse.clone(), stop.clone()));
    let http = http::serve(listener, warehouse.clone(), stop);
    tokio::try_join!(http, OptionFuture::from(postgres).map(Ok))?;
    // A client that has stopped reading keeps its connection, and so the warehouse, open.
    tokio::time::timeout(CLOSING_PATIENCE, warehouse.close()).await.unwrap_or(Ok(()))
}
