//! Maps table names to addresses: in the data folder, or in MySQL where servers share it.

use std::path::{Path, PathBuf};

use alloy::primitives::{Address, B256};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::mysql::{MySqlQueryResult, MySqlRow};

use crate::error::{Error, Result};
use crate::files::{self, Care};
use crate::mysql::MySql;
use crate::runtime::blocking;
use crate::schema::fold_case;

const VERSION: u32 = 1;

/// Names are bytes, so that no collation takes two for one.
const CREATE_TABLES: &str = "
    CREATE TABLE IF NOT EXISTS smartviews_catalog (
        id INT PRIMARY KEY, version INT UNSIGNED NOT NULL, cache_key VARBINARY(100) NOT NULL);
    CREATE TABLE IF NOT EXISTS smartviews_tables (
        chain BINARY(32) NOT NULL, folded_name VARBINARY(1000) NOT NULL,
        name VARBINARY(1000) NOT NULL, address BINARY(20) NOT NULL,
        origin BINARY(32) NOT NULL, deployed BIGINT UNSIGNED NOT NULL,
        PRIMARY KEY (chain, folded_name))";

const SELECT_ALL: &str =
    "SELECT name, chain, address, origin, deployed FROM smartviews_tables ORDER BY folded_name";
const SELECT_ONE: &str = "SELECT name, chain, address, origin, deployed FROM smartviews_tables \
    WHERE chain = ? AND folded_name = ?";
const RENAME: &str =
    "UPDATE smartviews_tables SET folded_name = ?, name = ? WHERE chain = ? AND folded_name = ?";
const REMOVE: &str = "DELETE FROM smartviews_tables WHERE chain = ? AND folded_name = ?";

pub struct Catalog {
    pub chain: B256,
    cache_key: String,
    place: Place,
}

enum Place {
    File(PathBuf, Mutex<Document>),
    MySql(MySql),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub chain: B256,
    pub address: Address,
    /// The table's first head. After a reorg, another table can have the same address.
    pub origin: B256,
    /// Counts deployments from 1. Zero if the table was attached.
    pub deployed: u64,
    /// Whether it has been carried over to MySQL, where it may since have been renamed or dropped.
    #[serde(default, rename = "shared", skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    version: u32,
    cache_key: String,
    tables: Vec<Listed>,
}

impl Catalog {
    /// With MySQL, tables that the file lists are carried over, so adding `sql` to a config keeps them.
    pub async fn open(path: PathBuf, mysql: Option<MySql>, chain: B256) -> Result<Self> {
        let mut document = Document::read(&path).map_err(|error| error.within(path.display()))?;
        let Some(mysql) = mysql else {
            blocking(|| document.write(&path))?;
            let cache_key = document.cache_key.clone();
            return Ok(Self { chain, cache_key, place: Place::File(path, Mutex::new(document)) });
        };
        let settings = async {
            sqlx::raw_sql(CREATE_TABLES).execute(&mysql.pool).await?;
            let created = sqlx::query("INSERT IGNORE INTO smartviews_catalog VALUES (1, ?, ?)")
                .bind(VERSION)
                .bind(&document.cache_key)
                .execute(&mysql.pool)
                .await?;
            let row = sqlx::query("SELECT version, cache_key FROM smartviews_catalog");
            let row = row.fetch_one(&mysql.pool).await?;
            Ok((row.try_get(0)?, row.try_get_unchecked(1)?, created.rows_affected() > 0))
        };
        let (version, cache_key, is_new) = settings.await.map_err(|error| mysql.failure(error))?;
        check_version(version)?;
        let catalog = Self { chain, cache_key, place: Place::MySql(mysql) };
        let is_carried = |table: &&mut Listed| table.chain == chain && (is_new || !table.is_shared);
        for table in document.tables.iter_mut().filter(is_carried) {
            catalog.insert(table.clone(), false).await?;
            table.is_shared = true;
        }
        if !document.tables.is_empty() {
            blocking(|| document.write(&path))?;
        }
        Ok(catalog)
    }

    pub fn cache_key(&self) -> &str {
        &self.cache_key
    }

    /// This chain's tables, then those of other chains.
    pub async fn list(&self) -> Result<(Vec<Listed>, Vec<Listed>)> {
        let tables = match &self.place {
            Place::File(_, document) => document.lock().tables.clone(),
            Place::MySql(mysql) => {
                let rows = sqlx::query(SELECT_ALL).try_map(listed).fetch_all(&mysql.pool);
                rows.await.map_err(|error| mysql.failure(error))?
            }
        };
        Ok(tables.into_iter().partition(|table| table.chain == self.chain))
    }

    pub async fn find(&self, name: &str) -> Result<Option<Listed>> {
        match &self.place {
            Place::File(_, document) => {
                let document = document.lock();
                Ok(document.position(self.chain, name).map(|at| document.tables[at].clone()))
            }
            Place::MySql(mysql) => {
                let row = sqlx::query(SELECT_ONE)
                    .bind(&self.chain[..])
                    .bind(fold_case(name).into_bytes());
                row.try_map(listed)
                    .fetch_optional(&mysql.pool)
                    .await
                    .map_err(|error| mysql.failure(error))
            }
        }
    }

