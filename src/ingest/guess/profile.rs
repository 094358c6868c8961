//! What a column's values have in common, and so which type holds them all.

use std::borrow::Cow;

use crate::error::{Result, quoted};
use crate::ingest::block::{Cell, Kind};
use crate::ingest::dates::{self, Readings};
use crate::ingest::numbers::{self, Marked};
use crate::ingest::spelling::Convention;
use crate::ingest::values::{Spelling, hex_digits, trim};
use crate::ingest::{DateOrder, DecimalMark};
use crate::schema::Type;

/// More places than this are the noise of floating point, if a double can hold the digits.
const MAX_MEANT_PLACES: u32 = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Number,
    Time,
    Truth,
    Hex,
    Text,
}

const FAMILIES: [Family; 5] =
    [Family::Number, Family::Time, Family::Truth, Family::Hex, Family::Text];

/// The most that any of some numbers needs.
#[derive(Clone, Copy, Default)]
struct Digits {
    whole: u32,
    places: u32,
    significant: u32,
    has_negative: bool,
}

#[derive(Clone, Default)]
pub struct Profile {
    /// For each family, how many values it has, and the first with its row.
    counts: [u64; 5],
    firsts: [Option<(u64, String)>; 5],
    digits: Digits,
    /// Those of the numbers that differ by decimal mark: with a point, and with a comma.
    ambiguous: Option<[Digits; 2]>,
    has_ambiguous_comma: bool,
    /// How many numbers have neither brackets nor a minus after them. If none, they are codes.
    bare_numbers: u64,
    /// The first whole number with spaces, an exponent or lost digits.
    code_like: Option<String>,
    has_point: bool,
    has_time: bool,
    has_local_time: bool,
    has_other_than_address: bool,
    proven: Vec<Convention>,
    /// Whether some value's meaning rests on an option, or on the file's other values.
    pub is_open: bool,
}

/// Whether a text is a number or a date.
pub fn is_value(text: &str) -> bool {
    let cell = Cell::new(Kind::Typed, text);
    !text.is_empty() && matches!(Profile::default().classify(cell), Family::Number | Family::Time)
}

impl Digits {
    /// More places than any decimal has.
    const ONLY_DOUBLE: Self = Self { whole: 0, places: 99, significant: 0, has_negative: false };

    /// `12.00` is a price, where `12.0` is how some programs write a whole number.
    #[inline(always)]
    fn meant_places(needed: u32, written: usize) -> u32 {
        if (2..=MAX_MEANT_PLACES as usize).contains(&written) { written as u32 } else { needed }
    }

    /// `plain` has a point, if any mark.
    #[inline]
    fn of(plain: &str) -> Option<Self> {
        let unsigned = plain.strip_prefix('-').unwrap_or(plain).as_bytes();
        let whole = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (end, exponent) = match unsigned[whole..].iter().position(|byte| byte | 0x20 == b'e') {
            Some(at) => {
                (whole + at, str::from_utf8(&unsigned[whole + at + 1..]).ok()?.parse::<i16>().ok()?)
            }
            None => (unsigned.len(), 0),
        };
        let written = if end == unsigned.len() { end.saturating_sub(whole + 1) } else { 0 };
        let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
        let Some(first) = unsigned[..end].iter().position(is_significant) else {
            return Some(Self { places: Self::meant_places(0, written), ..Self::default() });
        };
        let last = unsigned[..end].iter().rposition(is_significant)?;
        // The power of ten that a digit stands for.
        let power =
            |at: usize| whole as i64 - at as i64 - i64::from(at < whole) + i64::from(exponent);
        let (highest, lowest) = (power(first), power(last));
        (-300..300).contains(&highest).then_some(Self {
            whole: (highest + 1).max(0) as u32,
            places: Self::meant_places((-lowest).max(0) as u32, written),
            significant: (highest - lowest + 1) as u32,
            has_negative: unsigned.len() < plain.len(),
        })
    }

