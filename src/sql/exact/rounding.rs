//! `round`, `trunc`, `floor` and `ceil`. DataFusion does them to integers as doubles, leaves a decimal
//! no room to round up, and makes -0.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TransformedResult, TreeNodeRewriter};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, cast, lit};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::arithmetic::{Arithmetic, Number};
use super::lossy_cast::LossyCast;
use crate::schema::Type;

pub fn rounding(mut call: ScalarFunction, schema: &DFSchema) -> Result<Expr> {
    let coerced = |call| TypeCoercionRewriter::new(schema).f_up(Expr::ScalarFunction(call)).data();
    let roomier = match Number::of(&call.args[0].get_type(schema)?) {
        Some((Number::BigInt | Number::Integer | Number::Int320, ..)) if call.args.len() == 1 => {
            return Ok(call.args.swap_remove(0));
        }
        Some((Number::BigInt | Number::Integer, ..)) => Type::Integer.arrow(),
        Some((Number::Decimal, precision @ ..37, scale)) => {
            DataType::Decimal128(precision + 1, scale)
        }
        Some((Number::Decimal, precision, scale)) => {
            DataType::Decimal256((precision + 1).min(76), scale)
        }
        _ => return Ok(Arithmetic::call(Operator::Plus, coerced(call)?, lit(0.0))),
    };
    call.args[0] = cast(std::mem::take(&mut call.args[0]), roomier.clone());
    // The result has only the places that were asked for, if that is plain from the statement.
    let places = match call.args.get(1).map(Expr::as_literal) {
        None => Some(0),
        Some(Some(ScalarValue::Int64(Some(places)))) => i8::try_from(*places.max(&0)).ok(),
        Some(_) => None,
    };
    Ok(match (Number::of(&roomier), places) {
        (Some((Number::Decimal, precision, scale)), Some(places)) if places < scale => {
            let ty = Type::Decimal {
                precision: precision - scale.abs_diff(places),
                scale: places.unsigned_abs(),
            };
            LossyCast::call(ty.in_queries(), false, coerced(call)?)
        }
        _ => Expr::ScalarFunction(call),
    })
}
