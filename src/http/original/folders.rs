//! The folders, under the working directory, in which the routes find files.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, ErrorKind, Result, quoted};
use crate::schema::Template;

/// A template is at most a small part of this.
const MAX_TEMPLATE_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy)]
pub struct Folder {
    path: &'static str,
    extension: &'static str,
}

pub const TEMPLATES: Folder = Folder { path: "templates", extension: ".json" };
pub const CONTRACTS: Folder = Folder { path: "contracts", extension: ".sol" };
pub const DATA_SETS: Folder = Folder { path: "test_data/benchmarks", extension: ".json" };

impl Folder {
    /// Where a file of this name would be. The extension may be left off.
    pub fn place(self, name: &str) -> Result<PathBuf> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(self.outside(name));
        }
        Ok(Path::new(self.path).join(format!("{}{}", self.stem(name), self.extension)))
    }

    /// A file that is really in the folder, and not just linked from it.
    pub fn find(self, name: &str) -> Result<PathBuf> {
        let missing = || {
            Error::new(ErrorKind::NotFound, format!("{}/ has no file {}", self.path, quoted(name)))
        };
        let path = self
            .place(name)?
            .canonicalize()
            .ok()
            .filter(|path| path.is_file())
            .ok_or_else(missing)?;
        if path.starts_with(Path::new(self.path).canonicalize()?) {
            Ok(path)
        } else {
            Err(self.outside(name))
        }
    }

    pub fn stem(self, name: &str) -> &str {
        name.strip_suffix(self.extension).unwrap_or(name)
    }

    /// Sorted, and empty if there is no such folder.
    pub fn names(self) -> Vec<String> {
        let files = std::fs::read_dir(self.path).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            files.filter_map(|file| file.file_name().into_string().ok()).collect();
        names.retain(|name| name.ends_with(self.extension));
        names.sort();
        names
    }

    fn outside(self, name: &str) -> Error {
        Error::invalid(format!("the name {} reaches outside {}/", quoted(name), self.path))
    }
}

/// A template file as it is now, and its bytes.
pub fn template(name: &str) -> Result<(Template, Vec<u8>)> {
    let path = TEMPLATES.find(name)?;
    if path.metadata()?.len() > MAX_TEMPLATE_BYTES {
        return Err(Error::too_large(format!(
            "the template {} is larger than 2 MiB",
            quoted(name)
        )));
    }
    let json = std::fs::read(path)?;
    Ok((Template::from_json(&json).map_err(|error| error.within(quoted(name)))?, json))
}
