//! Says in words how new facts are at odds with a table's keys and hierarchies.

use arrow::array::RecordBatch;

use super::keys::Clash;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::schema::{Template, TextWriter};

/// `batches` have the template's ruled columns, and `clashes` are sorted by row. Each gives its fact's
/// position among the batches, and its fault.
pub fn explain(
    template: &Template,
    mut batches: impl Iterator<Item = Result<RecordBatch>>,
    clashes: &[Clash],
) -> Result<Vec<(u64, Error)>> {
    let (mut first, mut faults) = (0, Vec::new());
    let mut waiting = clashes.iter().filter_map(|&clash| Some((clash.row()?, clash))).peekable();
    while waiting.peek().is_some() {
        let missing = || Error::internal("a key clashed in a row past the end of the input");
        let facts = batches.next().ok_or_else(missing)??;
        let end = first + facts.num_rows() as u64;
        while let Some((row, clash)) = waiting.next_if(|&(row, _)| row < end) {
            faults.push((row, fault(template, clash, &facts, (row - first) as usize)));
        }
        first = end;
    }
    Ok(faults)
}

/// `facts` has the template's ruled columns.
fn fault(template: &Template, clash: Clash, facts: &RecordBatch, row: usize) -> Error {
    let (ruled, name) = (template.ruled_columns(), |at: usize| template.columns[at].name.as_str());
    let value = |at: usize| {
        let values = facts.column(ruled.partition_point(|&each| each < at));
        quoted(&TextWriter::new(template.columns[at].ty, values).text(row))
    };
    let (column, message) = if let Clash::Link { columns: (finer, coarser), landed, .. } = clash {
        let place = if landed { "the table" } else { "another row" };
        let (value, finer, coarser) = (value(finer), name(finer), name(coarser));
        let rule = format!("a hierarchy gives each {finer} one {coarser}");
        (coarser.to_owned(), format!("{rule}, and {value} has a different one in {place}"))
    } else {
        let (names, values): (Vec<_>, Vec<_>) =
            template.primary_key().into_iter().map(|at| (name(at), value(at))).unzip();
        let place =
            if clash.is_with_landed() { "already in the table" } else { "also in another row" };
        (names.join(", "), format!("the primary key {} is {place}", values.join(", ")))
    };
    Error::new(ErrorKind::Conflict, message).in_column(&column)
}
