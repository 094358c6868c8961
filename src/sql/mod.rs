//! SQL to queries. DataFusion parses and plans a statement, and its plan is then read as a
//! grouping, which goes to the same planner as a named view does.

mod context;
mod lower;
mod statement;

use arrow::compute::SortOptions;
pub use statement::Statement;

use crate::error::{Error, Result};
use crate::schema::{Column, Grouping, Template, Type, ViewQuery, fold_case};

const FORM: &str = "a query has the form SELECT columns and count, sum, min, max or avg of columns \
    FROM one table, then GROUP BY, ORDER BY, LIMIT and OFFSET";

/// A checked query over one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Absent if the query lists facts.
    pub grouping: Option<Grouping>,
    /// Positions among the grouping's fields and measures, or among the table's columns.
    pub outputs: Vec<usize>,
    /// The name and type of each output.
    pub headings: Vec<(String, Type)>,
    pub order: Vec<(usize, SortOptions)>,
    pub offset: u64,
    pub limit: Option<u64>,
}

impl Query {
    /// Every column of every fact.
    pub fn of_facts(columns: &[Column]) -> Self {
        Self {
            grouping: None,
            outputs: (0..columns.len()).collect(),
            headings: columns.iter().map(|column| (column.name.clone(), column.ty)).collect(),
            order: Vec::new(),
            offset: 0,
            limit: None,
        }
    }

    /// The fields, then the measures.
    fn of_grouping(grouping: Grouping, columns: &[Column]) -> Result<Self> {
        let fields =
            grouping.fields.iter().map(|&at| Ok((columns[at].name.clone(), columns[at].ty)));
        let measures = (grouping.measures.iter())
            .map(|measure| Ok((measure.name(columns), measure.result_type(columns)?)));
        let headings: Vec<_> = fields.chain(measures).collect::<Result<_>>()?;
        let outputs = (0..headings.len()).collect();
        Ok(Self { grouping: Some(grouping), outputs, headings, ..Self::of_facts(&[]) })
    }

    pub fn of_view(view: &ViewQuery, template: &Template) -> Result<Self> {
        match view {
            ViewQuery::Declared(view) => {
                Self::of_grouping(view.grouping(template)?, &template.columns)
            }
            ViewQuery::Sql(sql) => {
                let statement = Statement::parse(sql)?;
                if statement.table() != fold_case(&template.name) {
                    return Err(Error::invalid("a view must select from its own table"));
                }
                statement.plan(template)
            }
        }
    }
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{what} is not supported; {FORM}"))
}
