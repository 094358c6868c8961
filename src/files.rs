//! Replaces small files in one step, so that a crash leaves the old content or the new.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Error, Result};

/// What a file needs beyond being whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    None,
    /// Only its owner can read it, and it survives a power cut.
    PrivateAndSynced,
}

pub fn replace(path: &Path, content: &[u8], care: Care) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(if care == Care::None { 0o666 } else { 0o600 });
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    let sync = |file: &File| if care == Care::None { Ok(()) } else { file.sync_all() };
    file.write_all(content)?;
    sync(file.as_file())?;
    file.persist(path).map_err(Error::internal)?;
    Ok(sync(&File::open(folder)?)?)
}
