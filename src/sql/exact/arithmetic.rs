//! `+`, `-`, `*`, `/` and `%` on numbers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, Decimal128Array, Scalar};
use arrow::compute::kernels::numeric;
use arrow::compute::{binary, try_binary};
use arrow::datatypes::{
    ArrowNativeTypeOp, DataType, Decimal128Type, Decimal256Type, Field, FieldRef, Float64Type,
};
use arrow::error::ArrowError;
use datafusion::common::{Result as SqlResult, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};

use super::convert::convert;
use crate::error::{Error, Result};
use crate::schema::{I320, Type, cast, int320_array, int320_values};

/// The fewest places of a decimal quotient, which is rounded.
const QUOTIENT_PLACES: i8 = 18;
/// With no more places than this, 128 bits leave room for 28 whole digits, and are much faster.
const MAX_NARROW_PLACES: i8 = 10;

/// A whole chain, from the left. DataFusion takes cubic time over a deep tree of calls.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    steps: Vec<Step>,
    name: String,
    signature: Signature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Step {
    operator: Operator,
}

/// An operation is done in the later kind of its operands'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Number {
    Null,
    BigInt,
    Integer,
    Int320,
    Decimal,
    Double,
}

impl Number {
    /// With the most digits that such a value has, and how many of them are places.
    pub fn of(data_type: &DataType) -> Option<(Self, u8, i8)> {
        Some(match Type::of(data_type) {
            None if data_type.is_null() => (Self::Null, 1, 0),
            Some(Type::Int) => (Self::BigInt, 10, 0),
            Some(Type::BigInt) => (Self::BigInt, 19, 0),
            Some(Type::Integer) => (Self::Integer, 38, 0),
            Some(Type::Int320) => (Self::Int320, 76, 0),
            Some(Type::Decimal { precision, scale }) => {
                (Self::Decimal, precision, scale.cast_signed())
            }
            Some(Type::Double) => (Self::Double, 0, 0),
            _ => return None,
        })
    }
}

impl Arithmetic {
    pub fn call(operator: Operator, left: Expr, right: Expr) -> Expr {
        let mut steps = Self::behind(&left).map_or_else(Vec::new, |chain| chain.steps.clone());
        let mut operands = match left {
            Expr::ScalarFunction(chain) if !steps.is_empty() => chain.args,
            other => vec![other],
        };
        steps.push(Step { operator });
        operands.push(right);
        let name = steps.iter().map(Step::name).collect::<Vec<_>>().join("_");
        ScalarUDF::from(Self {
            steps,
            name,
            signature: Signature::variadic_any(Volatility::Immutable),
        })
        .call(operands)
    }

    pub fn behind(expr: &Expr) -> Option<&Self> {
        if let Expr::ScalarFunction(call) = expr { call.func.inner().downcast_ref() } else { None }
    }

    pub fn divides(&self) -> bool {
        !self.divisors().is_empty()
    }

    /// Their places among its operands.
    pub fn divisors(&self) -> Vec<usize> {
        let divides =
            |at: &usize| matches!(self.steps[at - 1].operator, Operator::Divide | Operator::Modulo);
        (1..=self.steps.len()).filter(divides).collect()
    }
}

