//! Finds a CSV file's separator and header row.

use std::collections::HashSet;
use std::io::BufRead;

use super::records::Records;
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::schema::{Template, fold_case};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows, blank ones aside, may stand above the header.
const MAX_TITLE_ROWS: usize = 20;

pub struct Layout {
    pub separator: u8,
    /// Whether the header has a space after each separator, and so the rows too.
    spaced: bool,
    /// The field of each of the table's columns, if the file has it.
    pub fields: Vec<Option<usize>>,
    /// The number of fields up to the last named one.
    pub width: usize,
    pub unnamed: Vec<usize>,
    rows_above: usize,
}

struct Candidate {
    separator: u8,
    spaced: bool,
    rows_above: usize,
    names: Vec<String>,
    known: usize,
    /// Whether it names several columns and nothing else.
    is_clean: bool,
    /// The most values in any row above it.
    widest_above: usize,
}

impl Layout {
    /// The header is the first row, under any separator, that names the most columns; a clean one
    /// goes before any other.
    pub fn find(template: &Template, input: &Input) -> Result<Self> {
        let columns: HashSet<_> =
            template.columns.iter().map(|each| fold_case(&each.name)).collect();
        let mut best: Option<Candidate> = None;
        let mut faults = Vec::new();
        for separator in SEPARATORS {
            let mut records = Records::new(input.open()?, separator, false);
            let mut widest_above = 0;
            for rows_above in 0..=MAX_TITLE_ROWS {
                let record = records.next().map_err(|error| faults.push(error));
                let Ok(Some(record)) = record else { break };
                let names = || record.fields().map(str::trim);
                let folded: HashSet<_> = names().map(fold_case).collect();
                let known = folded.intersection(&columns).count();
                let is_clean =
                    known > 1 && names().filter(|name| !name.is_empty()).count() == known;
                if (is_clean, known)
                    > best.as_ref().map_or((false, 0), |best| (best.is_clean, best.known))
                {
                    let names = names().map(str::to_owned).collect();
                    let spaced = record.fields().skip(1).all(|name| name.starts_with(' '));
                    best = Some(Candidate {
                        separator,
                        spaced,
                        rows_above,
                        names,
                        known,
                        is_clean,
                        widest_above,
                    });
                }
                widest_above = widest_above.max(names().filter(|name| !name.is_empty()).count());
            }
        }
        let no_header = || {
            let names: Vec<_> = template.columns.iter().map(|each| each.name.as_str()).collect();
            Error::invalid(format!("no header row names any of the columns: {}", names.join(", ")))
        };
        // Under the wrong separator, a sound file can look broken too.
        let unreadable = faults.first().filter(|_| faults.len() == SEPARATORS.len()).cloned();
        best.ok_or_else(|| unreadable.unwrap_or_else(no_header))?.layout(template)
    }

    /// The records below the header.
    pub fn rows<'a>(&self, input: &'a Input) -> Result<Records<impl BufRead + Send + use<'a>>> {
        let mut records = Records::new(input.open()?, self.separator, self.spaced);
        for _ in 0..=self.rows_above {
            records.next()?;
        }
        Ok(records)
    }
}

impl Candidate {
    fn layout(self, template: &Template) -> Result<Layout> {
        let width = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let mut fields = vec![None; template.columns.len()];
        let mut unnamed = Vec::new();
        for (field, name) in self.names[..width].iter().enumerate() {
            if name.is_empty() {
                unnamed.push(field);
            } else if fields[template.position(name)?].replace(field).is_some() {
                return Err(Error::invalid("it is in the header twice").in_column(name));
            }
        }
        // A title is narrower than the table. Anything else may be facts, which must not be dropped.
        if self.widest_above >= self.known {
            return Err(Error::invalid(format!(
                "the column names are in row {}, below a row that may be data; put them first",
                self.rows_above + 1
            )));
        }
        let Self { separator, spaced, rows_above, .. } = self;
        Ok(Layout { separator, spaced, fields, width, unnamed, rows_above })
    }
}
