//! When one condition leaves out at least what another does: `k > 2` and `k > 1`, or `k = 2` and
//! `k IN (1, 2)`.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator};
use serde::{Deserialize, Serialize};

use super::term::{Key, Term};

/// A longer list would make every cached view's description long.
const MAX_VALUES: usize = 64;

/// Says of a condition which values of a term pass it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Passing {
    subject: Key,
    /// Both ends pass. They are given only for types that count in whole steps.
    range: (i64, i64),
    /// If only some values in the range pass.
    values: Option<Vec<Key>>,
}

impl Passing {
    pub(super) fn of(expr: &Expr, operands: &[Term]) -> Option<Self> {
        let one_of = |subject: &Term, values: &[Term]| {
            let steps: Option<Vec<_>> = values.iter().map(|value| step(value.literal()?)).collect();
            let ends = steps.and_then(|steps| Some((*steps.iter().min()?, *steps.iter().max()?)));
            let keys = values
                .iter()
                .map(|value| value.literal().map(|_| value.key.clone()))
                .collect::<Option<_>>()?;
            Some(Self {
                subject: subject.key.clone(),
                range: ends.unwrap_or((i64::MIN, i64::MAX)),
                values: Some(keys),
            })
        };
        let passing = match (expr, operands) {
            (Expr::InList(list), [subject, values @ ..]) if !list.negated => {
                one_of(subject, values)?
            }
            (Expr::BinaryExpr(test), [subject, value]) if test.op == Operator::Eq => {
                one_of(subject, std::slice::from_ref(value))?
            }
            (Expr::BinaryExpr(test), [left, right]) if test.op == Operator::Or => {
                let (left, right) = (
                    left.passing()?,
                    right.passing().filter(|right| {
                        Some(&right.subject) == left.passing().map(|left| &left.subject)
                    })?,
                );
                let range = (left.range.0.min(right.range.0), left.range.1.max(right.range.1));
                Self {
                    subject: left.subject.clone(),
                    range,
                    values: Some([&left.values.as_ref()?[..], right.values.as_ref()?].concat()),
                }
            }
            (Expr::BinaryExpr(test), [subject, bound]) => {
                let bound = step(bound.literal()?)?;
                let range = match test.op {
                    Operator::Gt => (bound + 1, i64::MAX),
                    Operator::GtEq => (bound, i64::MAX),
                    Operator::Lt => (i64::MIN, bound - 1),
                    Operator::LtEq => (i64::MIN, bound),
                    _ => return None,
                };
                Self { subject: subject.key.clone(), range, values: None }
            }
            _ => return None,
        };
        passing.values.as_ref().is_none_or(|values| values.len() <= MAX_VALUES).then_some(passing)
    }

    pub(super) fn is_within(&self, wider: &Self) -> bool {
        self.subject == wider.subject
            && match (&self.values, &wider.values) {
                (Some(ours), Some(theirs)) => ours.iter().all(|value| theirs.contains(value)),
                (None, Some(_)) => false,
                (_, None) => wider.range.0 <= self.range.0 && self.range.1 <= wider.range.1,
            }
    }
}

/// The ends of `i64` stand for no bound, so a value must be well inside them.
fn step(value: &ScalarValue) -> Option<i64> {
    let step = match value {
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => i64::from((*value)?),
        ScalarValue::Int64(value) | ScalarValue::TimestampMicrosecond(value, _) => (*value)?,
        ScalarValue::Decimal128(digits, ..) => (*digits)?.try_into().ok()?,
        _ => return None,
    };
    (step.unsigned_abs() < 1 << 62).then_some(step)
}
