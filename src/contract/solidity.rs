//! Renders a template as Solidity.

use std::collections::HashSet;

use askama::Template as _;

use crate::codec;
use crate::error::{Error, Result};
use crate::schema::{Column, Template, Type};

/// Words that solc reserves but solang-parser's lexer does not.
const RESERVED: &str = "after alias apply auto byte copyof define final fixed gwei ether wei hex \
    implements in inline macro match mutable null of partial promise reference relocatable sealed \
    seconds minutes hours days weeks years sizeof static supports typedef typeof ufixed unicode var \
    this super _ at error layout transient nulls";

#[derive(askama::Template)]
#[template(path = "table.sol", escape = "none")]
struct Source {
    ledger: &'static str,
    label: String,
    name: String,
    fields: Vec<Field>,
    format: u8,
}

struct Field {
    identifier: String,
    solidity_type: &'static str,
    label: String,
    meaning: String,
}

/// The table's contract, its row struct and a library that appends rows, as one source file.
pub fn solidity(template: &Template) -> Result<String> {
    let mut taken = HashSet::new();
    let source = Source {
        ledger: include_str!("../../contracts/FactLedger.sol"),
        label: comment_text(&template.name),
        name: identifier(template.struct_name.as_ref().unwrap_or(&template.name)),
        fields: template.columns.iter().map(|column| field(column, &mut taken)).collect(),
        format: codec::ABI_FORMAT,
    };
    let source = source.render().map_err(Error::internal)? + "\n";
    match solang_parser::parse(&source, 0) {
        Ok(_) => Ok(source),
        Err(faults) => Err(Error::internal(format!("the Solidity does not parse: {faults:?}"))),
    }
}

fn field(column: &Column, taken: &mut HashSet<String>) -> Field {
    let mut identifier = identifier(&column.name);
    let is_reserved = |word: &str| {
        solang_parser::lexer::is_keyword(word)
            || RESERVED.split(' ').any(|reserved| reserved == word)
            || (word.trim_start_matches('u').strip_prefix("fixed"))
                .is_some_and(|size| size.ends_with(|last: char| last.is_ascii_digit()))
    };
    while is_reserved(&identifier) || !taken.insert(identifier.clone()) {
        identifier.push('_');
    }
    let (solidity_type, unit) = match column.ty {
        Type::Boolean => ("bool", ""),
        Type::Int => ("int32", ""),
        Type::BigInt => ("int64", ""),
        Type::Decimal { .. } => ("int128", " without its point"),
        Type::Double => ("uint64", " as IEEE 754 bits"),
        Type::Text => ("string", ""),
        Type::Date => ("int32", " in days since 1970"),
        Type::Timestamp => ("int64", " in microseconds since 1970"),
        Type::Address => ("address", ""),
        Type::Bytes => ("bytes", ""),
        Type::Uint256 => ("uint256", ""),
        Type::Int256 | Type::Integer | Type::Int320 => ("int256", ""),
    };
    let meaning = format!("{}{unit}", column.ty);
    Field { identifier, solidity_type, label: comment_text(&column.name), meaning }
}

fn identifier(name: &str) -> String {
    let word = name.replace(|each: char| !each.is_ascii_alphanumeric(), "_");
    if word.starts_with(|first: char| first.is_ascii_digit()) { format!("_{word}") } else { word }
}

/// solc acts on some text even inside comments: licence tags, direction marks and line ends.
fn comment_text(name: &str) -> String {
    let escaped = |each: char| match each {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | ' ' => each.to_string(),
        _ => each.escape_unicode().to_string(),
    };
    name.chars().map(escaped).collect()
}
