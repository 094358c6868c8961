//! Brings values that are compared, or that share a column, to one type, where DataFusion would fail
//! or lose digits. It deals with the rest.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};

use super::arithmetic::Number;
use super::convert::{Convert, number_type};
use crate::schema::Type;

pub fn unify<'a>(values: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> Result<()> {
    let mut values: Vec<_> = values.into_iter().collect();
    let types = |values: &[&mut Expr]| {
        values.iter().map(|each| each.get_type(schema)).collect::<Result<Vec<_>>>()
    };
    if types(&values)?.iter().any(|ty| Number::of(ty).is_some() && !ty.is_null()) {
        values.iter_mut().for_each(|value| read_as_number(value));
    }
    let types = types(&values)?;
    if let Some(common) = common_type(&types) {
        for (value, ty) in values.into_iter().zip(&types) {
            *value = converted(std::mem::take(value), ty, &common);
        }
    }
    Ok(())
}

/// Parameters often come as text.
pub fn read_as_number(value: &mut Expr) {
    if let Some(ty) =
        value.as_literal().and_then(|literal| number_type(literal.try_as_str()??.trim()))
    {
        *value = Convert::call(ty, std::mem::take(value));
    }
}

pub fn common_type(types: &[DataType]) -> Option<DataType> {
    let numbers = || types.iter().filter_map(Number::of);
    let has = |wanted| numbers().any(|(kind, ..)| kind == wanted);
    let find =
        |is_wanted: fn(&DataType) -> bool| types.iter().find(|each| is_wanted(each)).cloned();
    if has(Number::Double) {
        return (has(Number::Decimal) || has(Number::Integer) || has(Number::Int320))
            .then_some(DataType::Float64);
    }
    if has(Number::Int320) {
        let scale = numbers().map(|(.., scale)| scale).max().filter(|scale| *scale > 0);
        return Some(scale.map_or(Type::Int320.arrow(), |scale| DataType::Decimal256(76, scale)));
    }
    // A date or a bare time is read in the zone of the time that it meets.
    let zoned = find(|ty| matches!(ty, DataType::Timestamp(TimeUnit::Microsecond, Some(_))));
    let zoned =
        zoned.filter(|_| types.iter().all(|ty| ty.is_temporal() || ty.is_string() || ty.is_null()));
    let bytes =
        find(|ty| *ty == Type::Address.arrow()).or_else(|| find(|ty| *ty == DataType::Binary));
    zoned.or(bytes.filter(|_| numbers().all(|(kind, ..)| kind == Number::Null)))
}

pub fn converted(value: Expr, from: &DataType, to: &DataType) -> Expr {
    // A decimal literal goes through its text, to get the nearest double.
    let is_by_text =
        Convert::is_needed(from, to) || (to.is_floating() && value.as_literal().is_some());
    match (Type::of(to), from, to) {
        _ if from == to => value,
        (Some(ty), ..) if is_by_text => Convert::call(ty, value),
        (_, DataType::Date32, DataType::Timestamp(unit, Some(_))) => {
            cast(cast(value, DataType::Timestamp(*unit, None)), to.clone())
        }
        _ => cast(value, to.clone()),
    }
}
