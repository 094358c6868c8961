//! Finds the row that is most like a header, and with it the separator or the sheet.

use std::collections::HashSet;

use super::names::Use;
use super::{Head, Heads, Layout, Line, Names, Source};
use crate::error::{Error, Result};
use crate::ingest::formats::xlsx::which_sheet;

/// How many rows, blank ones aside, may stand above the header.
pub const MAX_TITLE_ROWS: usize = 20;

/// A row that names at least one column.
pub struct Header {
    source: Source,
    pub line: Line,
    /// How many columns it names, and how many fields that are left out.
    known: usize,
    /// Whether it is among the lines that the option `skip` leaves out.
    pub is_skipped: bool,
    /// The most values in any row above it.
    widest_above: usize,
}

pub struct Search {
    /// The first row, in any head, that names the most columns. One that names several and nothing
    /// else goes before any other.
    pub best: Option<Header>,
    pub heads: Vec<Head>,
}

impl Search {
    pub fn run(names: &Names<'_>, heads: Heads<'_>) -> Result<Self> {
        let (mut search, mut sheets) = (Self { best: None, heads: Vec::new() }, Vec::new());
        for head in heads {
            let head = head?;
            let (found, sheet) = (best_in(names, &head), head.source.sheet());
            let is_settled = sheet.is_none() && is_whole(names, found.as_ref());
            sheets.extend(sheet.zip(found.as_ref().map(|header| header.known)));
            if Header::rank(found.as_ref()) > Header::rank(search.best.as_ref()) {
                search.best = found;
            }
            search.heads.push(head);
            if is_settled {
                break;
            }
        }
        // Another month's sheet may have a column more or less. One word in some notes is no table.
        let most = sheets.iter().map(|&(_, known)| known).max().unwrap_or(0);
        sheets.retain(|&(_, known)| 2 * known >= most && known >= most.min(2));
        if sheets.len() > 1 {
            let names = sheets.into_iter().map(|(name, _)| name).collect();
            return Err(which_sheet("several sheets have the table's columns", names));
        }
        Ok(search)
    }

    /// Why the file cannot be read, if it cannot in any dialect. Under the wrong separator, a sound
    /// file can look broken too.
    pub fn fault(&self) -> Option<Error> {
        let fault = |head: &Head| head.rows.iter().find_map(|line| line.fault.clone());
        self.heads.iter().map(fault).collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}

/// Whether no other row could be a better header.
fn is_whole(names: &Names<'_>, header: Option<&Header>) -> bool {
    Header::rank(header) >= (true, names.template.columns.len())
}

fn best_in(names: &Names<'_>, head: &Head) -> Option<Header> {
    let mut best = None;
    for (lines, is_skipped) in [(&head.skipped, true), (&head.rows, false)] {
        let mut widest_above = 0;
        for line in lines {
            let uses = names.uses(&line.cells);
            let named = || uses.iter().enumerate().filter(|&(field, _)| !line.is_empty(field));
            let columns = named().filter_map(|(_, used)| match used {
                Use::Column(position) => Some(position),
                _ => None,
            });
            let left_out = named().filter(|(_, used)| **used == Use::LeftOut).count();
            let row = Header {
                source: head.source.spaced_if(line.is_spaced),
                line: line.clone(),
                known: columns.collect::<HashSet<_>>().len() + left_out,
                is_skipped,
                widest_above,
            };
            widest_above = widest_above.max(row.values());
            if Header::rank(Some(&row)) > Header::rank(best.as_ref()) {
                best = Some(row);
            }
            if is_whole(names, best.as_ref()) {
                return best;
            }
        }
    }
    best
}

impl Header {
    pub fn values(&self) -> usize {
        self.line.values()
    }

    fn rank(header: Option<&Self>) -> (bool, usize) {
        header.map_or((false, 0), |row| (row.known > 1 && row.names_only_columns(), row.known))
    }

    pub fn names_only_columns(&self) -> bool {
        self.values() == self.known
    }

    /// Tells a header with some wrong names from a fact that happens to hold a column's name.
    pub fn is_likely(&self) -> bool {
        let starts_with_digit =
            |name: &String| name.trim_start().starts_with(|first: char| first.is_ascii_digit());
        self.widest_above < self.values() && !self.line.cells.iter().any(starts_with_digit)
    }

    pub fn layout(&self, names: &Names<'_>) -> Result<Layout> {
        // A name in another encoding is the cause, where an unknown column is only the effect.
        if let Some(fault) = self.line.fault.clone().filter(|fault| fault.option.is_some()) {
            return Err(fault);
        }
        let layout =
            Layout::new(names, &self.line.names(&self.source), self.source.clone(), "the header")?;
        // A title is narrower than the table. Anything else may be facts, which must not be dropped.
        if self.widest_above >= self.known && !self.is_skipped {
            let line = self.line.number;
            return Err(Error::invalid(format!(
                "the column names are on line {line}, below a row that may be data; put them first, or set the option `skip` to {}",
                line - 1
            ))
            .settled_by("skip", [(line - 1).to_string()]));
        }
        Ok(Layout { has_header: true, skipped: self.line.number, ..layout })
    }
}
