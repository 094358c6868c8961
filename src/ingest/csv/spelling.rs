//! Settles `1,234` and `01/02/2024` by the file's other values, or refuses them.
//!
//! The first ambiguous value starts a survey of the whole file, so a clean file is read only once.

use std::borrow::Cow;

use super::header::Layout;
use crate::error::{Error, Result};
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
}

impl<'a> FileSpelling<'a> {
    pub fn new(template: &'a Template, input: &'a Input, layout: &'a Layout) -> Self {
        let marks = input.options.decimal.map(|mark| vec![mark]);
        Self {
            template,
            input,
            layout,
            marks,
            orders: input.options.dates.map(|order| vec![order]),
        }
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
        match self.marks.as_deref() {
            Some(&[only]) => Ok(only),
            // Only places that write decimal commas separate with semicolons.
            Some([]) if !has_comma && self.layout.separator != b';' => Ok(DecimalMark::Point),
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
        if is_plain {
            return Ok(text.into());
        }
        Ok(match (DecimalMark::Point.plain(text), DecimalMark::Comma.plain(text)) {
            (Some(point), Some(comma)) if point != comma => {
                match self.decimal_mark(text.contains(','))? {
                    DecimalMark::Point => point.into(),
                    DecimalMark::Comma => comma.into(),
                }
            }
            (point, comma) => point.or(comma).map_or(text.into(), Cow::from),
        })
    }

    fn date_order(&mut self) -> Result<DateOrder> {
        if self.orders.is_none() {
            let is_time = |ty| matches!(ty, Type::Date | Type::Timestamp);
            let fits = |order: DateOrder, text: &str| order.read(text).is_some();
            self.orders = Some(self.survey(is_time, [DateOrder::Dmy, DateOrder::Mdy], fits)?);
        }
        match self.orders.as_deref() {
            Some(&[only]) => Ok(only),
            _ => Err(Error::invalid(
                "the day and month are ambiguous; set the option `dates` to dmy or mdy",
            )),
        }
    }
}
