//! Excel workbooks. A cell gives its value, not what its format shows of it, except that zeros which
//! pad a code are kept.

use std::fmt::Write;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Style, Xlsx};
use memchr::memmem;

use crate::error::{Error, Result, quoted};
use crate::ingest::block::{Block, Emit, Kind};
use crate::ingest::input::{Content, start_of};
use crate::ingest::{Input, MAX_ROW_BYTES, row_too_long};
use crate::progress::Stage;
use crate::schema::fold_case;

/// Its shared texts are held in memory.
const MAX_INFLATED_BYTES: u128 = 4 << 30;
/// Excel's own limit.
const MAX_COLUMNS: usize = 16_384;

trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

pub struct Workbook {
    file: Xlsx<Box<dyn Seekable>>,
    /// Whether its writer has left the formulas to be worked out when it is opened.
    is_uncalculated: bool,
}

/// What of a cell's format changes its text.
#[derive(Clone, Default)]
struct Look {
    /// A format such as `00000-0000`, with its escapes undone.
    code: Option<String>,
    is_time_alone: bool,
}

impl Workbook {
    pub fn open(input: &Input) -> Result<Self> {
        let mut file: Box<dyn Seekable> = match input.seekable()? {
            Content::Memory(bytes) => Box::new(Cursor::new(bytes)),
            Content::File(path) => Box::new(BufReader::new(File::open(path)?)),
        };
        let mut archive = decoding(|| zip::ZipArchive::new(&mut file))?;
        if archive.index_for_name("[Content_Types].xml").is_none() {
            let advice = "unpack it, or if it is a spreadsheet save it as xlsx";
            return Err(Error::invalid("it is a zip file, but no xlsx workbook").advised(advice));
        }
        let settings =
            archive.by_name("xl/workbook.xml").ok().and_then(|part| start_of(part, 1 << 20).ok());
        let is_uncalculated =
            memmem::find(&settings.unwrap_or_default(), br#"fullCalcOnLoad="1""#).is_some();
        if archive.decompressed_size().is_some_and(|size| size > MAX_INFLATED_BYTES) {
            return Err(Error::too_large(
                "the workbook inflates to more than 4 GiB; save it as CSV",
            ));
        }
        file.rewind()?;
        Ok(Self { file: decoding(|| Xlsx::new(file))?, is_uncalculated })
    }

    /// The sheet that is named, or else every one that is not hidden.
    pub fn sheets(&self, named: Option<&str>) -> Result<Vec<String>> {
        let sheets =
            self.file.sheets_metadata().iter().filter(|each| each.typ == SheetType::WorkSheet);
        let Some(name) = named else {
            let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
            return Ok(visible.map(|sheet| sheet.name.clone()).collect());
        };
        let names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
        match names.iter().find(|each| fold_case(each) == fold_case(name)) {
            Some(found) => Ok(vec![found.clone()]),
            None => Err(which_sheet(&format!("no sheet is named {}", quoted(name)), names)),
        }
    }

    /// The rows below the first `skipped`, in blocks of about `size` cells and bytes. Formulas in the
    /// columns that are `read` must have their values.
    pub fn pieces(
        &mut self,
        input: &Input,
        sheet: &str,
        skipped: u64,
        read: &[usize],
        size: usize,
        emit: Emit<'_, '_>,
    ) -> Result<()> {
        let mut cells = decoding(|| self.file.worksheet_cells_reader(sheet))?;
        let (looks, plain): (Vec<_>, _) =
            (cells.styles().iter().map(Look::of).collect(), Look::default());
        let total = u64::from(cells.dimensions().end.0) + 1;
        let (mut block, mut line, mut row_start, mut has_doubtful_cells) =
            (Block::default(), 0, 0, false);
        loop {
            let next = decoding(|| cells.next_cell_with_style_id())?;
            let place = next.as_ref().map(|(cell, _)| cell.get_position());
            let next_line = place.map(|(row, _)| u64::from(row) + 1);
            if next_line != Some(line) {
                block.end_row(line, None);
                if next.is_none() || block.kinds.len() + block.text.len() >= size {
                    input.progress.set(Stage::Checking, line, total);
                    let full = std::mem::take(&mut block);
                    if !emit(Box::new(|| full.without_blank_rows()))? {
                        return Ok(());
                    }
                }
                row_start = block.text.len();
            }
            let Some((cell, style)) = next else { break };
            line = next_line.unwrap_or_default();
            if line <= skipped {
                continue;
            }
            has_doubtful_cells |= is_placeholder(cell.get_value(), self.is_uncalculated);
            if matches!(cell.get_value(), DataRef::Empty) {
                continue;
            }
            let column = cell.get_position().1 as usize;
            if !(block.open_cells()..MAX_COLUMNS).contains(&column) {
                return decoding(|| Err(format!("row {line} has a cell that is out of place")));
            }
            (block.open_cells()..column).for_each(|_| block.end_cell(Kind::Null));
            push(&mut block, cell.get_value(), looks.get(style).unwrap_or(&plain));
            if block.text.len() - row_start > MAX_ROW_BYTES {
                return Err(row_too_long().within(format_args!("row {line} of the sheet")));
            }
        }
        drop(cells);
        if has_doubtful_cells && !read.is_empty() {
            self.check_formulas(sheet, skipped, read)
        } else {
            Ok(())
        }
    }

    /// A program may save formulas without working them out, with no value or with 0 for every one.
    fn check_formulas(&mut self, sheet: &str, skipped: u64, read: &[usize]) -> Result<()> {
        let mut cells = decoding(|| self.file.worksheet_cells_reader(sheet))?;
        let mut first = None;
        while let Some(cell) = decoding(|| cells.next_cell_with_formula_metadata())? {
            let (row, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
            if cell.formula.is_none() || row <= skipped || !read.contains(&column) {
                continue;
            }
            if !is_placeholder(&cell.value, self.is_uncalculated) {
                self.is_uncalculated = false;
                first = None;
            } else if cell.value == DataRef::Empty {
                first = Some((row, column + 1));
                break;
            } else {
                first.get_or_insert((row, column + 1));
            }
        }
        first.map_or(Ok(()), |(row, column)| {
            Err(Error::invalid(format!(
                "the formula in row {row} and column {column} of the sheet {} has not been worked out; open the workbook in a spreadsheet and save it",
                quoted(sheet)
            )))
        })
    }
}

fn is_placeholder(value: &DataRef<'_>, is_uncalculated: bool) -> bool {
    *value == DataRef::Empty || is_uncalculated && *value == DataRef::Float(0.0)
}

pub fn which_sheet(doubt: &str, names: Vec<String>) -> Error {
    let list: Vec<_> = names.iter().map(|name| quoted(name)).collect();
    Error::invalid(format!("{doubt}; set the option `sheet` to one of: {}", list.join(", ")))
        .settled_by("sheet", names)
}

fn decoding<T, E: std::fmt::Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    super::decoding("an xlsx workbook", decode)
}

impl Look {
    fn of(style: &Style) -> Self {
        let format = style.number_format.as_ref().map_or("", |format| &format.format_code);
        let code = format.split(';').next().unwrap_or_default().replace(['\\', '"'], "");
        let is_code = code.starts_with("00")
            && code.len() <= 40
            && code.bytes().all(|byte| b"0- ".contains(&byte));
        let is_time_alone = code.contains(['h', 's']) && !code.contains(['y', 'd', 'Y', 'D']);
        Self { is_time_alone, code: is_code.then_some(code) }
    }

