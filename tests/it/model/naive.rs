//! `GROUP BY` over a list of rows, too simple to be wrong.

use std::collections::BTreeMap;

use num_bigint::BigInt;

/// Numbers are whole: a decimal counts hundredths, and a double quarters, which add up exactly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Number(BigInt),
    Text(String),
}

pub type Row = Vec<Option<Cell>>;

pub const COLUMNS: [(&str, &str); 10] = [
    ("a", "int"),
    ("b", "text"),
    ("c", "boolean"),
    ("day", "date"),
    ("who", "address"),
    ("big", "bigint"),
    ("money", "decimal(30,2)"),
    ("x", "double"),
    ("word", "uint256"),
    ("signed", "int256"),
];

/// A function and its column. Without one it is `count(*)`.
pub type Measure = (&'static str, Option<usize>);

pub fn spell(cell: &Cell, column: usize) -> String {
    match (cell, COLUMNS[column].0) {
        (Cell::Text(text), _) => text.clone(),
        (Cell::Number(number), "money") => {
            let (sign, size) = (if *number < BigInt::ZERO { "-" } else { "" }, number.magnitude());
            format!("{sign}{}.{:02}", size / 100_u8, size % 100_u8)
        }
        (Cell::Number(number), "x") => format!("{:?}", double(number) / 4.0),
        (Cell::Number(number), _) => number.to_string(),
    }
}

/// Each group's fields and measures, as text.
pub fn group_by(facts: &[Row], fields: &[usize], measures: &[Measure]) -> Vec<Vec<Option<String>>> {
    let mut groups: BTreeMap<Vec<Option<String>>, Vec<&Row>> = BTreeMap::new();
    if fields.is_empty() {
        groups.insert(Vec::new(), Vec::new());
    }
    for fact in facts {
        let key = fields.iter().map(|&at| fact[at].as_ref().map(|cell| spell(cell, at)));
        groups.entry(key.collect()).or_default().push(fact);
    }
    let row = |(mut row, facts): (Vec<_>, Vec<_>)| {
        row.extend(measures.iter().map(|&measure| aggregate(&facts, measure)));
        row
    };
    groups.into_iter().map(row).collect()
}

fn aggregate(facts: &[&Row], (function, column): Measure) -> Option<String> {
    let Some(column) = column else { return Some(facts.len().to_string()) };
    let values: Vec<&Cell> = facts.iter().filter_map(|fact| fact[column].as_ref()).collect();
    let sum = || {
        let numbers = values.iter().map(|cell| match cell {
            Cell::Number(number) => number.clone(),
            Cell::Text(_) => panic!("text has no sum"),
        });
        numbers.reduce(|total, number| total + number)
    };
    Some(match function {
        "count" => values.len().to_string(),
        "min" => spell(values.iter().min()?, column),
        "max" => spell(values.iter().max()?, column),
        "sum" => spell(&Cell::Number(sum()?), column),
        _ => (double(&spell(&Cell::Number(sum()?), column)) / values.len() as f64).to_string(),
    })
}

pub fn double(number: &impl ToString) -> f64 {
    number.to_string().parse().unwrap()
}
