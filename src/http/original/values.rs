//! Rows as the original wrote them: objects, with numbers as JavaScript prints them.

use arrow::array::Array;

use crate::http::encode::json_cell;
use crate::schema::Type;
use crate::warehouse::AnswerColumn;

/// A double holds any number of this many digits.
const SAFE_DIGITS: usize = 15;

pub type Cell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Group keys are compared as text, so 1311.0 must be `1311` and 12.30 `12.3`. A number that a double
/// cannot hold stays a string.
pub fn cell(column: &AnswerColumn) -> Cell<'_> {
    let (plain, writer) = (json_cell(column), column.writer());
    if !matches!(
        column.ty,
        Type::Double | Type::Decimal { .. } | Type::Uint256 | Type::Int256 | Type::Int320
    ) {
        return Box::new(plain);
    }
    Box::new(move |row, out| {
        if column.values.is_null(row) {
            return plain(row, out);
        }
        let start = out.len();
        writer.write(row, out);
        let text = &out[start..];
        if text.contains(&b'.') && !text.contains(&b'e') {
            let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
            out.truncate(out.len() - zeros);
            out.pop_if(|last| *last == b'.');
        }
        let digits = out[start..].iter().filter(|byte| byte.is_ascii_digit());
        if column.ty != Type::Double
            && digits.skip_while(|&&digit| digit == b'0').count() > SAFE_DIGITS
        {
            out.truncate(start);
            plain(row, out);
        }
    })
}

/// Writes some of an answer's columns as the members of an object.
pub struct Members<'a>(Vec<(String, &'a AnswerColumn, Cell<'a>)>);

impl<'a> Members<'a> {
    pub fn new<'n>(named: impl Iterator<Item = (&'n str, &'a AnswerColumn)>) -> Self {
        Self(
            named
                .map(|(name, column)| {
                    (format!("{}:", serde_json::json!(name)), column, cell(column))
                })
                .collect(),
        )
    }

    pub fn write_object(&self, row: usize, with_nulls: bool, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, _, cell) in
            self.0.iter().filter(|(_, column, _)| with_nulls || column.values.is_valid(row))
        {
            out.extend_from_slice(key.as_bytes());
            cell(row, out);
            out.push(b',');
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }
}