impl Step {
    fn name(&self) -> &'static str {
        match self.operator {
            Operator::Plus => "add",
            Operator::Minus => "subtract",
            Operator::Multiply => "multiply",
            Operator::Divide => "divide",
            _ => "modulo",
        }
    }

    /// The types to do it in, and then the result's.
    fn types(&self, left: &DataType, right: &DataType) -> Result<[DataType; 3]> {
        let (Some((left_kind, p1, s1)), Some((right_kind, p2, s2))) =
            (Number::of(left), Number::of(right))
        else {
            let [left, right] = [left, right].map(type_name);
            return Err(Error::invalid(format!(
                "{} needs numbers, not {left} and {right}",
                self.operator
            )));
        };
        let alike = |ty: Type| Ok([(); 3].map(|()| ty.in_queries()));
        match left_kind.max(right_kind) {
            Number::Null | Number::BigInt => return alike(Type::BigInt),
            Number::Integer => return alike(Type::Integer),
            Number::Int320 => return alike(Type::Int320),
            Number::Double => return alike(Type::Double),
            Number::Decimal => {}
        }
        let whole = |precision: u8, scale: i8| precision.saturating_sub(scale.unsigned_abs());
        let (precision, scale) = match self.operator {
            Operator::Multiply => (p1 + p2 + 1, s1.saturating_add(s2)),
            Operator::Divide => (76, QUOTIENT_PLACES.max(s1 + 3)),
            _ => (whole(p1, s1).max(whole(p2, s2)) + s1.max(s2).unsigned_abs() + 1, s1.max(s2)),
        };
        if scale > 72 {
            return Err(Error::invalid(
                "overflow: the result would have more than 72 decimal places; round an operand",
            ));
        }
        let is_narrow =
            p1.max(p2) <= 38 && (precision < 38 || (1..=MAX_NARROW_PLACES).contains(&scale));
        let decimal = |precision: u8, scale| match is_narrow {
            true => DataType::Decimal128(precision.min(38), scale),
            false => DataType::Decimal256(precision.min(76), scale),
        };
        // Arrow's quotient has four more places than the dividend, cut off. The last is for rounding.
        let left = if self.operator == Operator::Divide {
            decimal(76, scale - 3)
        } else {
            decimal(p1, s1)
        };
        Ok([left, decimal(p2, s2), decimal(precision, scale)])
    }

    fn compute(&self, operands: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
        let [left, right, result] =
            self.types(&operands[0].data_type(), &operands[1].data_type())?;
        let (left, right) = (operand(&operands[0], &left)?, operand(&operands[1], &right)?);
        let whole = |(array, is_scalar): &(ArrayRef, bool)| match is_scalar {
            true => ScalarValue::try_from_array(array, 0)?.to_array_of_size(rows),
            false => Ok(array.clone()),
        };
        if let DataType::Decimal128(_, scale) = result
            && let Some(values) = self.of_short_decimals(&whole(&left)?, &whole(&right)?, scale)
        {
            return Ok(Arc::new(values.with_data_type(result)));
        }
        let computed = match (Type::of(&result), self.operator) {
            (Some(Type::Int320), _) => self.wide(&whole(&left)?, &whole(&right)?),
            (Some(Type::Integer), Operator::Divide) => {
                let (left, right) = (whole(&left)?, whole(&right)?);
                let (left, right): (&Decimal128Array, &Decimal128Array) =
                    (left.as_primitive(), right.as_primitive());
                try_binary(left, right, i128::div_checked).map(|quotients: Decimal128Array| {
                    Arc::new(quotients.with_data_type(result.clone())) as ArrayRef
                })
            }
            (_, operator) => {
                let kernel = match operator {
                    Operator::Plus => numeric::add,
                    Operator::Minus => numeric::sub,
                    Operator::Multiply => numeric::mul,
                    Operator::Divide => numeric::div,
                    _ => numeric::rem,
                };
                kernel(&*datum(left), &*datum(right))
            }
        };
        let checked =
            computed.and_then(|values| within_range(&values)).map_err(|error| match error {
                ArrowError::DivideByZero => Error::invalid("division by zero"),
                _ if result == DataType::Float64 => Error::invalid(
                    "division by zero, or overflow: the result is not a finite double",
                ),
                _ => Error::invalid(format!(
                    "overflow: the result of {} does not fit the type {}",
                    self.operator,
                    type_name(&result)
                )),
            });
        cast(&checked?, &result)
    }

    /// Most decimals have few digits, and then nothing can overflow. None if these do not.
    fn of_short_decimals(
        &self,
        left: &ArrayRef,
        right: &ArrayRef,
        scale: i8,
    ) -> Option<Decimal128Array> {
        let (left, right): (&Decimal128Array, &Decimal128Array) =
            (left.as_primitive(), right.as_primitive());
        let is_short = |values: &Decimal128Array| {
            values.values().iter().fold(0, |bits, value| bits | (value ^ (value >> 127))) >> 62 == 0
        };
        let unit = |values: &Decimal128Array| {
            10_i64.checked_pow((scale - values.scale()).try_into().ok()?)
        };
        let times = |value: i128, factor: i64| i128::from(value as i64) * i128::from(factor);
        let (left_unit, right_unit) = match self.operator {
            _ if !is_short(left) || !is_short(right) => return None,
            Operator::Multiply => {
                return binary(left, right, |left, right| times(left, right as i64)).ok();
            }
            Operator::Plus => (unit(left)?, unit(right)?),
            Operator::Minus => (unit(left)?, -unit(right)?),
            _ => return None,
        };
        binary(left, right, |left, right| times(left, left_unit) + times(right, right_unit)).ok()
    }

    fn wide(&self, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let overflow = || ArrowError::ArithmeticOverflow(String::new());
        let compute = |(left, right): (I320, I320)| match self.operator {
            Operator::Plus => left.checked_add(right).ok_or_else(overflow),
            Operator::Minus => left.checked_sub(right).ok_or_else(overflow),
            Operator::Multiply => left.checked_mul(right).ok_or_else(overflow),
            _ if right.is_zero() => Err(ArrowError::DivideByZero),
            Operator::Divide => left.checked_div(right).ok_or_else(overflow),
            _ => left.checked_rem(right).ok_or_else(overflow),
        };
        let pairs = int320_values(left).zip(int320_values(right));
        let values: Result<Vec<_>, _> =
            pairs.map(|(left, right)| left.zip(right).map(compute).transpose()).collect();
        int320_array(values?).map_err(|_| overflow())
    }
}

