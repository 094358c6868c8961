//! Finds the row of a CSV file that is most like a header, and with it the separator.

use std::collections::HashSet;
use std::io::{BufRead, Read};

use super::dialect::Dialect;
use super::layout::Layout;
use super::records::{Records, skip_lines};
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::schema::{Template, fold_case};

/// How many rows, blank ones aside, may stand above the header.
const MAX_TITLE_ROWS: usize = 20;

/// A row that names at least one column.
pub struct Header {
    dialect: Dialect,
    pub names: Vec<String>,
    /// How many columns it names.
    known: usize,
    /// Whether it is among the lines that the option `skip` leaves out.
    pub is_skipped: bool,
    rows_above: usize,
    /// The most values in any row above it.
    widest_above: usize,
}

pub struct Search {
    /// The first row, in any dialect, that names the most columns. One that names several and
    /// nothing else goes before any other.
    pub best: Option<Header>,
    /// Why the file cannot be read, if it cannot in any dialect.
    pub fault: Option<Error>,
}

impl Search {
    pub fn run(template: &Template, input: &Input, dialects: &[Dialect]) -> Result<Self> {
        let columns = template.columns.iter().map(|each| fold_case(&each.name)).collect();
        let skip = input.options.skip.unwrap_or(0);
        let skipped_bytes = skip_lines(&mut input.open()?, skip)?;
        let mut search = Self { best: None, fault: None };
        let mut faults = Vec::new();
        for &dialect in dialects {
            // Skipped lines need not be CSV, so their faults do not count.
            let skipped = Records::new(input.open()?.take(skipped_bytes), dialect);
            _ = search.scan(&columns, skipped, dialect, true);
            let rest = Records::below(skip, input.open()?, dialect)?;
            faults.extend(search.scan(&columns, rest, dialect, false).err());
        }
        // Under the wrong separator, a sound file can look broken too.
        search.fault = faults.first().filter(|_| faults.len() == dialects.len()).cloned();
        Ok(search)
    }

    fn scan(
        &mut self,
        columns: &HashSet<String>,
        mut records: Records<impl BufRead + Send>,
        dialect: Dialect,
        is_skipped: bool,
    ) -> Result<()> {
        let mut widest_above = 0;
        for rows_above in 0..=MAX_TITLE_ROWS {
            let Some(record) = records.next()? else { break };
            let names: Vec<_> = record.fields().map(|name| name.trim().to_owned()).collect();
            let folded: HashSet<_> = names.iter().map(|name| fold_case(name)).collect();
            let known = folded.intersection(columns).count();
            let dialect = Dialect { spaced: record.is_spaced(), ..dialect };
            let row = Header { dialect, names, known, is_skipped, rows_above, widest_above };
            widest_above = widest_above.max(row.values());
            if row.rank() > self.best.as_ref().map_or((false, 0), Header::rank) {
                self.best = Some(row);
            }
        }
        Ok(())
    }
}

impl Header {
    pub fn values(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    fn rank(&self) -> (bool, usize) {
        (self.known > 1 && self.names_only_columns(), self.known)
    }

    pub fn names_only_columns(&self) -> bool {
        self.values() == self.known
    }

    /// Tells a header with some wrong names from a fact that happens to hold a column's name.
    pub fn is_likely(&self) -> bool {
        let starts_with_digit =
            |name: &String| name.starts_with(|first: char| first.is_ascii_digit());
        self.widest_above < self.values() && !self.names.iter().any(starts_with_digit)
    }

    pub fn layout(&self, template: &Template) -> Result<Layout> {
        let layout = Layout::new(template, &self.names, self.dialect, "the header")?;
        if self.is_skipped {
            return Ok(Layout { has_header: true, ..layout });
        }
        // A title is narrower than the table. Anything else may be facts, which must not be dropped.
        if self.widest_above >= self.known {
            return Err(Error::invalid(format!(
                "the column names are in row {}, below a row that may be data; put them first",
                self.rows_above + 1
            )));
        }
        Ok(Layout { has_header: true, leading_rows: self.rows_above + 1, ..layout })
    }
}
