//! Cached views in Redis, where other servers can use them and anyone might alter them.
//!
//! ```text
//! ROOT:party:ACCOUNT        set of the namespaces that servers with this account write to
//! ROOT:SPACE:tables         set of the tables that have entries
//! ROOT:SPACE:table:ADDRESS  hash: entry id -> the entry as JSON, then its MAC
//! ROOT:SPACE:view:{ID}:N    a part of the entry's rows
//! ```
//!
//! The root stands for the chain, and a namespace for a secret. The MAC covers an entry and its
//! place, and the entry its rows, so whatever was changed, moved or cut short is a miss.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use async_trait::async_trait;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{FromRedisValue, Pipeline, pipe};

use super::{Entry, Party, Store};
use crate::error::{Error, Result};
use crate::runtime::computing;

const MAX_NAMESPACES_OF_PARTY: usize = 16;
/// Rows whose entry Redis evicted can no longer be found, so they must leave by themselves.
const ROWS_LIFETIME_SECONDS: u64 = 7 * 24 * 3600;
/// How long a request for an index may take. Rows get a second more for each `BYTES_PER_SECOND`.
const TIMEOUT: Duration = Duration::from_secs(2);
const BYTES_PER_SECOND: u64 = 10 << 20;

pub struct RedisStore {
    connection: ConnectionManager,
    address: String,
    key: [u8; 32],
    root: String,
    namespace: String,
    account: Option<Address>,
}

impl RedisStore {
    /// Connects on first use. Servers share entries when they have the same secret and chain.
    pub fn new(url: &str, secret: &str, chain: B256, account: Option<Address>) -> Result<Self> {
        let bad_url = |_| Error::invalid("redisUrl: it must be one redis:// or rediss:// URL");
        let client = redis::Client::open(url).map_err(bad_url)?;
        let address = client.get_connection_info().addr().to_string();
        // A request does not wait for Redis to come back: the next one tries again.
        let config =
            ConnectionManagerConfig::new().set_number_of_retries(0).set_response_timeout(None);
        let connection =
            ConnectionManager::new_lazy_with_config(client, config).map_err(bad_url)?;
        let key = blake3::derive_key(
            "smartviews 1 view cache",
            &[&chain[..], secret.as_bytes()].concat(),
        );
        let root = format!("smartviews:2:{}", alloy::hex::encode(&chain[..8]));
        let namespace = blake3::keyed_hash(&key, b"namespace").to_hex()[..16].into();
        Ok(Self { connection, address, key, root, namespace, account })
    }

    /// Every pipeline here can safely run twice, and the first use of a dead connection fails.
    async fn run<T: FromRedisValue>(&self, commands: &Pipeline, bytes: u64) -> Result<T> {
        let mut connection = self.connection.clone();
        let attempts = async {
            match commands.query_async(&mut connection).await {
                Err(error) if error.is_io_error() => commands.query_async(&mut connection).await,
                outcome => outcome,
            }
        };
        let limit = TIMEOUT + Duration::from_secs(bytes / BYTES_PER_SECOND);
        let failure =
            |cause: String| Error::service(format!("Redis at {} failed: {cause}", self.address));
        let outcome = tokio::time::timeout(limit, attempts).await;
        outcome
            .map_err(|_| failure("it did not answer in time".into()))?
            .map_err(|error| failure(error.to_string()))
    }

    fn party_key(&self, account: Address) -> String {
        format!("{}:party:{account:#x}", self.root)
    }

    fn tables_key(&self) -> String {
        format!("{}:{}:tables", self.root, self.namespace)
    }

    fn index_key(&self, namespace: &str, table: Address) -> String {
        format!("{}:{namespace}:table:{table:#x}", self.root)
    }

    fn part_keys(&self, entry: &Entry) -> Vec<String> {
        let namespace = entry.party.as_ref().map_or(&self.namespace, |party| &party.namespace);
        (0..entry.parts)
            .map(|part| format!("{}:{namespace}:view:{{{:x}}}:{part}", self.root, entry.id))
            .collect()
    }

