//! Lays text out as a table for a terminal.

use std::borrow::Cow;
use std::iter::{once, repeat_n};

use rustyline::GraphemeClusterMode;

const PAGE_ROWS: usize = 1000;
/// A longer cell sticks out, so that one huge value does not pad every row.
const MAX_COLUMN_WIDTH: usize = 1000;

pub struct Grid {
    /// The cells end to end, the header's first.
    text: String,
    /// Where each cell starts, then where the last one ends.
    bounds: Vec<usize>,
    widths: Vec<usize>,
    rows: usize,
}

impl Grid {
    pub fn new(header: impl IntoIterator<Item = String>) -> Self {
        let header: Vec<_> = header.into_iter().collect();
        let widths = vec![0; header.len()];
        let mut grid = Self { text: String::new(), bounds: vec![0], widths, rows: 0 };
        grid.push_row(header);
        grid
    }

    pub fn push_row(&mut self, row: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut cells = row.into_iter();
        for column_width in &mut self.widths {
            if let Some(cell) = cells.next() {
                let shown = printable(cell.as_ref());
                *column_width = width(&shown).clamp(*column_width, MAX_COLUMN_WIDTH);
                self.text.push_str(&shown);
            }
            self.bounds.push(self.text.len());
        }
        self.rows += 1;
    }

    /// The table's text, in parts of whole lines.
    pub fn pages(&self) -> impl Iterator<Item = String> {
        let dashes: Vec<_> = self.widths.iter().map(|width| "-".repeat(width + 2)).collect();
        let rule = format!("+{}+\n", dashes.join("+"));
        let head = format!("{rule}{}+{}+\n", self.lines(0..1), "=".repeat(rule.len() - 3));
        let page = |first: usize| self.lines(first..self.rows.min(first + PAGE_ROWS));
        once(head).chain((1..self.rows).step_by(PAGE_ROWS).map(page)).chain(once(rule))
    }

    fn lines(&self, rows: std::ops::Range<usize>) -> String {
        let mut lines = String::new();
        for row in rows {
            let cells = self.bounds[row * self.widths.len()..].windows(2);
            for (column_width, bounds) in self.widths.iter().zip(cells) {
                let cell = &self.text[bounds[0]..bounds[1]];
                lines.push_str("| ");
                lines.push_str(cell);
                lines.extend(repeat_n(' ', 1 + column_width.saturating_sub(width(cell))));
            }
            lines.push_str("|\n");
        }
        lines
    }
}

/// How many of a terminal's columns printable text takes.
pub fn width(text: &str) -> usize {
    // The measure is a `u16`, and panics beyond it.
    if text.is_ascii() || text.len() > u16::MAX.into() {
        return text.len();
    }
    GraphemeClusterMode::Unicode.width(text).into()
}

/// Escapes control characters, which a terminal would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for each in text.chars() {
        if each.is_control() { shown.extend(each.escape_default()) } else { shown.push(each) }
    }
    shown.into()
}
