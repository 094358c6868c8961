//! Writes CSV in which empty text differs from NULL and no text runs as a formula. CSV libraries
//! quote by a field's bytes alone, so they can do neither.

pub fn push_line<T>(
    out: &mut Vec<u8>,
    fields: impl IntoIterator<Item = T>,
    mut push_field: impl FnMut(T, &mut Vec<u8>),
) {
    for (position, field) in fields.into_iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        push_field(field, out);
    }
    out.push(b'\n');
}

/// Text that a spreadsheet would run gets a leading apostrophe.
pub fn push(text: &[u8], out: &mut Vec<u8>) {
    let is_number =
        || str::from_utf8(text).is_ok_and(|text| text.parse().is_ok_and(f64::is_finite));
    let first = text.trim_ascii_start().first();
    let is_formula = first.is_some_and(|first| b"=+-@".contains(first)) && !is_number();
    let is_quoted = text.is_empty() || text.iter().any(|byte| b"\",;\t\r\n".contains(byte));
    out.extend(is_quoted.then_some(b'"'));
    out.extend(is_formula.then_some(b'\''));
    for &byte in text {
        out.extend((byte == b'"').then_some(b'"'));
        out.push(byte);
    }
    out.extend(is_quoted.then_some(b'"'));
}
