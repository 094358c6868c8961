//! Column types and constraints from a `CREATE TABLE`: a statement's, or the text in a template.

use datafusion::sql::sqlparser::ast::{
    CharacterLength, ColumnDef, ColumnOption, CreateTable, DataType, ExactNumberInfo, Expr,
    Statement, TableConstraint,
};

use super::{Column, Type, fold_case, syntax};
use crate::error::{Error, Result};

pub(super) fn columns_in(sql: &str) -> Result<Vec<Column>> {
    syntax::with_deep_stack(|| match &syntax::parse(syntax::tokens(sql)?)?[..] {
        [Statement::CreateTable(table)] => columns(table),
        _ => Err(Error::invalid("it must be one CREATE TABLE statement")),
    })
}

pub fn columns(table: &CreateTable) -> Result<Vec<Column>> {
    let read = |each: &ColumnDef| column(each).map_err(|error| error.in_column(&each.name.value));
    let mut columns = table.columns.iter().map(read).collect::<Result<Vec<_>>>()?;
    for constraint in &table.constraints {
        let key = match constraint {
            TableConstraint::PrimaryKey(key) => key,
            TableConstraint::Index(_) => continue,
            _ => return Err(Error::invalid("the only table constraint supported is PRIMARY KEY")),
        };
        for part in &key.columns {
            let named = |column: &&mut Column| {
                matches!(&part.column.expr, Expr::Identifier(name)
                    if fold_case(&name.value) == fold_case(&column.name))
            };
            let unknown = || Error::invalid("PRIMARY KEY names something that is not a column");
            columns.iter_mut().find(named).ok_or_else(unknown)?.primary_key = true;
        }
    }
    Ok(columns)
}

pub fn column(definition: &ColumnDef) -> Result<Column> {
    let mut column = Column {
        name: definition.name.value.clone(),
        ty: column_type(&definition.data_type)?,
        not_null: false,
        primary_key: false,
        max_length: match definition.data_type {
            DataType::Varchar(Some(CharacterLength::IntegerLength { length, .. }))
            | DataType::CharacterVarying(Some(CharacterLength::IntegerLength { length, .. }))
            | DataType::Char(Some(CharacterLength::IntegerLength { length, .. })) => Some(length),
            _ => None,
        },
    };
    for option in &definition.options {
        match &option.option {
            ColumnOption::NotNull => column.not_null = true,
            ColumnOption::PrimaryKey(_) => column.primary_key = true,
            ColumnOption::Null | ColumnOption::Comment(_) | ColumnOption::CharacterSet(_) => {}
            // Facts bring their own keys, so there is nothing to count up.
            ColumnOption::DialectSpecific(words) if words[0].to_string() == "AUTO_INCREMENT" => {}
            ColumnOption::Default(Expr::Value(value)) if value.to_string() == "NULL" => {}
            _ => {
                let supported = "NOT NULL and PRIMARY KEY are the only column options supported";
                return Err(Error::invalid(supported));
            }
        }
    }
    Ok(column)
}

fn column_type(declared: &DataType) -> Result<Type> {
    use DataType as Sql;
    Ok(match declared {
        Sql::Bool | Sql::Boolean => Type::Boolean,
        Sql::TinyInt(_) | Sql::SmallInt(_) | Sql::MediumInt(_) | Sql::Int(_) | Sql::Integer(_) => {
            Type::Int
        }
        Sql::TinyIntUnsigned(_) | Sql::SmallIntUnsigned(_) | Sql::MediumIntUnsigned(_) => Type::Int,
        Sql::Int2(_) | Sql::Int4(_) => Type::Int,
        Sql::BigInt(_) | Sql::Int8(_) | Sql::IntUnsigned(_) | Sql::IntegerUnsigned(_) => {
            Type::BigInt
        }
        Sql::BigIntUnsigned(_) => Type::decimal(20, 0)?,
        Sql::Decimal(digits) | Sql::Numeric(digits) | Sql::Dec(digits) => match *digits {
            ExactNumberInfo::None => Type::decimal(10, 0)?,
            ExactNumberInfo::Precision(precision) => Type::decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => {
                Type::decimal(precision, scale.cast_unsigned())?
            }
        },
        Sql::Float(_)
        | Sql::Float4
        | Sql::Float8
        | Sql::Real
        | Sql::Double(_)
        | Sql::DoublePrecision => Type::Double,
        Sql::Varchar(_) | Sql::CharacterVarying(_) | Sql::Char(_) | Sql::Text | Sql::String(_) => {
            Type::Text
        }
        Sql::TinyText | Sql::MediumText | Sql::LongText => Type::Text,
        Sql::Enum(..) | Sql::Time(..) => Type::Text,
        Sql::Date => Type::Date,
        Sql::Datetime(_) | Sql::Timestamp(..) => Type::Timestamp,
        Sql::Bytea | Sql::Binary(_) | Sql::Varbinary(_) | Sql::Blob(_) => Type::Bytes,
        Sql::TinyBlob | Sql::MediumBlob | Sql::LongBlob => Type::Bytes,
        Sql::Custom(name, _) if name.to_string().eq_ignore_ascii_case("year") => Type::Int,
        Sql::Custom(name, _) => name.to_string().parse()?,
        other => other.to_string().parse()?,
    })
}