    /// Returns false if the name is taken, unless this `replaces` the table that has it.
    pub async fn insert(&self, table: Listed, replaces: bool) -> Result<bool> {
        match &self.place {
            Place::File(path, document) => Document::edit(path, document, |document| {
                match document.position(self.chain, &table.name) {
                    Some(_) if !replaces => return false,
                    Some(at) => document.tables[at] = table,
                    None => document.tables.push(table),
                }
                true
            }),
            Place::MySql(mysql) => {
                let verb = if replaces { "REPLACE" } else { "INSERT" };
                let sql = format!("{verb} INTO smartviews_tables VALUES (?, ?, ?, ?, ?, ?)");
                let insert = sqlx::query(sqlx::AssertSqlSafe(sql))
                    .bind(&self.chain[..])
                    .bind(fold_case(&table.name).into_bytes())
                    .bind(table.name.as_bytes())
                    .bind(&table.address[..])
                    .bind(&table.origin[..])
                    .bind(table.deployed);
                took_effect(mysql, insert.execute(&mysql.pool).await)
            }
        }
    }

    /// Returns false if no table has `name`, or another has `to`.
    pub async fn rename(&self, name: &str, to: &str) -> Result<bool> {
        match &self.place {
            Place::File(path, document) => Document::edit(path, document, |document| {
                let [at, holder] = [name, to].map(|name| document.position(self.chain, name));
                let at = at.filter(|at| holder.is_none_or(|holder| holder == *at));
                at.map(|at| document.tables[at].name = to.into()).is_some()
            }),
            Place::MySql(mysql) => {
                let update = sqlx::query(RENAME)
                    .bind(fold_case(to).into_bytes())
                    .bind(to.as_bytes())
                    .bind(&self.chain[..])
                    .bind(fold_case(name).into_bytes());
                took_effect(mysql, update.execute(&mysql.pool).await)
            }
        }
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        let removed = match &self.place {
            Place::File(path, document) => Document::edit(path, document, |document| {
                document.position(self.chain, name).map(|at| document.tables.remove(at)).is_some()
            }),
            Place::MySql(mysql) => {
                let delete =
                    sqlx::query(REMOVE).bind(&self.chain[..]).bind(fold_case(name).into_bytes());
                took_effect(mysql, delete.execute(&mysql.pool).await)
            }
        };
        removed.map(drop)
    }
}

/// False if a statement found no row, or met a name that is taken.
fn took_effect(mysql: &MySql, outcome: sqlx::Result<MySqlQueryResult>) -> Result<bool> {
    match outcome {
        Ok(done) => Ok(done.rows_affected() > 0),
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
        Err(error) => Err(mysql.failure(error)),
    }
}

impl Listed {
    pub fn is_named(&self, name: &str) -> bool {
        fold_case(&self.name) == fold_case(name)
    }
}

fn listed(row: MySqlRow) -> sqlx::Result<Listed> {
    let bytes = |index: usize| row.try_get::<&[u8], _>(index);
    Ok(Listed {
        name: row.try_get_unchecked(0)?,
        chain: bytes(1)?.try_into().map_err(sqlx::Error::decode)?,
        address: bytes(2)?.try_into().map_err(sqlx::Error::decode)?,
        origin: bytes(3)?.try_into().map_err(sqlx::Error::decode)?,
        deployed: row.try_get(4)?,
        is_shared: true,
    })
}

impl Document {
    fn read(path: &Path) -> Result<Self> {
        if !path.try_exists()? {
            let cache_key = alloy::hex::encode(B256::random());
            return Ok(Self { version: VERSION, cache_key, tables: Vec::new() });
        }
        let document: Self = crate::json::from_bytes(&std::fs::read(path)?)?;
        check_version(document.version)?;
        Ok(document)
    }

    /// Saves the change, if `change` says that it made one.
    fn edit(
        path: &Path,
        document: &Mutex<Self>,
        change: impl FnOnce(&mut Self) -> bool,
    ) -> Result<bool> {
        blocking(|| {
            let mut document = document.lock();
            let mut changed = document.clone();
            if !change(&mut changed) {
                return Ok(false);
            }
            changed.write(path)?;
            *document = changed;
            Ok(true)
        })
    }

    fn position(&self, chain: B256, name: &str) -> Option<usize> {
        self.tables.iter().position(|table| table.chain == chain && table.is_named(name))
    }

    /// Private, as it holds the cache key.
    fn write(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(self).map_err(Error::internal)?;
        files::replace(path, &json, Care::PrivateAndSynced)
    }
}

fn check_version(version: u32) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::internal(format!(
        "the catalog has version {version}, and this server reads {VERSION}"
    )))
}
