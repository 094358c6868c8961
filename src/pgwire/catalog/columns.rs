//! The catalog's answers, in the warehouse's types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, SchemaRef};

use super::rewrite::HEADING_END;
use crate::error::Result;
use crate::schema::{Type, cast};
use crate::warehouse::AnswerColumn;

pub fn heading(field: &Field) -> (String, Type) {
    let ty = match field.data_type() {
        DataType::Boolean => Type::Boolean,
        DataType::Int8 | DataType::Int16 | DataType::Int32 => Type::Int,
        DataType::Timestamp(..) => Type::Timestamp,
        other if other.is_integer() => Type::BigInt,
        other if other.is_floating() => Type::Double,
        _ => Type::Text,
    };
    (field.name().split(HEADING_END).next().unwrap_or_default().into(), ty)
}

pub fn of(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<Vec<AnswerColumn>> {
    let batch = concat_batches(schema, batches)?;
    let column = |(field, values): (&Arc<Field>, &ArrayRef)| {
        let (name, ty) = heading(field);
        let values: ArrayRef = match values.as_list_opt::<i32>() {
            Some(lists) => {
                let texts = lists.iter().map(|list| list.as_ref().map(array_text).transpose());
                Arc::new(texts.collect::<Result<StringArray>>()?)
            }
            None => cast(values, &ty.arrow())?,
        };
        Ok(AnswerColumn { name, ty, values })
    };
    schema.fields().iter().zip(batch.columns()).map(column).collect()
}

/// As PostgreSQL writes an array.
fn array_text(list: &ArrayRef) -> Result<String> {
    let element = |text: Option<&str>| match text {
        Some(text) if list.data_type().is_numeric() => text.into(),
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        None => String::from("NULL"),
    };
    let elements: Vec<_> =
        cast(list, &DataType::Utf8)?.as_string::<i32>().iter().map(element).collect();
    Ok(format!("{{{}}}", elements.join(",")))
}
