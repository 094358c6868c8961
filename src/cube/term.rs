//! A value that one fact decides: a column, or an expression of columns.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use alloy::primitives::B128;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, Volatility};
use datafusion::sql::unparser::Unparser;
use serde::{Deserialize, Serialize};

use super::grain::{Grain, Tolerance};
use super::implication::Passing;
use crate::schema::Definition;

const MAX_LABEL_CHARS: usize = 200;

/// Terms are equal if their keys are. Only the key is stored with a cached view, which is enough to
/// find that view's columns in a request, but not to compute them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Term {
    pub(super) key: Key,
    #[serde(skip)]
    formula: Option<Arc<Formula>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Key {
    /// A position in [`Definition::columns`].
    Column(usize),
    /// `id` hashes the expression's whole tree.
    Computed { id: B128, grain: Option<Box<Grain>>, passing: Option<Box<Passing>> },
}

#[derive(Debug)]
pub(super) struct Formula {
    /// It names columns as the template does.
    pub expr: Expr,
    /// One for each child of `expr`.
    pub operands: Vec<Term>,
    pub ty: DataType,
    is_nullable: bool,
    pub tolerance: Option<Tolerance>,
    label: OnceLock<String>,
}

impl Term {
    pub fn column(table: &Definition, position: usize) -> Self {
        let column = &table.columns[position];
        let formula = Formula {
            expr: Expr::Column(Column::new_unqualified(&column.name)),
            operands: Vec::new(),
            ty: column.ty.in_queries(),
            is_nullable: !column.not_null,
            tolerance: None,
            label: column.name.clone().into(),
        };
        Self { key: Key::Column(position), formula: Some(formula.into()) }
    }

    /// `schema` has the table's columns, in order. None if the expression reads anything else, or
    /// may give another value next time.
    pub fn of(expr: &Expr, schema: &DFSchema, table: &Definition) -> Option<Self> {
        match expr {
            Expr::Alias(alias) => return Self::of(&alias.expr, schema, table),
            Expr::Column(column) => {
                return Some(Self::column(table, schema.maybe_index_of_column(column)?));
            }
            _ => {}
        }
        let (node, mut operands) = (node_text(expr)?, Vec::new());
        let renamed = expr.clone().map_children(|child| {
            operands.push(Self::of(&child, schema, table));
            let formula = operands.last().and_then(|operand| operand.as_ref()?.formula());
            Ok(Transformed::yes(formula.map_or(child, |formula| formula.expr.clone())))
        });
        let operands: Vec<_> = operands.into_iter().collect::<Option<_>>()?;
        let ty = expr.get_type(schema).ok()?;
        let is_nullable = operands.iter().any(Self::is_nullable) || expr.nullable(schema).ok()?;
        let identity = serde_json::json!([node, ty.to_string(), operands]).to_string();
        let id = B128::from_slice(&blake3::hash(identity.as_bytes()).as_bytes()[..16]);
        let expr = renamed.ok()?.data;
        let passing = Passing::of(&expr, &operands).map(Box::new);
        let (grain, tolerance) = (Grain::of(&expr, &operands), Tolerance::of(&expr, &operands));
        let formula =
            Formula { expr, operands, ty, is_nullable, tolerance, label: OnceLock::new() };
        Some(Self {
            key: Key::Computed { id, grain: grain.map(Box::new), passing },
            formula: Some(formula.into()),
        })
    }

    #[cfg(test)]
    pub fn numbered(position: usize) -> Self {
        Self { key: Key::Column(position), formula: None }
    }

    pub(super) fn formula(&self) -> Option<&Formula> {
        self.formula.as_deref()
    }

    pub fn position(&self) -> Option<usize> {
        match self.key {
            Key::Column(position) => Some(position),
            Key::Computed { .. } => None,
        }
    }

    pub fn data_type(&self) -> &DataType {
        self.formula().map_or(&DataType::Null, |formula| &formula.ty)
    }

    pub(super) fn is_nullable(&self) -> bool {
        self.formula().is_none_or(|formula| formula.is_nullable)
    }

    pub(super) fn operands(&self) -> &[Self] {
        self.formula().map_or(&[], |formula| &formula.operands)
    }

    pub(super) fn literal(&self) -> Option<&ScalarValue> {
        self.formula()?.expr.as_literal()
    }

    /// Whether both merge engines can group and order its values.
    pub fn is_groupable(&self) -> bool {
        use DataType::{Binary, Boolean, FixedSizeBinary, Utf8, Utf8View};
        let ty = self.data_type();
        ty.is_numeric()
            || matches!(ty, Boolean | Utf8 | Utf8View | Binary | FixedSizeBinary(_))
            || matches!(ty, DataType::Date32 | DataType::Timestamp(..))
    }

    /// For people to read. Two terms may have the same.
    pub fn label(&self) -> &str {
        let Some(Formula { expr, label, .. }) = self.formula() else { return "" };
        label.get_or_init(|| {
            let sql = Unparser::default().with_pretty(true).expr_to_sql(expr);
            let text = sql.map_or_else(|_| expr.human_display().to_string(), |sql| sql.to_string());
            text.chars().take(MAX_LABEL_CHARS).collect()
        })
    }