    fn mac(&self, place: &str, bytes: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.key)
            .update(place.as_bytes())
            .update(&[0])
            .update(bytes)
            .finalize()
    }

    /// Each field of an index, with its entry if it has one, and whether we wrote that.
    async fn read_index(&self, index: &str) -> Result<Vec<(Vec<u8>, Option<(Entry, bool)>)>> {
        let (fields,): (BTreeMap<Vec<u8>, Vec<u8>>,) = self.run(pipe().hgetall(index), 0).await?;
        let open = |(id, sealed): (Vec<u8>, Vec<u8>)| {
            let entry = sealed.split_last_chunk::<32>().and_then(|(json, mac)| {
                let entry =
                    serde_json::from_slice(json).ok().filter(|entry: &Entry| entry.id[..] == id)?;
                Some((entry, self.mac(index, json) == *mac))
            });
            (id, entry)
        };
        Ok(fields.into_iter().map(open).collect())
    }

    /// Whatever else is in our index is removed.
    async fn list_table(&self, table: Address) -> Result<Vec<Arc<Entry>>> {
        let index = self.index_key(&self.namespace, table);
        let (mut entries, mut cleanup) = (Vec::new(), pipe());
        for field in self.read_index(&index).await? {
            match field {
                (_, Some((entry, true))) => entries.push(Arc::new(entry)),
                (id, _) => _ = cleanup.hdel(&index, id),
            }
        }
        if !cleanup.is_empty() {
            self.run::<()>(&cleanup, 0).await?;
        }
        Ok(entries)
    }
}

#[async_trait]
impl Store for RedisStore {
    fn kind(&self) -> &'static str {
        "redis"
    }

    async fn list(&self, table: Option<Address>) -> Result<Vec<Arc<Entry>>> {
        if let Some(table) = table {
            return self.list_table(table).await;
        }
        let (tables,): (Vec<Vec<u8>>,) = self.run(pipe().smembers(self.tables_key()), 0).await?;
        let tables = tables.iter().filter_map(|table| Address::try_from(&table[..]).ok());
        Ok(futures::future::try_join_all(tables.map(|table| self.list_table(table)))
            .await?
            .concat())
    }

    async fn list_foreign(&self, table: Address, account: Address) -> Result<Vec<Arc<Entry>>> {
        let mut some = pipe();
        some.srandmember_multiple(self.party_key(account), MAX_NAMESPACES_OF_PARTY as isize);
        let (namespaces,): (Vec<Vec<u8>>,) = self.run(&some, 0).await?;
        let mut entries = Vec::new();
        for namespace in namespaces.into_iter().filter_map(|name| String::from_utf8(name).ok()) {
            if namespace != self.namespace {
                let fields = self.read_index(&self.index_key(&namespace, table)).await?;
                for (mut entry, _) in fields.into_iter().filter_map(|(_, entry)| entry) {
                    entry.party = Some(Party { account, namespace: namespace.clone() });
                    entries.push(Arc::new(entry));
                }
            }
        }
        Ok(entries)
    }

    async fn get(&self, entry: &Entry) -> Result<Option<RecordBatch>> {
        let mut command = pipe();
        command.cmd("MGET").arg(self.part_keys(entry));
        let (parts,): (Vec<Option<Vec<u8>>>,) = self.run(&command, entry.bytes).await?;
        computing(entry.rows, || {
            entry.unpack(&parts.into_iter().flatten().collect::<Vec<_>>().concat())
        })
    }

    async fn put(&self, entry: Arc<Entry>, _: RecordBatch, stream: &[u8]) -> Result<()> {
        let index = self.index_key(&self.namespace, entry.table);
        let mut commands = pipe();
        commands.atomic();
        let bound = |part: u64| (stream.len() as u64 * part / entry.parts) as usize;
        for (part, key) in (0..).zip(self.part_keys(&entry)) {
            commands
                .set_ex(key, &stream[bound(part)..bound(part + 1)], ROWS_LIFETIME_SECONDS)
                .ignore();
        }
        let mut sealed = entry.to_json();
        sealed.extend(self.mac(&index, &sealed).as_bytes());
        commands.hset(&index, &entry.id[..], sealed).sadd(self.tables_key(), &entry.table[..]);
        if let Some(account) = self.account {
            commands.sadd(self.party_key(account), &self.namespace);
        }
        self.run(&commands, entry.bytes).await
    }

    async fn remove(&self, entries: &[Arc<Entry>]) -> Result<()> {
        let mut commands = pipe();
        for entry in entries {
            commands.hdel(self.index_key(&self.namespace, entry.table), &entry.id[..]);
            commands.unlink(self.part_keys(entry));
        }
        if entries.is_empty() { Ok(()) } else { self.run(&commands, 0).await }
    }
}
