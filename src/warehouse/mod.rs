//! The one façade: every door, and the library's users, go through [`Warehouse`].

mod activity;
mod answer;
mod cached;
mod catalog;
mod changes;
mod counters;
mod cuboids;
mod explain;
mod history;
mod information;
mod listing;
mod live;
mod loads;
mod reports;
mod resolve;
mod select;
mod statements;
mod tables;
mod views;
mod why;
mod writes;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use activity::Readings;
pub use activity::{Activity, CacheUse};
pub use answer::{
    Answer, AnswerColumn, AsOf, Effect, Origin, Plan, PlanKind, PlannedView, Timings,
};
pub use cached::CachedView;
pub use history::{Commits, Contract};
pub(crate) use loads::Load;
pub use loads::TemplateReport;
pub use reports::{Health, RegisteredView, TableInfo};
pub use statements::Request;
pub use why::{WeighedSource, Why};

pub use crate::sql::Signature;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use self::catalog::Catalog;
use self::counters::Counters;
use self::cuboids::Cuboids;
use self::loads::Loads;
use self::select::Plans;
use self::tables::Tables;
use crate::cache::{MemoryStore, RedisStore, Store};
use crate::chain::{Chain, EmbeddedChain, RpcChain};
use crate::config::{Config, QueryLimits};
use crate::error::{Error, Result};
use crate::ledger::{Decoded, Ledgers, SPOOLED_EXTENSION};
use crate::merge::{EmbeddedMerge, Merge, MySqlMerge};
use crate::mysql::MySql;
use crate::record_log::open_or_create;
use crate::runtime::blocking;

/// How long closing waits for the chain to take the last records of cached views.
const REGISTRY_PATIENCE: Duration = Duration::from_secs(5);

/// Tables on a chain, and answers about them. Clones share one warehouse.
#[derive(Clone)]
pub struct Warehouse(Arc<Parts>);

struct Parts {
    ledgers: Arc<Ledgers>,
    tables: Tables,
    cuboids: Arc<Cuboids>,
    background: Mutex<JoinSet<()>>,
    plans: Plans,
    loads: Loads,
    counters: Counters,
    /// Keeps two statements from both taking one name.
    changing: tokio::sync::Mutex<()>,
    limits: QueryLimits,
    /// Tells live queries of this server's own writes.
    writes: watch::Sender<()>,
    listeners: Arc<Semaphore>,
    mysql: Option<MySql>,
    /// Locked for as long as the data folder is in use.
    folder_lock: File,
}

impl Warehouse {
    /// Opens the data folder, creating it if need be, and connects to the configured services.
    pub async fn open(config: &Config, folder: &Path) -> Result<Self> {
        let folder_lock = claim_folder(folder).map_err(|error| error.within(folder.display()))?;
        // Two of its back ends are linked in, so it cannot choose by itself.
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let size = config.max_transaction_bytes();
        let chain: Arc<dyn Chain> = match &config.node_url {
            Some(url) => {
                let key = config.private_key.as_ref().map(|key| key.0.as_str());
                Arc::new(RpcChain::connect(&url.0, key, size).await?)
            }
            None => Arc::new(blocking(|| EmbeddedChain::open(folder, size))?),
        };
        let identity = chain.info().identity;
        let mysql = match &config.sql {
            Some(sql) => Some(MySql::connect(sql).await?),
            None => None,
        };
        // The names of an embedded chain's tables stay beside it: no other server can share it.
        let shared = mysql.clone().filter(|_| config.node_url.is_some());
        let catalog = Catalog::open(folder.join("catalog.json"), shared, identity).await?;
        let store: Box<dyn Store> = match config.redis_url() {
            Some(url) => {
                let secret = config.cache_key.as_ref().map_or(catalog.cache_key(), |key| &key.0);
                Box::new(RedisStore::new(&url.0, secret, identity, chain.info().account)?)
            }
            None => Box::<MemoryStore>::default(),
        };
        let merge: Box<dyn Merge> = match mysql.clone().filter(|_| config.merges_in_mysql()) {
            Some(mysql) => Box::new(MySqlMerge::new(mysql)),
            None => Box::new(EmbeddedMerge),
        };
        let chain_name = alloy::hex::encode(&identity[..8]);
        let ledgers = Arc::new(Ledgers {
            chain,
            archives: folder.join("archive").join(&chain_name),
            rereads_node: config.rereads_node(),
            spool: folder.join("spool"),
            facts_per_transaction: config.records_slice,
            decoded: Decoded::default(),
        });
        let usage = folder.join("views").join(chain_name);
        let cuboids = Arc::new(Cuboids::new(config, ledgers.clone(), store, merge, &usage));
        Ok(Self(Arc::new(Parts {
            tables: Tables::new(ledgers.clone(), catalog),
            background: Mutex::new(cuboids.start()),
            cuboids,
            plans: Plans::default(),
            loads: Loads::default(),
            counters: Counters::new(),
            changing: tokio::sync::Mutex::default(),
            limits: config.query_limits(),
            writes: watch::Sender::new(()),
            listeners: Semaphore::new(live::MAX_LISTENERS).into(),
            ledgers,
            mysql,
            folder_lock,
        })))
    }

    fn note_write(&self) {
        self.0.cuboids.adapter.iter().for_each(|adapter| adapter.wake());
        self.0.writes.send_replace(());
    }

    /// Waits for background work and for every clone to be dropped, after which the data folder can
    /// be opened again. Nothing that was acknowledged is lost without it.
    pub async fn close(self) -> Result<()> {
        let cuboids = &self.0.cuboids;
        cuboids.settle().await;
        _ = tokio::time::timeout(REGISTRY_PATIENCE, cuboids.update_registry()).await;
        let mut background = std::mem::take(&mut *self.0.background.lock());
        background.shutdown().await;
        cuboids.frequencies.save();
        let (ledgers, folder_lock) =
            (Arc::downgrade(&self.0.ledgers), self.0.folder_lock.try_clone()?);
        drop(self);
        while ledgers.strong_count() > 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(folder_lock.unlock()?)
    }

    pub(crate) fn has_cache(&self) -> bool {
        self.0.cuboids.cache.limits.views > 0
    }

    /// Where a door may keep input that is too large for memory.
    pub(crate) fn spool_file(&self) -> Result<tempfile::NamedTempFile> {
        self.0.ledgers.spool_file()
    }
}

/// Locks the folder, and clears away input that a killed server left.
fn claim_folder(folder: &Path) -> Result<File> {
    let spool = folder.join("spool");
    std::fs::create_dir_all(&spool)?;
    let lock = open_or_create(&folder.join("lock"))?;
    lock.try_lock().map_err(|_| Error::internal("another server is using this data folder"))?;
    for file in spool.read_dir()? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == SPOOLED_EXTENSION) {
            std::fs::remove_file(path)?;
        }
    }
    Ok(lock)
}
