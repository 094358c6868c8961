//! Settles `1,234` and `01/02/2024` by the file's other values, or refuses them.
//!
//! The first ambiguous value starts a search for one that proves a convention, so a clean file is read
//! only once. Each block reports the conventions that its values proved or assumed, and the file is
//! refused if they are at odds.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::dates::{self, Readings};
use super::grid::Grid;
use super::layout::Source;
use super::numbers::{self, Marked};
use super::values::Spelling;
use super::{DateOrder, DecimalMark};
use crate::error::{Error, Result, quoted};
use crate::schema::Type;

/// What a file's values prove, found when it is first needed.
pub struct Conventions<'a> {
    grid: &'a Grid<'a>,
    mark: OnceLock<Result<Option<DecimalMark>>>,
    order: OnceLock<Result<Option<DateOrder>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    Mark(DecimalMark),
    Order(DateOrder),
    /// A currency sign or `%`, which is not stored.
    Unit(char),
    /// Whether a number has `%`, which scales it.
    Percent(bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub convention: Convention,
    /// Whether the value could have been read by another.
    pub is_assumed: bool,
}

/// The first value of a column with some usage.
#[derive(Clone)]
pub struct Witness {
    pub usage: Usage,
    pub column: usize,
    pub row: u64,
    pub line: u64,
    pub text: String,
}

/// Reads one column of a block.
pub struct ColumnSpelling<'a> {
    conventions: &'a Conventions<'a>,
    /// Each with the place of the first row that had it.
    pub usages: Vec<(Usage, usize)>,
    pub has_proven_point: bool,
    pub has_bare_number: bool,
    /// The place in the block of the row that is being read.
    pub place: usize,
    /// Whether a number may have a currency sign, brackets and the like. Programs write none.
    pub allows_dress: bool,
}

impl<'a> Conventions<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        Self { grid, mark: OnceLock::new(), order: OnceLock::new() }
    }

    pub fn for_column(&'a self) -> ColumnSpelling<'a> {
        ColumnSpelling {
            conventions: self,
            usages: Vec::new(),
            has_proven_point: false,
            has_bare_number: false,
            place: 0,
            allows_dress: false,
        }
    }

    /// The first thing that `proves` finds in the columns of interest.
    fn search<T>(
        &self,
        of_interest: fn(Type) -> bool,
        proves: fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let (grid, mut found) = (self.grid, None);
        let positions = (0..grid.columns().len()).filter(|&at| of_interest(grid.columns()[at].ty));
        let positions: Vec<_> = positions.collect();
        grid.visit(|block| {
            let rows = block.sound_rows();
            let cells = rows
                .flat_map(|(_, row)| positions.iter().map(|&at| block.cell(row, grid.field(at))));
            found = cells.filter(|cell| cell.is_local()).find_map(|cell| proves(cell.text.trim()));
            found.is_none()
        })?;
        Ok(found)
    }

    /// The mark of a number that could have either.
    pub fn decimal_mark(&self, has_comma: bool) -> Result<DecimalMark> {
        let separator = match self.grid.layout.source {
            Source::Csv(dialect) => Some(dialect.separator),
            Source::Sheet(_) => None,
            _ => Some(b','),
        };
        // Where commas separate fields, one odd cell must not turn every 1.250 into 1250.
        if !has_comma && separator == Some(b',') {
            return Ok(DecimalMark::Point);
        }
        let proves = |text: &str| match numbers::marked(&numbers::undress(text).0) {
            Marked::Only(mark, _) => Some(mark),
            _ => None,
        };
        match self.mark.get_or_init(|| self.search(|ty| ty.sum().is_some(), proves)).clone()? {
            Some(only) => Ok(only),
            // Only places that write decimal commas separate with semicolons.
            None if !has_comma && separator != Some(b';') => Ok(DecimalMark::Point),
            None => Err(ambiguous(Convention::Mark(DecimalMark::Point))),
        }
    }

    fn date_order(&self, has_points: bool) -> Result<DateOrder> {
        let is_time = |ty| matches!(ty, Type::Date | Type::Timestamp);
        match self.order.get_or_init(|| self.search(is_time, dates::proven_order)).clone()? {
            Some(only) => Ok(only),
            None if has_points => Ok(DateOrder::Dmy),
            None => Err(ambiguous(Convention::Order(DateOrder::Dmy))),
        }
    }
}

fn ambiguous(topic: Convention) -> Error {
    let (doubt, option, [one, other]) = match topic {
        Convention::Order(_) => ("the day and month are", "dates", ["dmy", "mdy"]),
        _ => ("the decimal mark is", "decimal", ["point", "comma"]),
    };
    Error::invalid(format!("{doubt} ambiguous; set the option `{option}` to {one} or {other}"))
        .settled_by(option, [one, other])
}

