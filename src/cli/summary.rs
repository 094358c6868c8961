//! Puts into words what a statement did, how its answer was got, and what that is true of.

use std::fmt::{self, Display};

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    table: String,
    view: Option<View>,
    delta_facts: u64,
    cost: Value,
}

#[derive(Deserialize)]
struct View {
    dimensions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AsOf {
    table: String,
    facts: u64,
    block: u64,
    skipped_commits: Option<u64>,
}

#[derive(Deserialize)]
pub struct Effect {
    command: String,
    rows: Option<u64>,
}

impl Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes_rows = matches!(self.command.as_str(), "INSERT" | "UPDATE" | "DELETE");
        match self.rows.filter(|&rows| changes_rows || rows > 0) {
            Some(rows) => write!(out, "{}: {}", self.command, counted(rows, "row")),
            None => write!(out, "{}: done", self.command),
        }
    }
}

impl Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(view) = &self.view {
            write!(out, "the cached view ({}) and ", view.dimensions.join(", "))?;
        }
        write!(out, "{}, cost {}", counted(self.delta_facts, "fact"), self.cost)
    }
}

/// How many rows were read, and from where. Tables are named when there are several.
pub fn reading(rows: u64, plans: &[Plan]) -> String {
    let rows = counted(rows, "row");
    match plans {
        [] => rows,
        [only] => format!("{rows} from {only}"),
        _ => {
            let each: Vec<_> =
                plans.iter().map(|plan| format!("{} [{plan}]", plan.table)).collect();
            format!("{rows} from {}", each.join(" and "))
        }
    }
}

/// A closing clause on the chain's state, if any table was read.
pub fn truth(states: &[AsOf]) -> String {
    let describe = |state: &AsOf| {
        let table = if states.len() > 1 { format!(" of {}", state.table) } else { String::new() };
        let skipped = state
            .skipped_commits
            .map(|count| format!(" ({} skipped)", counted(count, "invalid commit")));
        let (facts, skipped) = (counted(state.facts, "fact"), skipped.unwrap_or_default());
        format!("{facts}{table} at block {}{skipped}", state.block)
    };
    let each: Vec<_> = states.iter().map(describe).collect();
    if each.is_empty() { String::new() } else { format!("; true of {}", each.join(" and ")) }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
