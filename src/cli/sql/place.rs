//! Places in a statement, by line and column as the tokenizer counts them.

use datafusion::sql::sqlparser::tokenizer::Location;

use crate::cli::grid::{printable, width};

/// The byte at `location`, or the end of its line.
pub fn offset(text: &str, location: Location) -> usize {
    let mut lines = text.split_inclusive('\n');
    let above: usize =
        lines.by_ref().take(location.line.saturating_sub(1) as usize).map(str::len).sum();
    let before =
        lines.next().unwrap_or_default().chars().take(location.column.saturating_sub(1) as usize);
    above + before.map(char::len_utf8).sum::<usize>()
}

/// The line of `statement` that an error's "line L, column C" is about, over a caret.
pub fn excerpt(statement: &str, message: &str) -> Option<String> {
    let (line, column) = message.split("line ").skip(1).find_map(|rest| {
        let (line, rest) = rest.split_once(", column ")?;
        let column = rest.split(|each: char| !each.is_ascii_digit()).next()?;
        Some((line.parse::<usize>().ok()?, column.parse().ok()?))
    })?;
    let text = statement.lines().nth(line.checked_sub(1)?)?.replace('\t', " ");
    let before = printable(&text[..offset(&text, Location::new(1, column))]);
    Some(format!("  {}\n  {}^", printable(&text), " ".repeat(width(&before))))
}
