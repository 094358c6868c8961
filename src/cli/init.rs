//! Prints a template guessed from a file. It needs no server.

use std::path::PathBuf;

use super::grid::printable;
use super::load::format_of;
use super::print;
use crate::error::{Error, Result};
use crate::ingest::{self, Input, ReadOptions};

#[derive(clap::Args)]
pub struct Options {
    file: PathBuf,
    /// The table's name, if not the file's
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    read: ReadOptions,
}

/// The template goes to stdout, and what a person should check about it to stderr.
pub fn run(Options { file, name, read }: Options) -> Result<()> {
    let guessed = || {
        let format = format_of(&file)?;
        if !file.is_file() {
            return Err(Error::invalid("it is read more than once, so it cannot be a pipe"));
        }
        ingest::guess(&file, &Input::file(format, &file).with_options(read))
    };
    let mut guess = guessed().map_err(|error| error.within(file.display()))?;
    guess.template.name = name.unwrap_or(guess.template.name);
    print(format!("{:#}\n", guess.template.checked()?.to_json()).as_bytes())?;
    guess.notes.iter().for_each(|note| eprintln!("{}", printable(note)));
    eprintln!(
        "Guessed from {} rows. Check the types and the key: a deployed table keeps them.",
        guess.rows
    );
    Ok(())
}
