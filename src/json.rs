//! Reads the small JSON documents that users write: templates, settings and requests.

use std::io::Read;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Drops a byte order mark, and decodes UTF-16 where the mark says so.
pub fn without_bom(bytes: impl Read) -> impl Read {
    decoded(bytes, None)
}

/// Like [`without_bom`], for text that has this encoding unless a mark says otherwise.
pub fn decoded(bytes: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    // Decoding UTF-8 would replace what is not UTF-8, and so hide it.
    let other = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(other).bom_override(true).utf8_passthru(other.is_none()).strip_bom(true);
    decoder.build(bytes)
}

/// An error names the key at fault.
pub fn from_bytes<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    let mut deserializer = serde_json::Deserializer::from_reader(without_bom(json));
    let value = serde_path_to_error::deserialize(&mut deserializer).map_err(Error::invalid)?;
    deserializer.end().map_err(Error::invalid)?;
    Ok(value)
}
