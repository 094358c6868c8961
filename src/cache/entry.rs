//! The description of a cached view, which also pins down its rows.

use std::num::NonZeroU64;

use alloy::primitives::{Address, B256};
use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::{Deserialize, Serialize};

use crate::cube::{Candidate, Cuboid, Outline};
use crate::error::Result;

const PART_BYTES: u64 = 1 << 20;
/// Well under the 512 MB of a Redis string, whatever the settings.
const MAX_PART_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Hashes the table, the cuboid and the head.
    pub id: B256,
    pub table: Address,
    pub cuboid: Cuboid,
    /// The cuboid in words.
    pub filter: Vec<String>,
    pub dimensions: Vec<String>,
    pub measures: Vec<String>,
    pub head: B256,
    /// How many facts and retractions it covers.
    pub facts: u64,
    pub rows: u64,
    pub bytes: u64,
    /// Microseconds since 1970.
    pub created: i64,
    /// Once packed: the hash of its rows as an Arrow stream, and how many parts that is cut into.
    content: B256,
    pub(super) parts: u64,
    /// Whose it claims to be, if not ours.
    #[serde(skip)]
    pub party: Option<Party>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Party {
    pub account: Address,
    pub(super) namespace: String,
}

/// How a large view is split over several values.
#[derive(Clone, Copy, Debug)]
pub enum Slicing {
    Rows(NonZeroU64),
    /// By size: the true one, or that of so many bytes a row.
    Size {
        row_bytes: Option<NonZeroU64>,
    },
}

impl Entry {
    pub fn new(
        table: Address,
        cuboid: Cuboid,
        (head, facts): (B256, u64),
        rows: &RecordBatch,
    ) -> Self {
        let Outline { measures, dimensions, filter } = cuboid.outline();
        let sizes =
            rows.columns().iter().filter_map(|array| array.to_data().get_slice_memory_size().ok());
        Self {
            id: hash(serde_json::json!([table, cuboid, head]).to_string().as_bytes()),
            table,
            filter,
            dimensions,
            measures,
            cuboid,
            head,
            facts,
            rows: rows.num_rows() as u64,
            bytes: sizes.sum::<usize>() as u64,
            created: chrono::Utc::now().timestamp_micros(),
            content: B256::ZERO,
            parts: 0,
            party: None,
        }
    }

    pub fn outline(&self) -> Outline {
        let Self { measures, dimensions, filter, .. } = self;
        Outline {
            measures: measures.clone(),
            dimensions: dimensions.clone(),
            filter: filter.clone(),
        }
    }

    pub fn candidate(&self) -> Candidate<'_> {
        Candidate { cuboid: &self.cuboid, facts: self.facts, rows: self.rows }
    }

    /// The entry as it is stored, and its rows as an Arrow stream.
    pub(super) fn packed(&self, rows: &RecordBatch, slicing: Slicing) -> Result<(Self, Vec<u8>)> {
        let stream = Vec::with_capacity(self.bytes as usize + 4096);
        let mut writer = StreamWriter::try_new(stream, rows.schema_ref())?;
        writer.write(rows)?;
        let stream = writer.into_inner()?;
        let size = stream.len() as u64;
        let parts = match slicing {
            Slicing::Rows(each) => self.rows.div_ceil(each.get()),
            Slicing::Size { row_bytes } => row_bytes
                .map_or(size, |each| self.rows.saturating_mul(each.get()))
                .div_ceil(PART_BYTES),
        };
        let parts = parts.min(self.rows).max(size.div_ceil(MAX_PART_BYTES));
        Ok((Self { content: hash(&stream), parts, ..self.clone() }, stream))
    }

    /// `None` unless `stream` is the very one that was packed.
    pub(super) fn unpack(&self, stream: &[u8]) -> Result<Option<RecordBatch>> {
        if hash(stream) != self.content {
            return Ok(None);
        }
        Ok(StreamReader::try_new(stream, None)?.next().transpose()?)
    }

    pub(super) fn to_json(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }

    /// Stands on chain for a packed entry, and through it for its rows.
    pub fn digest(&self) -> B256 {
        hash(&self.to_json())
    }
}

fn hash(bytes: &[u8]) -> B256 {
    blake3::hash(bytes).as_bytes().into()
}