    /// A whole number's digits, in the places of the format's zeros.
    fn code_of(&self, number: f64) -> Option<String> {
        let code = self
            .code
            .as_ref()
            .filter(|_| number.fract() == 0.0 && (0.0..1e15).contains(&number))?;
        let places = code.matches('0').count();
        let digits = format!("{number:0places$}");
        let (more, mut placed) =
            (&digits[..digits.len() - places], digits[digits.len() - places..].chars());
        Some(
            more.chars()
                .chain(
                    code.chars()
                        .filter_map(|each| if each == '0' { placed.next() } else { Some(each) }),
                )
                .collect(),
        )
    }
}

fn push(block: &mut Block, value: &DataRef<'_>, look: &Look) {
    let text = &mut block.text;
    let (_, kind) = match value {
        DataRef::Float(number) if let Some(code) = look.code_of(*number) => {
            (text.write_str(&code), Kind::Exact)
        }
        DataRef::Float(number) => (write!(text, "{number}"), Kind::Float),
        DataRef::Int(number) => (write!(text, "{number}"), Kind::Exact),
        DataRef::Bool(truth) => (write!(text, "{truth}"), Kind::Exact),
        DataRef::DateTime(time) => (write_time(text, time, look), Kind::Exact),
        DataRef::DateTimeIso(time) | DataRef::DurationIso(time) => {
            (text.write_str(time), Kind::Exact)
        }
        DataRef::String(typed) => (text.write_str(typed), Kind::Typed),
        DataRef::SharedString(typed) => (text.write_str(typed), Kind::Typed),
        DataRef::Error(error) => (write!(text, "{error}"), Kind::Typed),
        DataRef::Empty => (Ok(()), Kind::Null),
    };
    block.end_cell(kind);
}

/// A time of day or a duration has no date, so it is not given one.
fn write_time(out: &mut String, time: &ExcelDateTime, look: &Look) -> std::fmt::Result {
    const LAST_DAY: f64 = 2_958_466.0;
    let days = time.as_f64();
    let (hour, minute, second, milli) =
        if time.is_duration() || look.is_time_alone || !(1.0..LAST_DAY).contains(&days) {
            let millis = (days.abs() * 86_400_000.0).round() as u64;
            out.extend((days < 0.0).then_some('-'));
            (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60, millis % 1000)
        } else {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            write!(out, "{year:04}-{month:02}-{day:02}")?;
            if (hour, minute, second, milli) == (0, 0, 0, 0) {
                return Ok(());
            }
            out.push(' ');
            (hour.into(), minute.into(), second.into(), milli.into())
        };
    write!(out, "{hour:02}:{minute:02}:{second:02}")?;
    if milli == 0 { Ok(()) } else { write!(out, ".{milli:03}") }
}