    /// Visits the term and everything that it is computed from.
    pub(super) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.operands().iter().for_each(|operand| operand.walk(visit));
    }

    /// What a view must be grouped by to apply this condition. Where it picks out values, that
    /// serves any other values too.
    pub(super) fn axis(&self) -> &Self {
        let picks = match self.formula().map(|formula| &formula.expr) {
            Some(Expr::BinaryExpr(binary)) => binary.op == Operator::Eq,
            other => matches!(other, Some(Expr::InList(_))),
        };
        match self.operands() {
            [subject, values @ ..]
                if picks
                    && subject.is_groupable()
                    && values.iter().all(|each| each.literal().is_some()) =>
            {
                subject
            }
            _ => self,
        }
    }

    pub(super) fn passing(&self) -> Option<&Passing> {
        if let Key::Computed { passing, .. } = &self.key { passing.as_deref() } else { None }
    }

    /// Whether every fact that meets this condition meets `other`.
    pub(super) fn implies(&self, other: &Self) -> bool {
        self == other
            || self
                .passing()
                .zip(other.passing())
                .is_some_and(|(ours, theirs)| ours.is_within(theirs))
    }

    /// If this is `CASE WHEN condition THEN value [ELSE 0] END`: those two, and whether it has the 0.
    pub(super) fn guarded(&self) -> Option<(&Self, &Self, bool)> {
        let is_zero = |term: &Self| {
            term.literal().is_some_and(|value| {
                ScalarValue::new_zero(&value.data_type()).is_ok_and(|zero| zero == *value)
            })
        };
        match (&self.formula()?.expr, self.operands()) {
            (Expr::Case(case), [condition, value, rest @ ..])
                if case.expr.is_none()
                    && case.when_then_expr.len() == 1
                    && rest.iter().all(is_zero) =>
            {
                (value.data_type() == self.data_type()).then_some((
                    condition,
                    value,
                    !rest.is_empty(),
                ))
            }
            _ => None,
        }
    }

    /// The term without a cast that changes neither its count nor the limbs of its sum.
    pub(super) fn as_summed(&self) -> &Self {
        match (self.formula().map(|formula| &formula.expr), self.operands()) {
            (Some(Expr::Cast(_)), [inner])
                if (inner.data_type(), self.data_type())
                    == (&DataType::Int32, &DataType::Int64) =>
            {
                inner
            }
            _ => self,
        }
    }

    /// The term's expression, with each part for which `known` has one put in its place. None if
    /// that leaves a column.
    pub(super) fn rewritten(&self, known: &dyn Fn(&Self) -> Option<Expr>) -> Option<Expr> {
        if let Some(expr) = known(self) {
            return Some(expr);
        }
        let formula = self.formula().filter(|_| self.position().is_none())?;
        let operands: Option<Vec<_>> =
            formula.operands.iter().map(|each| each.rewritten(known)).collect();
        Some(formula.with_operands(operands?))
    }
}

impl Formula {
    pub fn with_operands(&self, operands: Vec<Expr>) -> Expr {
        let mut operands = operands.into_iter();
        let next = |old| {
            Ok(Transformed::new(operands.next().unwrap_or(old), true, TreeNodeRecursion::Continue))
        };
        self.expr.clone().map_children(next).map_or_else(|_| self.expr.clone(), |new| new.data)
    }
}

/// All that tells a node from others with the same operands and type.
fn node_text(expr: &Expr) -> Option<String> {
    let detail = match expr {
        Expr::Literal(value, _) if value.is_null() => "null".into(),
        Expr::Literal(value, _) if !value.data_type().is_nested() => {
            format!("={}", array_value_to_string(&value.to_array().ok()?, 0).ok()?)
        }
        Expr::BinaryExpr(binary) => binary.op.to_string(),
        Expr::Like(like) | Expr::SimilarTo(like) => {
            format!("{:?}", (like.negated, like.case_insensitive, like.escape_char))
        }
        Expr::Between(between) => between.negated.to_string(),
        Expr::InList(list) => list.negated.to_string(),
        Expr::Case(case) => format!("{:?}", (case.expr.is_some(), case.else_expr.is_some())),
        Expr::ScalarFunction(call) if call.func.signature().volatility == Volatility::Immutable => {
            call.name().into()
        }
        Expr::Not(_)
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsTrue(_)
        | Expr::IsNotTrue(_)
        | Expr::IsFalse(_)
        | Expr::IsNotFalse(_)
        | Expr::IsUnknown(_)
        | Expr::IsNotUnknown(_)
        | Expr::Negative(_)
        | Expr::Cast(_)
        | Expr::TryCast(_) => String::new(),
        _ => return None,
    };
    Some(format!("{} {detail}", expr.variant_name()))
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Term {}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Term {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}
