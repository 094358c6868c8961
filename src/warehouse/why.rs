//! Why an answer came from where it did: each source that the planner had, with its cost or the
//! reason that it could not serve.

use alloy::primitives::B256;
use foldhash::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::answer::{Origin, Plan};
use super::cuboids::Considered;
use crate::cache::Entry;
use crate::cube::{self, Cuboid, Derivation, Outline};

/// The sources of one aggregate or scan.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Why {
    /// The table's name.
    pub table: String,
    /// The view that the query needs. A scan of the facts has no measures.
    pub wanted: Outline,
    /// The chosen one, then the others by cost, then those that cannot serve.
    pub sources: Vec<WeighedSource>,
}

/// The facts or a cached view, as the planner saw it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WeighedSource {
    /// Which of the two it is.
    pub source: Origin,
    /// A view's id in the cache.
    #[schema(value_type = Option<String>)]
    pub id: Option<B256>,
    /// What a view holds.
    #[serde(flatten)]
    pub outline: Outline,
    /// How many groups a view has.
    pub rows: Option<u64>,
    /// How many facts and retractions would have to be read.
    pub delta_facts: u64,
    /// `a × deltaFacts + rows`, if it can serve.
    pub cost: Option<f64>,
    /// Whether the answer came from it.
    pub chosen: bool,
    /// Why it cannot serve.
    pub reason: Option<String>,
}

impl Why {
    pub(super) fn of_scan(plan: &Plan) -> Self {
        let sources = vec![WeighedSource::facts(plan.delta_facts, plan.delta_cost_factor, true)];
        Self { table: plan.table.clone(), wanted: Outline::default(), sources }
    }

    pub(super) fn of_aggregate(table: &str, wanted: &Cuboid, considered: &Considered) -> Self {
        let &Considered { ref views, ref missed, choice, changes, factor } = considered;
        let view = |entry: &Entry, chosen, reason: Option<String>| {
            let delta_facts = changes.abs_diff(entry.facts);
            WeighedSource {
                source: Origin::View,
                id: Some(entry.id),
                outline: entry.outline(),
                rows: Some(entry.rows),
                delta_facts,
                cost: reason.is_none().then(|| cube::cost(factor, delta_facts, entry.rows)),
                chosen,
                reason,
            }
        };
        let mut sources = vec![WeighedSource::facts(changes, factor, choice.view.is_none())];
        sources.extend(views.iter().enumerate().map(|(at, (entry, _))| {
            let mismatch = Derivation::new(wanted, &entry.cuboid).err();
            view(entry, choice.view == Some(at), mismatch.map(|mismatch| mismatch.to_string()))
        }));
        sources.extend(
            missed.iter().map(|&(ref entry, fault)| view(entry, false, Some(fault.into()))),
        );
        sources.sort_by(|a, b| {
            let cost = |source: &WeighedSource| source.cost.unwrap_or(f64::INFINITY);
            let by_merit = b.chosen.cmp(&a.chosen).then(cost(a).total_cmp(&cost(b)));
            by_merit.then_with(|| a.outline.cmp(&b.outline))
        });
        // A view on its way into the store is listed twice.
        let mut seen = HashSet::default();
        sources.retain(|source| seen.insert(source.id));
        Self { table: table.into(), wanted: wanted.outline(), sources }
    }
}

impl WeighedSource {
    fn facts(count: u64, factor: f64, chosen: bool) -> Self {
        Self {
            source: Origin::Facts,
            id: None,
            outline: Outline::default(),
            rows: None,
            delta_facts: count,
            cost: Some(cube::cost(factor, count, 0)),
            chosen,
            reason: None,
        }
    }
}
