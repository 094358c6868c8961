//! Puts a cuboid in place of the facts under an aggregate.
//!
//! ```text
//! aggregate                      aggregate of states
//!   joins and filters     =>       the same joins and filters
//!     filter                         cuboid: that filter, grouped by all that is read above it
//!       facts
//! ```
//!
//! A row of the cuboid joins to just what each of its facts would, so this is exact whether or not
//! the other tables' keys are unique. Where nothing is left to do above it, the cuboid is the answer.

mod lower;
mod spine;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan};

use self::lower::Lowering;
use self::spine::Spine;
use super::planner::leaves;
use super::{Leaf, Rewrites, Source, TableShape};

/// The other tables of a join are small if together they have no more facts than this, or than this
/// share of the one that is aggregated. Larger ones are joined by keys that hardly repeat.
const SMALL_FACTS: u64 = 5000;
const SMALL_SHARE: u64 = 16;

/// Why an aggregate runs on the facts.
type Refusal = String;

pub struct Rewriter<'a> {
    tables: &'a [TableShape],
    rewrites: Rewrites,
    pub refusals: Vec<Refusal>,
    pub is_eager: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(tables: &'a [TableShape], rewrites: Rewrites) -> Self {
        Self { tables, rewrites, refusals: Vec::new(), is_eager: false }
    }

    pub fn rewrite(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if self.rewrites == Rewrites::None {
            return Ok(plan);
        }
        let rewritten = plan.transform_up_with_subqueries(|plan| {
            let LogicalPlan::Aggregate(aggregate) = &plan else { return Ok(Transformed::no(plan)) };
            Ok(self.serve(aggregate)?.map_or(Transformed::no(plan), Transformed::yes))
        });
        Ok(rewritten?.data)
    }

    fn serve(&mut self, aggregate: &Aggregate) -> Result<Option<LogicalPlan>> {
        let mut scanned = Vec::new();
        aggregate.input.apply(|node| {
            let leaf =
                if let LogicalPlan::TableScan(scan) = node { Leaf::behind(scan) } else { None };
            scanned.extend(
                leaf.filter(|leaf| matches!(*leaf.source, Source::Facts(_)))
                    .map(|leaf| self.tables[leaf.table].facts),
            );
            Ok(TreeNodeRecursion::Continue)
        })?;
        if scanned.is_empty() {
            return Ok(None);
        }
        // Of the tables that can be grouped first, that is done to the one whose columns are
        // measured, and otherwise to the largest.
        let mut refusal = None;
        let mut candidates = Vec::new();
        for spine in Spine::all(&aggregate.input, self.tables) {
            match spine
                .and_then(|spine| self.check_sizes(spine))
                .and_then(|spine| Lowering::of(aggregate, spine))
            {
                Ok(lowered) => candidates.push(lowered),
                Err(reason) => _ = refusal.get_or_insert(reason),
            }
        }
        candidates
            .sort_by_key(|each| std::cmp::Reverse((each.measures, self.tables[each.table].facts)));
        match candidates.into_iter().next() {
            Some(lowered)
                if lowered.is_by_key
                    && !lowered.is_direct
                    && self.tables[lowered.table].facts > SMALL_FACTS =>
            {
                self.refusals.push("its view would have a row for each fact".into());
            }
            Some(lowered) if self.rewrites == Rewrites::All || lowered.is_plain => {
                self.is_eager |= !lowered.is_direct;
                return Ok(Some(lowered.plan));
            }
            Some(_) => self.refusals.push("the cache is off".into()),
            None => self.refusals.extend(refusal),
        }
        Ok(None)
    }

    fn check_sizes(&self, spine: Spine) -> Result<Spine, Refusal> {
        let joined = spine
            .others()
            .map(|other: &Arc<LogicalPlan>| leaves(other))
            .collect::<Result<Vec<_>, _>>();
        let others: u64 = joined
            .map_err(|error| error.message)?
            .iter()
            .flatten()
            .map(|leaf| self.tables[leaf.table].facts)
            .sum();
        if others > SMALL_FACTS.max(self.tables[spine.table].facts / SMALL_SHARE) {
            return Err("it joins tables that are not small".into());
        }
        Ok(spine)
    }
}

fn check_repeatable(expr: &Expr) -> Result<(), Refusal> {
    if expr.is_volatile() {
        return Err("it calls a function such as random(), whose value is never the same".into());
    }
    if expr.contains_outer() {
        return Err("it reads a column of an outer query".into());
    }
    Ok(())
}