    /// For a short number that is no code, and has a point only if `may_have_point` and that cannot
    /// stand between thousands.
    #[inline(always)]
    fn of_plain(cell: Cell<'_>, may_have_point: bool) -> Option<Self> {
        let text = cell.text;
        let (digits, places) = cell.short_number().filter(|_| text.len() <= 15)?;
        let unsigned = &text[usize::from(text.starts_with('-'))..];
        let whole = (unsigned.len() - usize::from(places) - usize::from(places > 0)) as u32;
        if is_code(unsigned) || places > 0 && (places == 3 || !may_have_point) {
            return None;
        }
        let zeros = text.bytes().rev().take(places.into()).take_while(|&digit| digit == b'0');
        let places = Self::meant_places(u32::from(places) - zeros.count() as u32, places.into());
        Some(Self { whole, places, significant: whole + places, has_negative: digits < 0 })
    }

    #[inline]
    fn widen(&mut self, other: Self) {
        self.whole = self.whole.max(other.whole);
        self.places = self.places.max(other.places);
        self.significant = self.significant.max(other.significant);
        self.has_negative |= other.has_negative;
    }

    /// With room for later facts, since a column's type is for good.
    fn ty(self) -> Type {
        let Self { whole, places, significant, has_negative } = self;
        let decimal = |precision, scale: u32| Type::Decimal { precision, scale: scale as u8 };
        match (whole, places) {
            (..=18, 0) => Type::BigInt,
            (..=36, 0) => decimal(38, 0),
            (..=77, 0) if !has_negative => Type::Uint256,
            (..=76, 0) => Type::Int256,
            (_, 1..=MAX_MEANT_PLACES) if whole + places.max(2) <= 15 => decimal(18, places.max(2)),
            (_, 1..=MAX_MEANT_PLACES) if whole + places <= 36 => decimal(38, places.max(2)),
            _ if significant <= 17 => Type::Double,
            _ if whole + places <= 38 => decimal(38, places),
            _ => Type::Text,
        }
    }
}

impl Profile {
    #[inline(always)]
    pub fn see(&mut self, cell: Cell<'_>, row: u64) {
        // Most numbers are like one that has been seen, and can only need more digits.
        if self.bare_numbers > 0
            && cell.kind != Kind::Null
            && let Some(digits) = Digits::of_plain(cell, self.has_point || !cell.is_local())
        {
            self.digits.widen(digits);
            self.counts[Family::Number as usize] += 1;
        } else if !cell.is_missing() {
            self.look_at(cell, row);
        }
    }

    fn look_at(&mut self, cell: Cell<'_>, row: u64) {
        // Once it is plainly text, looking closer would change nothing.
        let texts = self.counts[Family::Text as usize];
        let is_text = texts > 16 && 2 * texts > self.values();
        let family = if is_text { Family::Text } else { self.classify(cell) } as usize;
        self.counts[family] += 1;
        self.firsts[family].get_or_insert_with(|| (row, quoted(cell.text)));
    }

    fn values(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.values() == 0
    }

