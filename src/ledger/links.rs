//! What each value of a hierarchy's column belongs to, among the live facts. It is part of the key
//! index, and values are numbers as keys are there.

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::take;
use foldhash::HashMap;
use redb::{ReadableTable, TableDefinition};

use super::keys::{Admission, Clash, numbers};
use crate::error::Result;
use crate::schema::{batch_of, byte_values};

/// The two columns, and a value of the finer.
type Member = (u32, u32, u128);
/// Its value of the coarser column, how many facts say so, and the commit of the first.
type Membership = (Option<u128>, u64, u64);

pub const LINKS: TableDefinition<'_, Member, Membership> = TableDefinition::new("links 1");

impl Admission {
    /// `pairs` has the finer of `columns`, then the coarser. NULL in the finer belongs to anything.
    pub fn link(
        &mut self,
        columns: (usize, usize),
        pairs: &RecordBatch,
        is_retracted: bool,
    ) -> Result<Option<Clash>> {
        let (finer, coarser) = (numbered(pairs.column(0))?, numbered(pairs.column(1))?);
        let mut table = self.transaction.open_table(LINKS)?;
        let member = |value| (columns.0 as u32, columns.1 as u32, value);
        let mut seen = HashMap::<u128, Membership>::default();
        for row in (0..pairs.num_rows()).filter(|&row| pairs.column(0).is_valid(row)) {
            let parent = pairs.column(1).is_valid(row).then_some(coarser[row]);
            let known = match seen.get_mut(&finer[row]) {
                Some(known) => known,
                None => {
                    let stored = table.get(member(finer[row]))?.map(|entry| entry.value());
                    seen.entry(finer[row]).or_insert(stored.unwrap_or((parent, 0, self.commit)))
                }
            };
            if known.0 != parent {
                let (row, landed) = (self.rows + row as u64, known.2 != self.commit);
                match self.clashes.report(Clash::Link { columns, row, landed }) {
                    None => continue,
                    clash => return Ok(clash),
                }
            }
            known.1 = if is_retracted { known.1 - 1 } else { known.1 + 1 };
        }
        self.entries += seen.len() as u64;
        for (value, membership) in seen {
            match membership {
                (_, 0, _) => table.remove(member(value))?,
                _ => table.insert(member(value), membership)?,
            };
        }
        Ok(None)
    }
}

/// Each row's number. That is dear to work out, and a hierarchy's values repeat, so it is done once for each.
fn numbered(column: &ArrayRef) -> Result<Vec<u128>> {
    let (value, mut seen, mut firsts) = (byte_values(column), HashMap::default(), Vec::new());
    let place = |row| {
        *seen.entry(column.is_valid(row).then(|| value(row))).or_insert_with(|| {
            firsts.push(row as u64);
            firsts.len() - 1
        })
    };
    let places: Vec<_> = (0..column.len()).map(place).collect();
    let distinct = take(column, &UInt64Array::from(firsts), None)?;
    let numbers = numbers(&batch_of(vec![distinct], seen.len())?);
    Ok(places.into_iter().map(|place| numbers[place]).collect())
}
