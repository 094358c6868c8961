//! Maps table names to addresses: in the data folder, or in MySQL where servers share it.

use std::fs::File;
use std::path::{Path, PathBuf};

use alloy::primitives::{Address, B256};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::mysql::MySqlRow;

use crate::error::{Error, Result};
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
        PRIMARY KEY (chain, folded_name))";

pub struct Catalog {
    chain: B256,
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
        let document = Document::read(&path).map_err(|error| error.within(path.display()))?;
        let Some(mysql) = mysql else {
            blocking(|| document.write(&path))?;
            let cache_key = document.cache_key.clone();
            return Ok(Self { chain, cache_key, place: Place::File(path, Mutex::new(document)) });
        };
        let settings = async {
            sqlx::raw_sql(CREATE_TABLES).execute(&mysql.pool).await?;
            sqlx::query(
                "INSERT INTO smartviews_catalog VALUES (1, ?, ?) ON DUPLICATE KEY UPDATE id = id",
            )
            .bind(VERSION)
            .bind(&document.cache_key)
            .execute(&mysql.pool)
            .await?;
            let row = sqlx::query("SELECT version, cache_key FROM smartviews_catalog");
            let row = row.fetch_one(&mysql.pool).await?;
            Ok((row.try_get(0)?, row.try_get_unchecked(1)?))
        };
        let (version, cache_key) = settings.await.map_err(|error| mysql.failure(error))?;
        check_version(version)?;
        let catalog = Self { chain, cache_key, place: Place::MySql(mysql) };
        for table in document.tables.iter().filter(|table| table.chain == chain) {
            catalog.insert(&table.name, table.address).await?;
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
                let rows = sqlx::query(
                    "SELECT name, chain, address FROM smartviews_tables ORDER BY folded_name",
                );
                rows.try_map(listed)
                    .fetch_all(&mysql.pool)
                    .await
                    .map_err(|error| mysql.failure(error))?
            }
        };
        Ok(tables.into_iter().partition(|table| table.chain == self.chain))
    }

    /// Returns false if the name is taken.
    pub async fn insert(&self, name: &str, address: Address) -> Result<bool> {
        match &self.place {
            Place::File(path, document) => blocking(|| {
                let mut document = document.lock();
                let is_taken = |table: &Listed| table.chain == self.chain && table.is_named(name);
                if document.tables.iter().any(is_taken) {
                    return Ok(false);
                }
                let mut changed = document.clone();
                changed.tables.push(Listed { name: name.into(), chain: self.chain, address });
                changed.write(path)?;
                *document = changed;
                Ok(true)
            }),
            Place::MySql(mysql) => {
                let insert = sqlx::query("INSERT INTO smartviews_tables VALUES (?, ?, ?, ?)")
                    .bind(&self.chain[..])
                    .bind(fold_case(name).into_bytes())
                    .bind(name.as_bytes())
                    .bind(&address[..]);
                match insert.execute(&mysql.pool).await {
                    Ok(_) => Ok(true),
                    Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
                    Err(error) => Err(mysql.failure(error)),
                }
            }
        }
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

    /// Replaces the file in one step. Only its owner can read it, as it holds the cache key.
    fn write(&self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let file = tempfile::NamedTempFile::new_in(folder)?;
        serde_json::to_writer_pretty(&file, self).map_err(Error::internal)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(Error::internal)?;
        Ok(File::open(folder)?.sync_all()?)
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
