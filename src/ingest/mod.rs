//! Files to typed batches, on every core and in bounded memory.
//!
//! ```text
//! input -> layout (format, header, columns) -> pieces -> blocks of cells -> typed batches
//!                                              in turn   `-------- in parallel --------'
//! ```
//!
//! Every format becomes the same blocks of text cells, so a value means the same in all of them.

mod block;
mod dates;
mod formats;
mod grid;
mod guess;
mod input;
mod layout;
mod numbers;
mod options;
mod parallel;
mod plain;
mod preview;
mod reader;
mod rows;
mod spelling;
mod totals;
mod typing;
mod values;

pub use dates::DateOrder;
pub use formats::Format;
pub use guess::{Guess, guess};
pub use input::{Input, MAX_INPUT_BYTES};
pub use numbers::DecimalMark;
pub use options::{ReadOptions, Totals};
pub use preview::Preview;
pub use reader::{read, read_past_faults};
pub use rows::{Rows, parse_texts};

use crate::error::Error;

/// The longest row, as it stands in the input.
const MAX_ROW_BYTES: usize = 16 << 20;
/// A batch ends once its text and bytes pass this, which keeps its chunk within the ledger's limits.
const BATCH_TEXT_BYTES: usize = 8 << 20;

fn row_too_long() -> Error {
    Error::too_large("it is longer than 16 MiB")
}

#[cfg(test)]
mod tests;
