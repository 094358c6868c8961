//! Cached views in Redis, where other servers can use them and anyone might alter them.
//!
//! ```text
//! PREFIX:tables         set of the tables that have entries
//! PREFIX:table:ADDRESS  hash: entry id -> sealed entry, as JSON
//! PREFIX:view:ID        hash: part number -> a part of the sealed rows, as an Arrow stream
//! ```
//!
//! Sealed bytes end in a MAC of themselves and their place, so whatever was changed, moved or cut
//! short is a miss.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{FromRedisValue, Pipeline, pipe};

use super::{Entry, Store};
use crate::error::{Error, Result};
use crate::runtime::computing;

const PART_BYTES: usize = 1 << 20;
/// Rows whose entry Redis evicted can no longer be found, so they must leave by themselves.
const ROWS_LIFETIME_SECONDS: i64 = 7 * 24 * 3600;
/// How long a request for an index may take. Rows get a second more for each `BYTES_PER_SECOND`.
const TIMEOUT: Duration = Duration::from_secs(2);
const BYTES_PER_SECOND: u64 = 10 << 20;

pub struct RedisStore {
    connection: ConnectionManager,
    address: String,
    key: [u8; 32],
    prefix: String,
}

impl RedisStore {
    /// Connects on first use. Servers share entries when they have the same secret and chain.
    pub fn new(url: &str, secret: &str, chain: B256) -> Result<Self> {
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
        let prefix =
            format!("smartviews:1:{}", &blake3::keyed_hash(&key, b"prefix").to_hex()[..16]);
        Ok(Self { connection, address, key, prefix })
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

    fn tables_key(&self) -> String {
        format!("{}:tables", self.prefix)
    }

    fn index_key(&self, table: Address) -> String {
        format!("{}:table:{table:#x}", self.prefix)
    }

    fn rows_key(&self, id: &[u8]) -> String {
        format!("{}:view:{}", self.prefix, alloy::hex::encode(id))
    }

    fn mac(&self, place: &str, bytes: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.key)
            .update(place.as_bytes())
            .update(&[0])
            .update(bytes)
            .finalize()
    }

    fn seal(&self, place: &str, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.extend(self.mac(place, &bytes).as_bytes());
        bytes
    }

    fn unseal<'a>(&self, place: &str, sealed: &'a [u8]) -> Option<&'a [u8]> {
        let (bytes, mac) = sealed.split_last_chunk()?;
        (self.mac(place, bytes) == *mac).then_some(bytes)
    }

    /// Anything in the index that is not a sealed entry is removed, with its rows.
    async fn list_table(&self, table: Address) -> Result<Vec<Arc<Entry>>> {
        let index = self.index_key(table);
        let (fields,): (BTreeMap<Vec<u8>, Vec<u8>>,) = self.run(pipe().hgetall(&index), 0).await?;
        let (mut entries, mut cleanup) = (Vec::new(), pipe());
        for (id, sealed) in fields {
            let entry =
                self.unseal(&index, &sealed).and_then(|json| serde_json::from_slice(json).ok());
            match entry.filter(|entry: &Entry| entry.id[..] == id) {
                Some(entry) => entries.push(Arc::new(entry)),
                None => _ = cleanup.hdel(&index, &id).unlink(self.rows_key(&id)),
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

    async fn get(&self, entry: &Entry) -> Result<Option<RecordBatch>> {
        let key = self.rows_key(&entry.id[..]);
        let (parts,): (BTreeMap<Vec<u8>, Vec<u8>>,) =
            self.run(pipe().hgetall(&key), entry.bytes).await?;
        computing(entry.rows, || {
            let sealed = parts.into_values().collect::<Vec<_>>().concat();
            let Some(stream) = self.unseal(&key, &sealed) else { return Ok(None) };
            Ok(StreamReader::try_new(stream, None)?.next().transpose()?)
        })
    }

    async fn put(&self, entry: Arc<Entry>, rows: RecordBatch) -> Result<()> {
        let (key, index) = (self.rows_key(&entry.id[..]), self.index_key(entry.table));
        let sealed = computing(entry.rows, || {
            let stream = Vec::with_capacity(entry.bytes as usize + 4096);
            let mut writer = StreamWriter::try_new(stream, rows.schema_ref())?;
            writer.write(&rows)?;
            Ok::<_, Error>(self.seal(&key, writer.into_inner()?))
        })?;
        let mut commands = pipe();
        commands.atomic().unlink(&key);
        for (number, part) in (0_u32..).zip(sealed.chunks(PART_BYTES)) {
            commands.hset(&key, &number.to_be_bytes()[..], part);
        }
        let json = serde_json::to_vec(&entry).map_err(Error::internal)?;
        commands.expire(&key, ROWS_LIFETIME_SECONDS).sadd(self.tables_key(), &entry.table[..]);
        self.run(commands.hset(&index, &entry.id[..], self.seal(&index, json)), entry.bytes).await
    }

    async fn remove(&self, entries: &[Arc<Entry>]) -> Result<()> {
        let mut commands = pipe();
        for entry in entries {
            commands
                .hdel(self.index_key(entry.table), &entry.id[..])
                .unlink(self.rows_key(&entry.id[..]));
        }
        if entries.is_empty() { Ok(()) } else { self.run(&commands, 0).await }
    }
}
