//! Casts to and from the types that Arrow holds as bytes. They go through a value's text, so they
//! take what a file of facts takes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, new_null_array};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result as SqlResult;
use datafusion::functions::utils::make_scalar_function;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::error::{Error, Result, quoted};
use crate::ingest::parse_texts;
use crate::schema::{I320, TextWriter, Type, cast, int320_array};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Convert {
    to: Type,
    /// Whether a value that does not fit becomes NULL.
    is_lenient: bool,
    name: String,
    signature: Signature,
}

impl Convert {
    pub fn function(to: Type, is_lenient: bool) -> ScalarUDF {
        let name = format!("{}to_{to}", if is_lenient { "try_" } else { "" });
        Self { to, is_lenient, name, signature: Signature::any(1, Volatility::Immutable) }.into()
    }

    pub fn call(to: Type, value: Expr) -> Expr {
        Self::function(to, false).call(vec![value])
    }

    /// Whether Arrow's cast between these would be missing or wrong.
    pub fn is_needed(from: &DataType, to: &DataType) -> bool {
        from != to && !from.is_null() && (from.is_binary() || to.is_binary())
    }

    fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let converted = match self.to {
            Type::Int320 if values.data_type().is_integer() => {
                convert(values, &self.to.in_queries())
            }
            _ => parse(self.to, &texts(values)?),
        };
        match converted {
            Err(_) if self.is_lenient && values.len() == 1 => {
                Ok(new_null_array(&self.to.in_queries(), 1))
            }
            Err(_) if self.is_lenient => {
                let each: Vec<_> = (0..values.len())
                    .map(|row| self.apply(&values.slice(row, 1)))
                    .collect::<Result<_>>()?;
                Ok(arrow::compute::concat(&each.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
            }
            converted => converted,
        }
    }
}

/// Casts a number to another type of number.
pub fn convert(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (from, wide) = (values.data_type(), &Type::Int320.arrow());
    if from == to || from.is_null() {
        cast(values, to)
    } else if to == wide && from.is_integer() {
        let integers = cast(values, &DataType::Int64)?;
        int320_array(
            integers
                .as_primitive::<Int64Type>()
                .iter()
                .map(|value| value.map(I320::unchecked_from)),
        )
    } else if to == wide {
        parse(Type::Int320, &texts(values)?)
    } else if from == wide || (values.len() == 1 && from.is_decimal() && to.is_floating()) {
        // Arrow's own cast of a literal with many digits may miss the nearest double.
        cast(&(Arc::new(texts(values)?) as ArrayRef), to).map_err(|_| {
            Error::invalid(
                "overflow: a 256-bit value has too many digits for a decimal; cast it to double",
            )
        })
    } else {
        cast(values, to)
    }
}

/// Values as an answer would show them.
pub fn texts(values: &ArrayRef) -> Result<StringArray> {
    match Type::of(values.data_type()) {
        Some(ty @ (Type::Address | Type::Bytes | Type::Int320)) => {
            let values = cast(values, &ty.arrow())?;
            let writer = TextWriter::new(ty, &values);
            Ok((0..values.len())
                .map(|row| values.is_valid(row).then(|| writer.text(row)))
                .collect())
        }
        _ => {
            let formatter =
                arrow::util::display::ArrayFormatter::try_new(values, &Default::default())?;
            let nulls = values.logical_nulls();
            let text = |row| {
                nulls
                    .as_ref()
                    .is_none_or(|nulls| nulls.is_valid(row))
                    .then(|| formatter.value(row).try_to_string())
            };
            (0..values.len()).map(|row| text(row).transpose().map_err(Error::invalid)).collect()
        }
    }
}

fn parse(to: Type, texts: &StringArray) -> Result<ArrayRef> {
    match to {
        Type::Int320 => {
            let value = |text: &str| {
                let whole = text
                    .trim()
                    .split_once('.')
                    .filter(|(_, places)| places.bytes().all(|digit| digit == b'0'));
                let whole = whole.map_or(text.trim(), |(whole, _)| whole);
                let value = whole
                    .parse::<I320>()
                    .ok()
                    .filter(|_| whole.ends_with(|last: char| last.is_ascii_hexdigit()));
                value.ok_or_else(|| {
                    Error::invalid(format!(
                        "{} is not a whole number of at most 320 bits",
                        quoted(text)
                    ))
                })
            };
            int320_array(
                texts.iter().map(|text| text.map(value).transpose()).collect::<Result<Vec<_>>>()?,
            )
        }
        Type::Integer => parse_texts(Type::Decimal { precision: 38, scale: 0 }, texts),
        Type::Decimal { precision: 39.., .. } => {
            cast(&(Arc::new(texts.clone()) as ArrayRef), &to.arrow())
        }
        // PostgreSQL's clients write bytes like `\x00ff`.
        Type::Bytes => parse_texts(
            to,
            &texts.iter().map(|text| Some(text?.replacen("\\x", "0x", 1))).collect(),
        ),
        _ => to.widen(&parse_texts(to, texts)?),
    }
}

/// The least type that holds a number as it is written, or a double if none does.
pub fn number_type(text: &str) -> Option<Type> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(i64::from(exponent.parse::<i32>().ok()?))),
        None => (unsigned, None),
    };
    let (whole, places) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if mantissa.trim_matches('.').is_empty()
        || !whole.bytes().chain(places.bytes()).all(|digit| digit.is_ascii_digit())
    {
        return None;
    }
    let scale = (places.len() as i64 - exponent.unwrap_or(0)).max(0);
    let precision = ((whole.trim_start_matches('0').len() as i64 + exponent.unwrap_or(0)).max(0)
        + scale)
        .max(1);
    Some(match (whole == unsigned, exponent, precision) {
        (true, ..) if text.parse::<i64>().is_ok() => Type::BigInt,
        (true, _, ..=38) => Type::Integer,
        (true, ..) => Type::Int320,
        (_, _, ..=38) | (_, None, ..=76) => {
            Type::Decimal { precision: precision as u8, scale: scale as u8 }
        }
        _ => Type::Double,
    })
}

impl ScalarUDFImpl for Convert {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> SqlResult<DataType> {
        Ok(self.to.in_queries())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> SqlResult<ColumnarValue> {
        make_scalar_function(|args| Ok(self.apply(&args[0])?), Vec::new())(&call.args)
    }
}
