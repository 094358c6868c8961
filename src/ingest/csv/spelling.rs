//! Settles `1,234` and `01/02/2024` by the file's other values, or refuses them.
//!
//! The first ambiguous value starts a survey of the whole file, so a clean file is read only once.
//! A column in which both conventions are proven is refused.

use std::borrow::Cow;

use super::layout::Layout;
use crate::error::{Error, Result};
use crate::ingest::dates::Readings;
use crate::ingest::values::Spelling;
use crate::ingest::{DateOrder, DecimalMark, Input};
use crate::schema::{Template, Type};

pub struct FileSpelling<'a> {
    template: &'a Template,
    input: &'a Input,
    layout: &'a Layout,
    /// What the survey found, once it has run.
    marks: Option<Vec<DecimalMark>>,
    orders: Option<Vec<DateOrder>>,
    /// What each column's values have proven so far.
    proven: Vec<(Option<DecimalMark>, Option<DateOrder>)>,
    /// The position of the column that is being read.
    pub column: usize,
}

impl<'a> FileSpelling<'a> {
    pub fn new(template: &'a Template, input: &'a Input, layout: &'a Layout) -> Self {
        let proven = vec![(None, None); template.columns.len()];
        Self { template, input, layout, marks: None, orders: None, proven, column: 0 }
    }

    /// Of two conventions, those that some value in the columns of interest alone fits.
    fn survey<T: Copy + PartialEq>(
        &self,
        of_interest: fn(Type) -> bool,
        conventions: [T; 2],
        fits: fn(T, &str) -> bool,
    ) -> Result<Vec<T>> {
        let fields: Vec<_> = std::iter::zip(&self.template.columns, &self.layout.fields)
            .filter_map(|(column, field)| field.filter(|_| of_interest(column.ty)))
            .collect();
        let mut proven = Vec::new();
        let mut records = self.layout.rows(self.input)?;
        // The main pass reports a bad record, with its row.
        while let Ok(Some(record)) = records.next() {
            for &field in fields.iter().filter(|&&field| field < record.len()) {
                let only = match conventions.map(|each| fits(each, record.field(field).trim())) {
                    [true, false] => conventions[0],
                    [false, true] => conventions[1],
                    _ => continue,
                };
                if !proven.contains(&only) {
                    proven.push(only);
                }
            }
        }
        Ok(proven)
    }

    fn decimal_mark(&mut self, has_comma: bool) -> Result<DecimalMark> {
        if self.marks.is_none() {
            let both = [DecimalMark::Point, DecimalMark::Comma];
            let fits =
                |mark: DecimalMark, text: &str| !is_digits(text) && mark.plain(text).is_some();
            self.marks = Some(self.survey(|ty| ty.sum().is_some(), both, fits)?);
        }
        let separator = self.layout.dialect.separator;
        match self.marks.as_deref() {
            // Where commas separate fields, one odd cell must not turn every 1.250 into 1250.
            Some(&[only]) if has_comma || separator != b',' || only == DecimalMark::Point => {
                Ok(only)
            }
            // Only places that write decimal commas separate with semicolons.
            Some([]) if !has_comma && separator != b';' => Ok(DecimalMark::Point),
            _ => Err(Error::invalid(
                "the decimal mark is ambiguous; set the option `decimal` to point or comma",
            )),
        }
    }
}

#[inline]
fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

impl Spelling for FileSpelling<'_> {
    #[inline]
    fn plain_number<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        if is_digits(text) {
            return Ok(text.into());
        }
        if let Some(mark) = self.input.options.decimal {
            let misfit = || Error::invalid("it is not a number with the decimal mark that was set");
            let hex = text.starts_with("0x").then(|| text.into());
            return hex.or_else(|| mark.plain(text).map(Cow::from)).ok_or_else(misfit);
        }
        // A single point cannot be a thousands separator unless three digits follow it.
        let is_plain = text.split_once('.').is_some_and(|(whole, fraction)| {
            is_digits(whole) && is_digits(fraction) && (fraction.len() != 3 || whole.len() > 4)
        });
        let (mark, plain) = match is_plain {
            true => (DecimalMark::Point, text.into()),
            false => match (DecimalMark::Point.plain(text), DecimalMark::Comma.plain(text)) {
                (point, comma) if point == comma => return Ok(point.map_or(text.into(), Cow::from)),
                (Some(point), Some(comma)) => {
                    let mark = self.decimal_mark(text.contains(','))?;
                    (mark, if mark == DecimalMark::Point { point } else { comma }.into())
                }
                (Some(point), None) => (DecimalMark::Point, point.into()),
                (None, comma) => (DecimalMark::Comma, comma.unwrap_or_default().into()),
            },
        };
        if *self.proven[self.column].0.get_or_insert(mark) != mark {
            return Err(Error::invalid("the column has both decimal points and decimal commas"));
        }
        Ok(plain)
    }

    fn date_order(&mut self, readings: Readings) -> Result<DateOrder> {
        let has_points = match (self.input.options.dates, readings) {
            (Some(order), Readings::Only(only)) if only != order => {
                return Err(Error::invalid("it is not a date in the order that was set"));
            }
            (Some(order), _) => return Ok(order),
            (None, Readings::Only(only))
                if *self.proven[self.column].1.get_or_insert(only) != only =>
            {
                return Err(Error::invalid(
                    "the column has dates with the day first and with the month first",
                ));
            }
            (None, Readings::Only(only)) => return Ok(only),
            (None, Readings::Both { has_points }) => has_points,
        };
        if self.orders.is_none() {
            let is_time = |ty| matches!(ty, Type::Date | Type::Timestamp);
            let fits = |order: DateOrder, text: &str| order.read(text).is_some();
            self.orders = Some(self.survey(is_time, [DateOrder::Dmy, DateOrder::Mdy], fits)?);
        }
        match self.orders.as_deref() {
            Some(&[only]) => Ok(only),
            Some([]) if has_points => Ok(DateOrder::Dmy),
            _ => Err(Error::invalid(
                "the day and month are ambiguous; set the option `dates` to dmy or mdy",
            )),
        }
    }
}