    #[inline]
    fn classify(&mut self, cell: Cell<'_>) -> Family {
        let text = trim(cell.text);
        let is_time_like = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]);
        if !is_time_like && let Some(family) = self.number(Cell::new(cell.kind, text)) {
            return family;
        }
        // 20-11-45 may be a code, or have its year first.
        if !matches!(text.as_bytes(), [_, _, b'-', _, _, b'-', _, _])
            && let Ok(Some(moment)) = dates::moment(text, self)
        {
            let has_time = moment.days().is_none();
            self.has_time |= has_time
                || moment.days().is_some_and(|days| days * 86_400_000_000 != moment.micros());
            self.has_local_time |= has_time && !moment.has_offset();
            return if crate::schema::TIMESTAMPS.contains(&moment.micros()) {
                Family::Time
            } else {
                Family::Text
            };
        }
        if ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Family::Truth;
        }
        let Some(digits) = hex_digits(text).filter(|digits| digits.len() % 2 == 0) else {
            return Family::Text;
        };
        self.has_other_than_address |= digits.len() != 40;
        Family::Hex
    }

    /// `Text` for digits that are a code: a leading zero or plus would be lost in a number.
    #[inline]
    fn number(&mut self, cell: Cell<'_>) -> Option<Family> {
        let mut text = Cow::from(cell.text);
        if cell.kind == Kind::Float {
            let Some(shown) = numbers::as_shown(cell.text) else {
                self.digits.widen(Digits::ONLY_DOUBLE);
                self.code_like.get_or_insert_with(|| quoted(cell.text));
                self.bare_numbers += 1;
                return Some(Family::Number);
            };
            text = shown;
        }
        match self.bare_number(&text, cell.is_local(), None) {
            None if matches!(cell.kind, Kind::Typed | Kind::Quoted) => {
                let (bare, unit) = numbers::undress(&text);
                let family = self.bare_number(&bare, true, unit)?;
                self.bare_numbers += u64::from(unit.is_some() || text.starts_with('−'));
                self.is_open = true;
                unit.inspect(|&unit| self.prove(Convention::Unit(unit)));
                Some(family)
            }
            family => family.inspect(|_| self.bare_numbers += 1),
        }
    }

    #[inline]
    fn bare_number(&mut self, text: &str, is_local: bool, unit: Option<char>) -> Option<Family> {
        let digits = |plain: &str| match unit {
            None => Digits::of(plain),
            _ => Digits::of(&numbers::in_unit(plain, unit)),
        };
        let plain = match numbers::marked(text) {
            Marked::Neither => return None,
            _ if is_code(text) => return Some(Family::Text),
            _ if !is_local => text.into(),
            Marked::Either(plain) => plain,
            Marked::Only(mark, plain) => {
                self.prove(Convention::Mark(mark));
                plain
            }
            Marked::Both => {
                let ambiguous = self.ambiguous.get_or_insert_default();
                for (so_far, mark) in
                    ambiguous.iter_mut().zip([DecimalMark::Point, DecimalMark::Comma])
                {
                    so_far.widen(digits(&mark.plain(text)?)?);
                }
                self.has_ambiguous_comma |= text.contains(',');
                self.is_open = true;
                return Some(Family::Number);
            }
        };
        let digits = digits(&plain)?;
        if is_local && digits.places == 0 && text.contains([' ', 'e', 'E']) {
            self.code_like.get_or_insert_with(|| quoted(text));
        }
        self.digits.widen(digits);
        Some(Family::Number)
    }

    #[inline]
    fn prove(&mut self, convention: Convention) {
        if !self.proven.contains(&convention) {
            self.proven.push(convention);
            self.has_point |= convention == Convention::Mark(DecimalMark::Point);
            self.is_open |= convention != Convention::Mark(DecimalMark::Point);
        }
    }

    /// Takes in the profile of the rows that follow, below `rows` others.
    pub fn extend(&mut self, later: Self, rows: u64) {
        for (family, first) in later.firsts.into_iter().enumerate() {
            self.counts[family] += later.counts[family];
            let first = first.map(|(row, text)| (rows + row, text));
            self.firsts[family] = self.firsts[family].take().or(first);
        }
        self.digits.widen(later.digits);
        for (mark, digits) in later.ambiguous.into_iter().flatten().enumerate() {
            self.ambiguous.get_or_insert_default()[mark].widen(digits);
        }
        later.proven.into_iter().for_each(|convention| self.prove(convention));
        self.code_like = self.code_like.take().or(later.code_like);
        self.bare_numbers += later.bare_numbers;
        self.has_ambiguous_comma |= later.has_ambiguous_comma;
        self.has_time |= later.has_time;
        self.has_local_time |= later.has_local_time;
        self.has_other_than_address |= later.has_other_than_address;
        self.is_open |= later.is_open;
    }

    /// Whether the first row has a value of another family than all the others have, which are not
    /// text. `None` if the first row has nothing, or the column is text in any case.
    pub fn starts_oddly(&self) -> Option<bool> {
        let is_first = |at: &usize| self.firsts[*at].as_ref().is_some_and(|(row, _)| *row == 1);
        let first = (0..FAMILIES.len()).find(is_first)?;
        let most = self.counts[..Family::Text as usize].iter().max().filter(|&&most| most > 1)?;
        (most + 1 >= self.values()).then_some(self.counts[first] == 1)
    }

    /// If some of its numbers differ by decimal mark: whether any of those has a comma.
    pub fn doubt(&self) -> Option<bool> {
        let is_number = self.ty(DecimalMark::Point, false).0.sum().is_some();
        self.ambiguous.filter(|_| is_number).map(|_| self.has_ambiguous_comma)
    }

    /// Its type, and what a person should know of that choice, in words that follow the column's name.
    pub fn ty(&self, mark: DecimalMark, is_set: bool) -> (Type, Option<String>) {
        let text = |reason: &str| (Type::Text, Some(format!("is text, because {reason}")));
        let family = FAMILIES.into_iter().rev().max_by_key(|&each| self.counts[each as usize]);
        let others = FAMILIES.into_iter().filter(|&each| Some(each) != family);
        let odd = others.filter_map(|each| self.firsts[each as usize].as_ref()).min();
        let is_mixed =
            self.proven.iter().any(|one| self.proven.iter().any(|other| one.excludes(*other)));
        let mut digits = self.digits;
        self.ambiguous.inspect(|ambiguous| digits.widen(ambiguous[mark as usize]));
        match (family, odd) {
            _ if self.is_empty() => text("it has no values"),
            (None | Some(Family::Text), _) => (Type::Text, None),
            (_, Some((row, value))) => text(&format!("row {row} has {value}")),
            _ if is_set && self.proven.iter().any(|each| each.excludes(Convention::Mark(mark))) => {
                text("it has another decimal mark than the one that was set")
            }
            _ if is_mixed => text("it mixes decimal marks, orders of day and month, or units"),
            (Some(Family::Number), _) if self.bare_numbers == 0 => (Type::Text, None),
            (Some(Family::Number), _) if digits.ty() == Type::Text => {
                text("no type has all its digits")
            }
            (Some(Family::Number), _) => {
                let note = |value| format!("is read as numbers. Make it text if {value} is a code");
                (digits.ty(), self.code_like.as_ref().map(note))
            }
            (Some(Family::Time), _) if !self.has_time => (Type::Date, None),
            (Some(Family::Time), _) => {
                let note = "has times with no offset, which are taken as UTC";
                (Type::Timestamp, self.has_local_time.then(|| note.into()))
            }
            (Some(Family::Truth), _) => (Type::Boolean, None),
            (Some(Family::Hex), _) if self.has_other_than_address => (Type::Bytes, None),
            (Some(Family::Hex), _) => (Type::Address, None),
        }
    }
}

/// 00420, a telephone number or an IP address.
#[inline]
fn is_code(number: &str) -> bool {
    match number.as_bytes() {
        [b'0', b'0'..=b'9', ..] => true,
        [b'+', rest @ ..] => rest.len() > 6 && !rest.iter().any(|byte| b".,".contains(byte)),
        bytes => bytes.len() > 12 && number.parse::<std::net::Ipv4Addr>().is_ok(),
    }
}

/// Takes any reading of a date. Which is right is for the reader to say, once the type is known.
impl Spelling for Profile {
    fn plain_number<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        Ok(text.into())
    }

    fn date_order(&mut self, readings: Readings) -> Result<DateOrder> {
        self.is_open = true;
        let Readings::Only(order) = readings else { return Ok(DateOrder::Dmy) };
        self.prove(Convention::Order(order));
        Ok(order)
    }

    fn first_year(&mut self) -> Result<u16> {
        self.is_open = true;
        Ok(2000)
    }
}
