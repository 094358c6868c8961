//! Parquet. Its values go through their text, so they fit a column exactly when a CSV file's would.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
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
use crate::schema::Type;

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

    /// `wanted` has the name of each field that is to be read. The others are left NULL.
    pub fn pieces<'a>(
        &self,
        input: &Input,
        wanted: &'a [Option<String>],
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

fn block(batch: &RecordBatch, wanted: &[Option<String>]) -> Block {
    let options = FormatOptions::new().with_display_error(false);
    let columns: Vec<_> = std::iter::zip(batch.columns(), wanted)
        .map(|(array, name)| {
            let writer = match array.data_type().is_nested() {
                true => Err(super::nested()),
                false => ArrayFormatter::try_new(array, &options).map_err(Error::invalid),
            };
            let (kind, prefix) = match array.data_type() {
                DataType::Utf8View => (Kind::Literal, ""),
                DataType::BinaryView | DataType::FixedSizeBinary(_) => (Kind::Exact, "0x"),
                _ => (Kind::Exact, ""),
            };
            Some((name.as_ref()?, array.logical_nulls(), writer, kind, prefix))
        })
        .collect();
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
    block
}
