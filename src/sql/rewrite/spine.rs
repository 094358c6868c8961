//! An aggregate's input, seen from one of its tables: the facts, their filter, and the joins and
//! filters that follow. Projections and aliases are gone, so that every expression reads the facts'
//! own columns.

use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};

use super::{Refusal, check_repeatable};
use crate::cube::Term;
use crate::schema::Definition;
use crate::sql::{Leaf, Source, TableShape};

/// Qualifies the facts' columns, which are named by position.
const FACTS: &str = "#facts";
/// Projections that each use a column twice double an expression.
const MAX_NODES: usize = 200_000;

pub struct Spine {
    pub table: usize,
    pub definition: Arc<Definition>,
    schema: DFSchema,
    pub filter: Vec<Term>,
    pub steps: Vec<Step>,
    /// Whether a join has added rows with no fact. All of the facts' columns are NULL in those, but
    /// not every expression of them is, so only columns can be computed first.
    pub is_optional: bool,
    /// What each of the input's columns is.
    outputs: Vec<Expr>,
}

pub enum Step {
    Filter(Expr),
    /// The join's input on the side of the facts is out of date.
    Join {
        join: Join,
        facts_are_left: bool,
    },
}

impl Spine {
    /// One for each table in the plan, or the reason that it cannot be grouped first.
    pub fn all(plan: &LogicalPlan, tables: &[TableShape]) -> Vec<Result<Self, Refusal>> {
        let above = |input: &LogicalPlan, step: &dyn Fn(Self) -> Result<Self, Refusal>| {
            Self::all(input, tables).into_iter().map(|spine| step(spine?)).collect::<Vec<_>>()
        };
        match plan {
            LogicalPlan::TableScan(scan) if scan.fetch.is_none() => Vec::from_iter(
                Leaf::behind(scan)
                    .and_then(|leaf| Self::start(&leaf, scan.projection.as_deref(), tables)),
            ),
            LogicalPlan::SubqueryAlias(alias) => Self::all(&alias.input, tables),
            LogicalPlan::Projection(projection) => above(&projection.input, &|spine| {
                let outputs = projection
                    .expr
                    .iter()
                    .map(|expr| spine.resolve(expr, projection.input.schema()));
                Ok(Self { outputs: outputs.collect::<Result<_, _>>()?, ..spine })
            }),
            LogicalPlan::Filter(filter) => above(&filter.input, &|mut spine| {
                for condition in split_conjunction_owned(
                    spine.resolve(&filter.predicate, filter.input.schema())?,
                ) {
                    match spine.term(&condition).filter(|_| !spine.is_optional) {
                        Some(term) => spine.filter.push(term),
                        None => spine.steps.push(Step::Filter(condition)),
                    }
                }
                Ok(spine)
            }),
            LogicalPlan::Join(join) => {
                let mut spines = above(&join.left, &|spine| spine.join(join, true));
                spines.extend(above(&join.right, &|spine| spine.join(join, false)));
                spines
            }
            other => {
                let step = other.display().to_string();
                vec![Err(format!(
                    "its input goes through {}",
                    step.split(':').next().unwrap_or_default()
                ))]
            }
        }
    }

    fn start(
        leaf: &Leaf,
        projection: Option<&[usize]>,
        tables: &[TableShape],
    ) -> Option<Result<Self, Refusal>> {
        let Source::Facts(positions) = &*leaf.source else { return None };
        let definition = tables[leaf.table].definition.clone();
        let field = |(at, column): (usize, &crate::Column)| {
            (
                Some(FACTS.into()),
                Arc::new(Field::new(at.to_string(), column.ty.in_queries(), !column.not_null)),
            )
        };
        let schema = DFSchema::new_with_metadata(
            definition.columns.iter().enumerate().map(field).collect(),
            Default::default(),
        )
        .ok()?;
        let read = projection
            .map_or(positions.clone(), |kept| kept.iter().map(|&at| positions[at]).collect());
        let outputs = read
            .into_iter()
            .map(|at| Expr::Column(Column::new(Some(FACTS), at.to_string())))
            .collect();
        Some(Ok(Self {
            table: leaf.table,
            definition,
            schema,
            filter: Vec::new(),
            steps: Vec::new(),
            is_optional: false,
            outputs,
        }))
    }

    fn join(mut self, join: &Join, facts_are_left: bool) -> Result<Self, Refusal> {
        use JoinType::{Full, Inner, Left, LeftAnti, LeftSemi, Right, RightAnti, RightSemi};
        let keeps_both =
            match (join.join_type, facts_are_left) {
                (Inner, _) | (Left, true) | (Right, false) => true,
                (LeftSemi | LeftAnti, true) | (RightSemi | RightAnti, false) => false,
                (Left | Right | Full, _)
                    if self.outputs.iter().all(|output| matches!(output, Expr::Column(_))) =>
                {
                    self.is_optional = true;
                    true
                }
                _ => return Err(
                    "its table is only tested for a match, or computed from before an outer join"
                        .into(),
                ),
            };
        let (own, other) =
            if facts_are_left { (&join.left, &join.right) } else { (&join.right, &join.left) };
        let mut resolved = join.clone();
        let keys =
            resolved.on.iter_mut().map(|(left, right)| if facts_are_left { left } else { right });
        for expr in keys.chain(&mut resolved.filter) {
            *expr = self.resolve(expr, own.schema())?;
        }
        if keeps_both {
            let at = if facts_are_left { self.outputs.len() } else { 0 };
            self.outputs.splice(at..at, other.schema().columns().into_iter().map(Expr::Column));
        }
        self.steps.push(Step::Join { join: resolved, facts_are_left });
        Ok(self)
    }

    /// The plans that are joined to the facts.
    pub fn others(&self) -> impl Iterator<Item = &Arc<LogicalPlan>> {
        self.steps.iter().filter_map(|step| match step {
            Step::Join { join, facts_are_left } => {
                Some(if *facts_are_left { &join.right } else { &join.left })
            }
            Step::Filter(_) => None,
        })
    }

    /// `expr` reads the columns `input`, which are the spine's outputs, and maybe others.
    pub fn resolve(&self, expr: &Expr, input: &DFSchema) -> Result<Expr, Refusal> {
        check_repeatable(expr)?;
        let mut nodes = 0;
        let resolved = expr.clone().unalias_nested().data.transform_up(|part| {
            let at = part.try_as_col().and_then(|column| input.maybe_index_of_column(column));
            let Some(output) = at.map(|at| &self.outputs[at]).filter(|_| nodes <= MAX_NODES) else {
                return Ok(Transformed::no(part));
            };
            output.apply(|_| {
                nodes += 1;
                Ok(TreeNodeRecursion::Continue)
            })?;
            Ok(Transformed::yes(output.clone()))
        });
        resolved
            .ok()
            .filter(|_| nodes <= MAX_NODES)
            .map(|resolved| resolved.data)
            .ok_or_else(|| "its expressions are too large".into())
    }

    /// None unless each fact decides the expression by itself.
    pub fn term(&self, expr: &Expr) -> Option<Term> {
        Term::of(expr, &self.schema, &self.definition)
            .filter(|term| !self.is_optional || term.position().is_some())
    }
}