impl Convention {
    pub fn excludes(self, other: Self) -> bool {
        self != other && std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

/// The usages in the blocks so far.
#[derive(Default)]
pub struct Evidence(pub Vec<Witness>);

impl Evidence {
    /// Returns the value to blame and its fault, if `new` is at odds with an earlier witness.
    pub fn add(&mut self, new: Witness) -> Option<(Witness, Error)> {
        if self.0.iter().any(|old| old.usage == new.usage && old.column == new.column) {
            return None;
        }
        let convention = new.usage.convention;
        let mut rivals = self.0.iter().filter(|old| old.usage.convention.excludes(convention));
        let assumed = rivals.clone().map(|old| if new.usage.is_assumed { &new } else { old });
        let found = if let Some(assumed) = assumed.into_iter().find(|each| each.usage.is_assumed) {
            Some((assumed.clone(), ambiguous(convention)))
        } else {
            rivals.find(|old| old.column == new.column).map(|old| {
                let mixture = match convention {
                    Convention::Mark(_) => "both decimal points and decimal commas",
                    Convention::Order(_) => "dates with the day first and with the month first",
                    Convention::Unit(_) | Convention::Percent(_) => "more than one unit",
                };
                let other = format!("row {} has {}", old.row, quoted(&old.text));
                (new.clone(), Error::invalid(format!("the column has {mixture}: {other}")))
            })
        };
        self.0.push(new);
        found
    }
}

impl ColumnSpelling<'_> {
    #[inline]
    fn note(&mut self, convention: Convention, is_assumed: bool) {
        let usage = Usage { convention, is_assumed };
        if self.usages.iter().all(|(known, _)| *known != usage) {
            self.usages.push((usage, self.place));
            self.has_bare_number |= convention == Convention::Percent(false);
            self.has_proven_point |=
                convention == Convention::Mark(DecimalMark::Point) && !is_assumed;
        }
    }

    #[inline]
    fn unmarked<'a>(&mut self, text: &'a str) -> Result<Option<Cow<'a, str>>> {
        let set = self.conventions.grid.input.options.decimal;
        let (mark, is_assumed, plain) = match numbers::marked(text) {
            Marked::Neither => return Ok(None),
            Marked::Either(plain) => return Ok(Some(plain)),
            Marked::Only(mark, _) if set.is_some_and(|set| set != mark) => {
                return Err(Error::invalid(
                    "it is not a number with the decimal mark that was set",
                ));
            }
            Marked::Only(mark, plain) => (mark, false, plain),
            Marked::Both => {
                let mark =
                    set.map_or_else(|| self.conventions.decimal_mark(text.contains(',')), Ok)?;
                (mark, true, mark.plain(text).unwrap_or_default())
            }
        };
        self.note(Convention::Mark(mark), is_assumed);
        Ok(Some(plain))
    }
}

impl Spelling for ColumnSpelling<'_> {
    #[inline]
    fn plain_number<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        if let Some(plain) = self.unmarked(text)? {
            if plain.contains(|digit| matches!(digit, '1'..='9')) {
                self.note(Convention::Percent(false), false);
            }
            return Ok(plain);
        }
        let (bare, unit) = numbers::undress(text);
        let Some(plain) = self.unmarked(&bare)?.filter(|_| self.allows_dress) else {
            return Ok(text.into());
        };
        unit.inspect(|&unit| self.note(Convention::Unit(unit), false));
        self.note(Convention::Percent(unit == Some('%')), false);
        Ok(numbers::in_unit(&plain, unit).into())
    }

    #[inline]
    fn date_order(&mut self, readings: Readings) -> Result<DateOrder> {
        let (order, is_assumed) = match (self.conventions.grid.input.options.dates, readings) {
            (Some(order), Readings::Only(only)) if only != order => {
                return Err(Error::invalid("it is not a date in the order that was set"));
            }
            (Some(order), _) => (order, true),
            (None, Readings::Only(only)) => (only, false),
            (None, Readings::Both { has_points }) => {
                (self.conventions.date_order(has_points)?, true)
            }
        };
        self.note(Convention::Order(order), is_assumed);
        Ok(order)
    }

    fn first_year(&mut self) -> Result<u16> {
        self.conventions.grid.input.options.years.ok_or_else(|| {
            Error::invalid("the century is ambiguous; if the year comes last, set the option `years` to the earliest that two digits stand for, such as 1950")
                .settled_by("years", ["1950", "2000", "1900"])
        })
    }
}