/// The values in the type `to`, and whether they are one scalar.
fn operand(value: &ColumnarValue, to: &DataType) -> Result<(ArrayRef, bool)> {
    Ok(match value {
        ColumnarValue::Scalar(scalar) => (convert(&scalar.to_array()?, to)?, true),
        ColumnarValue::Array(values) => (convert(values, to)?, false),
    })
}

fn datum((values, is_scalar): (ArrayRef, bool)) -> Box<dyn Datum> {
    if is_scalar { Box::new(Scalar::new(values)) } else { Box::new(values) }
}

/// Arrow checks only that a decimal fits its bits, and lets doubles become anything.
fn within_range(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match values.data_type() {
        DataType::Decimal128(38, _) => {
            values.as_primitive::<Decimal128Type>().validate_decimal_precision(38)?
        }
        DataType::Decimal256(76, _) => {
            values.as_primitive::<Decimal256Type>().validate_decimal_precision(76)?
        }
        DataType::Float64 => {
            let doubles = values.as_primitive::<Float64Type>();
            if !doubles.iter().flatten().all(f64::is_finite) {
                return Err(ArrowError::ArithmeticOverflow(String::new()));
            }
            // Adding zero turns -0 into 0.
            return Ok(Arc::new(doubles.unary::<_, Float64Type>(|value| value + 0.0)));
        }
        _ => {}
    }
    Ok(values.clone())
}

pub fn type_name(data_type: &DataType) -> String {
    Type::of(data_type).map_or_else(|| data_type.to_string(), |ty| ty.to_string())
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Text is a parameter or a literal that has yet to be read as a number.
    fn return_type(&self, operands: &[DataType]) -> SqlResult<DataType> {
        let known =
            |at: usize| if operands[at].is_string() { &DataType::Null } else { &operands[at] };
        let next = |so_far, (step, at): (&Step, _)| {
            step.types(&so_far, known(at)).map(|[.., result]| result)
        };
        Ok(self.steps.iter().zip(1..).try_fold(known(0).clone(), next)?)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs<'_>) -> SqlResult<FieldRef> {
        let types: Vec<_> = call.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        let is_nullable = call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Field::new(self.name(), self.return_type(&types)?, is_nullable).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> SqlResult<ColumnarValue> {
        let next = |so_far: ColumnarValue, (step, operand): (&Step, &ColumnarValue)| {
            Ok(match [so_far, operand.clone()] {
                both @ [ColumnarValue::Scalar(_), ColumnarValue::Scalar(_)] => {
                    ScalarValue::try_from_array(&step.compute(&both, 1)?, 0)?.into()
                }
                both => step.compute(&both, call.number_rows)?.into(),
            })
        };
        self.steps.iter().zip(&call.args[1..]).try_fold(call.args[0].clone(), next)
    }
}
