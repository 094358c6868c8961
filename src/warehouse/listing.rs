//! Lists facts, and puts any query's rows in order.

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::{SortColumn, concat_batches, lexsort_to_indices, take_arrays};

use crate::error::{Error, Result};
use crate::ledger::{Ledger, Snapshot};
use crate::runtime::computing;
use crate::schema::batch_of;
use crate::sql::Query;

/// The most facts that one answer lists, or holds in order to sort.
const MAX_LISTED_FACTS: u64 = 1_000_000;
const MAX_LISTED_BYTES: usize = 1 << 30;

/// The outputs of a query without a grouping, and how many facts were read for them.
pub async fn list(
    ledger: &Ledger,
    snapshot: &Snapshot,
    query: &Query,
) -> Result<(Vec<ArrayRef>, u64)> {
    let total = snapshot.position.facts;
    let end = query.offset.saturating_add(query.limit.unwrap_or(u64::MAX)).min(total);
    // Unordered, only the page itself is read. Ordered, every fact is, and the first `end` are held.
    let (first, last) =
        if query.order.is_empty() { (query.offset.min(end), end) } else { (0, total) };
    if end - first > MAX_LISTED_FACTS {
        let limit =
            format!("an answer lists at most {MAX_LISTED_FACTS} facts; use LIMIT and OFFSET");
        return Err(Error::too_large(limit));
    }
    let mut wanted: Vec<_> =
        query.order.iter().map(|(at, _)| *at).chain(query.outputs.clone()).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let renumber = |column: usize| wanted.partition_point(|&each| each < column);
    let mut query = Query {
        outputs: query.outputs.iter().map(|&at| renumber(at)).collect(),
        order: query.order.iter().map(|&(at, options)| (renumber(at), options)).collect(),
        offset: query.offset.min(end) - first,
        ..query.clone()
    };
    let empty = wanted.iter().map(|&at| new_empty_array(&ledger.columns[at].ty.arrow()));
    let mut held = vec![batch_of(empty.collect(), 0)?];
    let joined = |held: &[RecordBatch]| concat_batches(held[0].schema_ref(), held);
    let (scan, mut held_bytes) = (ledger.scan(first..last, snapshot).await?, 0);
    computing(last - first, || {
        for chunk in &scan.chunks {
            query.offset += first.saturating_sub(chunk.first_fact);
            let facts = scan.read(chunk, &wanted)?;
            held_bytes += facts.get_array_memory_size();
            held.push(facts);
            let rows = || held.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
            if !query.order.is_empty() && held.len().is_multiple_of(16) && rows() > 2 * end {
                let best = sorted(joined(&held)?.columns(), &query, end as usize)?;
                held = vec![batch_of(best, end as usize)?];
                held_bytes = held[0].get_array_memory_size();
            }
            if held_bytes > MAX_LISTED_BYTES {
                return Err(Error::too_large(
                    "an answer lists at most 1 GiB of facts; ask for fewer",
                ));
            }
        }
        Ok((arrange(joined(&held)?.columns(), &query)?, last - first))
    })
}

/// Applies a query's order, offset and limit to its source's columns, and picks its outputs.
pub fn arrange(columns: &[ArrayRef], query: &Query) -> Result<Vec<ArrayRef>> {
    let rows = columns.first().map_or(0, |column| column.len()) as u64;
    let end = query.offset.saturating_add(query.limit.unwrap_or(u64::MAX)).min(rows) as usize;
    let start = end.min(query.offset as usize);
    let columns = sorted(columns, query, end)?;
    Ok(query.outputs.iter().map(|&at| columns[at].slice(start, end - start)).collect())
}

/// At least the first `count` rows, in the query's order.
fn sorted(columns: &[ArrayRef], query: &Query, count: usize) -> Result<Vec<ArrayRef>> {
    if query.order.is_empty() {
        return Ok(columns.to_vec());
    }
    let key = |&(at, options): &(usize, _)| SortColumn {
        values: columns[at].clone(),
        options: Some(options),
    };
    let order = lexsort_to_indices(&query.order.iter().map(key).collect::<Vec<_>>(), Some(count))?;
    Ok(take_arrays(columns, &order, None)?)
}
