//! A small file of state for each table. Losing one changes no answer, so it never stops the server.

use std::path::PathBuf;

use alloy::primitives::Address;
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::files::{self, Care};
use crate::runtime::blocking;

pub struct Saved {
    pub path: PathBuf,
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
struct Document<T> {
    version: u32,
    tables: T,
}

impl Saved {
    pub fn read<T: DeserializeOwned>(&self) -> HashMap<Address, T> {
        let Ok(json) = std::fs::read(&self.path) else { return HashMap::default() };
        match serde_json::from_slice(&json) {
            Ok(Document { version, tables }) if version == self.version => tables,
            _ => {
                tracing::warn!("{} cannot be read, and is started anew", self.path.display());
                HashMap::default()
            }
        }
    }

    pub fn write<T: Serialize>(&self, tables: &HashMap<Address, T>) {
        let json = serde_json::to_vec(&Document { version: self.version, tables })
            .map_err(Error::internal);
        if let Err(error) =
            json.and_then(|json| blocking(|| files::replace(&self.path, &json, Care::None)))
        {
            tracing::warn!("{} cannot be written: {error}", self.path.display());
        }
    }
}
