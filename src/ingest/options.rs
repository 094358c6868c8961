//! What a user can say about a file that does not say it itself.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{DateOrder, DecimalMark};

/// Settles what a file leaves ambiguous.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args, IntoParams)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Reading options")]
#[into_params(parameter_in = Query)]
pub struct ReadOptions {
    /// The decimal mark, where 1,234 could be either
    #[arg(long)]
    #[param(inline)]
    pub decimal: Option<DecimalMark>,
    /// The order of day and month, where 01/02/2024 could be either
    #[arg(long)]
    #[param(inline)]
    pub dates: Option<DateOrder>,
    /// The earliest year that two digits stand for: with 1950, 50 is 1950 and 49 is 2049
    #[arg(long, value_name = "FIRST")]
    #[param(maximum = 9999)]
    pub years: Option<u16>,
    /// The character between a CSV file's fields, or \t; without it a comma, semicolon, tab or bar
    #[arg(long, value_name = "CHARACTER")]
    pub delimiter: Option<String>,
    /// The character around a CSV file's fields, if not a double quote; empty if there is none
    #[arg(long, value_name = "CHARACTER")]
    pub quote: Option<String>,
    /// The encoding of text that is not UTF-8 and has no byte order mark, such as windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The sheet of a workbook that holds the facts
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// How many lines at the top of a CSV file or sheet hold no facts
    #[arg(long, value_name = "LINES")]
    pub skip: Option<u32>,
    /// Whether a last row that is labelled as a total is left out
    #[arg(long)]
    #[param(inline)]
    pub totals: Option<Totals>,
    /// The order of a CSV file or sheet that may have no header: names between commas, or * for the table's
    #[arg(long, value_name = "NAMES")]
    pub columns: Option<String>,
    /// The file's names that are not the table's, like {"Unit price": "price"}; null leaves one out
    #[arg(long, value_name = "JSON")]
    pub rename: Option<String>,
    /// One more spelling of NULL, which holds in text columns too
    #[arg(long, value_name = "TEXT")]
    pub null: Option<String>,
}

/// What to do with a last row that is labelled as a total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Totals {
    /// Leave it out
    Skip,
    /// It is a fact
    Keep,
}
