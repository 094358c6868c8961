//! Parquet. A field that has its column's type is taken as it is. Any other goes through its text, so
//! it fits a column exactly when a CSV file's would.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options, filter, max, min};
use arrow::datatypes::{
    DataType, Decimal128Type, FieldRef, Float64Type, Int64Type, Schema, TimeUnit,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::reader::ChunkReader;

use crate::error::{Error, Result};
use crate::ingest::block::{Block, Emit, Kind};
use crate::ingest::input::Content;
use crate::ingest::{BATCH_TEXT_BYTES, Input, MAX_ROW_BYTES, row_too_long};
use crate::progress::Stage;
use crate::schema::{Column, DATES, TIMESTAMPS, Type};

/// The column that a field goes into.
#[derive(Clone)]
pub struct Wanted {
    pub column: Column,
    /// Whether its values are needed as cells, even if they have the column's type.
    pub as_cells: bool,
}

pub struct Parquet {
    content: Content,
    metadata: ArrowReaderMetadata,
}

impl Parquet {
    pub fn open(input: &Input) -> Result<Self> {
        let content = input.seekable()?;
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = match &content {
            Content::Memory(bytes) => decoding(|| ArrowReaderMetadata::load(bytes, options)),
            Content::File(path) => {
                let file = File::open(path)?;
                decoding(|| ArrowReaderMetadata::load(&file, options))
            }
        }?;
        let is_int96 = |name: &str| {
            let mut columns = plain.parquet_schema().columns().iter();
            columns.any(|each| each.name() == name && each.physical_type() == PhysicalType::INT96)
        };
        // Views share a long value that a dictionary repeats, where copies could fill memory.
        let viewed = |field: &FieldRef| match field.data_type() {
            DataType::Utf8 => Arc::new((**field).clone().with_data_type(DataType::Utf8View)),
            DataType::Binary => Arc::new((**field).clone().with_data_type(DataType::BinaryView)),
            // Counted in nanoseconds, the times of this older type would wrap around past 2262.
            DataType::Timestamp(_, zone) if is_int96(field.name()) => {
                let micros = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
                Arc::new((**field).clone().with_data_type(micros))
            }
            _ => field.clone(),
        };
        let schema = Schema::new(plain.schema().fields().iter().map(viewed).collect::<Vec<_>>());
        let options = ArrowReaderOptions::new().with_schema(schema.into());
        let metadata =
            decoding(|| ArrowReaderMetadata::try_new(plain.metadata().clone(), options))?;
        Ok(Self { content, metadata })
    }

    pub fn names(&self) -> Vec<String> {
        self.metadata.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    /// The type that holds every value of a field.
    pub fn type_of(&self, field: usize) -> Type {
        use DataType as Arrow;
        match *self.metadata.schema().field(field).data_type() {
            Arrow::Boolean => Type::Boolean,
            Arrow::Int8 | Arrow::Int16 | Arrow::Int32 | Arrow::UInt8 | Arrow::UInt16 => Type::Int,
            Arrow::Int64 | Arrow::UInt32 => Type::BigInt,
            Arrow::UInt64 => Type::Decimal { precision: 20, scale: 0 },
            Arrow::Float16 | Arrow::Float32 | Arrow::Float64 => Type::Double,
            Arrow::Decimal128(precision, scale @ 0..) => {
                Type::Decimal { precision, scale: scale.cast_unsigned() }
            }
            Arrow::Decimal256(_, 0) => Type::Int256,
            Arrow::Date32 | Arrow::Date64 => Type::Date,
            Arrow::Timestamp(..) => Type::Timestamp,
            Arrow::BinaryView | Arrow::FixedSizeBinary(_) => Type::Bytes,
            _ => Type::Text,
        }
    }

    /// The fields that are not wanted are left NULL.
    pub fn pieces<'a>(
        &self,
        input: &Input,
        wanted: &'a [Option<Wanted>],
        rows: usize,
        emit: Emit<'a, '_>,
    ) -> Result<()> {
        let mut batches = match &self.content {
            Content::Memory(bytes) => self.batches(bytes.clone(), rows),
            Content::File(path) => self.batches(File::open(path)?, rows),
        }?;
        let total = self.metadata.metadata().file_metadata().num_rows().unsigned_abs();
        let mut done = 0;
        while let Some(batch) = decoding(|| batches.next().transpose())? {
            done += batch.num_rows() as u64;
            input.progress.set(Stage::Checking, done, total);
            let mut waiting = vec![batch];
            while let Some(batch) = waiting.pop() {
                let (bytes, rows) = (text_bytes(&batch), batch.num_rows());
                if bytes > BATCH_TEXT_BYTES && rows > 1 {
                    let half = rows / 2;
                    waiting.extend([batch.slice(half, rows - half), batch.slice(0, half)]);
                } else if !emit(match bytes {
                    ..=MAX_ROW_BYTES => Box::new(move || block(&batch, wanted)),
                    _ => Block::broken(0, row_too_long()),
                })? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn batches(
        &self,
        file: impl ChunkReader + 'static,
        rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
        decoding(|| builder.with_batch_size(rows).build())
    }
}

fn decoding<T, E: std::fmt::Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    super::decoding("Parquet", decode)
}

fn text_bytes(batch: &RecordBatch) -> usize {
    let bytes = |array: &dyn Array| match array.data_type() {
        DataType::Utf8View => array.as_string_view().lengths().map(|each| each as usize).sum(),
        DataType::BinaryView => array.as_binary_view().lengths().map(|each| each as usize).sum(),
        DataType::FixedSizeBinary(width) => *width as usize * array.len(),
        _ => 0,
    };
    batch.columns().iter().map(|array| bytes(array)).sum()
}

fn block(batch: &RecordBatch, wanted: &[Option<Wanted>]) -> Block {
    let options = FormatOptions::new().with_display_error(false);
    let fields = || std::iter::zip(batch.columns(), wanted);
    let take = |(array, wanted): (_, &Option<Wanted>)| {
        as_it_is(array, &wanted.as_ref().filter(|wanted| !wanted.as_cells)?.column)
    };
    let ready: Vec<_> = fields().map(take).collect();
    let mut columns: Vec<_> = (fields().zip(&ready))
        .map(|((array, wanted), ready)| {
            let name = &wanted.as_ref().filter(|_| ready.is_none())?.column.name;
            let writer = match array.data_type().is_nested() {
                true => Err(super::nested()),
                false => ArrayFormatter::try_new(array, &options).map_err(Error::invalid),
            };
            let (kind, prefix) = match array.data_type() {
                DataType::Utf8View => (Kind::Literal, ""),
                DataType::BinaryView | DataType::FixedSizeBinary(_) => (Kind::Exact, "0x"),
                _ => (Kind::Exact, ""),
            };
            Some((name, array.logical_nulls(), writer, kind, prefix))
        })
        .collect();
    while columns.pop_if(|last| last.is_none()).is_some() {}
    let mut block = Block::default();
    for row in 0..batch.num_rows() {
        let written = columns.iter().try_for_each(|column| {
            let Some((name, _, writer, kind, prefix)) = column
                .as_ref()
                .filter(|(_, nulls, ..)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
            else {
                block.end_cell(Kind::Null);
                return Ok(());
            };
            block.text.push_str(prefix);
            let written = (writer.as_ref().map_err(Error::clone)).and_then(|writer| {
                writer.value(row).write(&mut block.text).map_err(Error::invalid)
            });
            block.end_cell(*kind);
            written.map_err(|error| error.in_column(name))
        });
        block.end_row(0, written.err());
    }
    let sound: BooleanArray = block.rows.iter().map(|row| Some(row.fault.is_none())).collect();
    let of_sound_rows =
        |values: ArrayRef| filter(&values, &sound).expect("it is as long as the batch");
    Block { ready: ready.into_iter().map(|values| values.map(of_sound_rows)).collect(), ..block }
}

/// The values in their column's form, if they are of its kind and every one fits.
fn as_it_is(values: &ArrayRef, column: &Column) -> Option<ArrayRef> {
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |values: &ArrayRef, to: &DataType| cast_with_options(values, to, &exactly).ok();
    let is_within = |values: &ArrayRef, range: std::ops::RangeInclusive<i64>| {
        let numbers = cast(values, &DataType::Int64)?;
        let mut ends =
            [min, max].into_iter().filter_map(|end| end(numbers.as_primitive::<Int64Type>()));
        ends.all(|end| range.contains(&end)).then_some(())
    };
    if column.max_length.is_some() || column.not_null && values.null_count() > 0 {
        return None;
    }
    let to = column.ty.arrow();
    match (values.data_type(), column.ty) {
        (from, Type::Int | Type::BigInt) if from.is_integer() => cast(values, &to),
        (DataType::Boolean, Type::Boolean) | (DataType::Utf8View, Type::Text) => cast(values, &to),
        (DataType::Date32, Type::Date) => is_within(values, DATES).map(|()| values.clone()),
        (
            DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Millisecond, _),
            Type::Timestamp,
        ) => cast(values, &to).filter(|times| is_within(times, TIMESTAMPS).is_some()),
        (from, Type::Decimal { precision, .. }) if *from == to => {
            let decimals = values.as_primitive::<Decimal128Type>();
            decimals.validate_decimal_precision(precision).ok().map(|()| values.clone())
        }
        (DataType::Float64, Type::Double) => {
            let doubles = values.as_primitive::<Float64Type>();
            // Adding zero turns -0 into 0.
            let tidied = || Arc::new(doubles.unary::<_, Float64Type>(|value| value + 0.0)) as _;
            doubles.values().iter().all(|value| value.is_finite()).then(tidied)
        }
        _ => None,
    }
}
