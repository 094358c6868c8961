//! Sequences of 64-bit integers, bit-packed against a frame of reference.
//!
//! ```text
//! sequence: 0, frame of the values  |  1, first i64, frame of the differences
//! frame:    width u8, base i64, and unless width is 0: step u64, codes of `width` bits
//! value =   base + code × step, wrapping
//! ```

use super::bytes::{Reader, malformed};
use crate::error::Result;

const VALUES: u8 = 0;
const DIFFERENCES: u8 = 1;

pub fn encode(values: &[i64], out: &mut Vec<u8>) {
    let differences = |values: &[i64]| -> Vec<_> {
        values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect()
    };
    let plain = Frame::of(values);
    let is_smaller = |rising: &Frame| {
        rising.packed_bytes(values.len().saturating_sub(1)) + 8 < plain.packed_bytes(values.len())
    };
    // The first differences cannot need more bits than all do, and usually rule them out.
    if is_smaller(&Frame::of(&differences(&values[..values.len().min(256)])))
        && let differences = differences(values)
        && let rising = Frame::of(&differences)
        && is_smaller(&rising)
    {
        out.push(DIFFERENCES);
        out.extend(values[0].to_le_bytes());
        rising.write(&differences, out);
    } else {
        out.push(VALUES);
        plain.write(values, out);
    }
}

pub fn decode(reader: &mut Reader<'_>, count: usize) -> Result<Vec<i64>> {
    let mut values = Vec::with_capacity(count);
    match reader.byte()? {
        VALUES => read_frame(reader, count, &mut values)?,
        DIFFERENCES if count > 0 => {
            values.push(i64::from_le_bytes(reader.array()?));
            read_frame(reader, count - 1, &mut values)?;
            let mut total = 0_i64;
            for value in &mut values {
                total = total.wrapping_add(*value);
                *value = total;
            }
        }
        _ => return Err(malformed("an integer encoding is unknown")),
    }
    Ok(values)
}

struct Frame {
    base: i64,
    step: u64,
    width: u32,
}

impl Frame {
    fn of(values: &[i64]) -> Self {
        let first = values.first().copied().unwrap_or(0);
        let (base, most) = values
            .iter()
            .fold((first, first), |(least, most), &value| (least.min(value), most.max(value)));
        let range = most.abs_diff(base);
        // A common divisor makes whole seconds as small in microseconds as in seconds.
        let mut step = range.max(1);
        for value in values {
            if step == 1 {
                break;
            }
            step = greatest_common_divisor(value.abs_diff(base), step);
        }
        Self { base, step, width: u64::BITS - (range / step).leading_zeros() }
    }

    fn packed_bytes(&self, count: usize) -> usize {
        (count * self.width as usize).div_ceil(8)
    }

    fn write(&self, values: &[i64], out: &mut Vec<u8>) {
        out.push(self.width as u8);
        out.extend(self.base.to_le_bytes());
        if self.width == 0 {
            return;
        }
        out.extend(self.step.to_le_bytes());
        let (mut pending, mut bits) = (0_u128, 0);
        for value in values {
            let offset = value.abs_diff(self.base);
            let code = if self.step == 1 { offset } else { offset / self.step };
            pending |= u128::from(code) << bits;
            bits += self.width;
            if bits >= 64 {
                out.extend((pending as u64).to_le_bytes());
                (pending, bits) = (pending >> 64, bits - 64);
            }
        }
        out.extend(&pending.to_le_bytes()[..bits.div_ceil(8) as usize]);
    }
}

fn read_frame(reader: &mut Reader<'_>, count: usize, values: &mut Vec<i64>) -> Result<()> {
    let width = usize::from(reader.byte()?);
    let base = i64::from_le_bytes(reader.array()?);
    if width == 0 {
        values.extend(std::iter::repeat_n(base, count));
        return Ok(());
    }
    if width > 64 {
        return Err(malformed("an integer is wider than 64 bits"));
    }
    let step = u64::from_le_bytes(reader.array()?);
    // Padding lets every code be read with one whole load.
    let codes = [reader.take((count * width).div_ceil(8))?, &[0; 16]].concat();
    let mask = u64::MAX >> (64 - width);
    let value = |code: u64| base.wrapping_add_unsigned((code & mask).wrapping_mul(step));
    let starts = (0..count).map(|index| (&codes[index * width / 8..], index * width % 8));
    if width <= 57 {
        values
            .extend(starts.map(|(at, bit)| value(u64::from_le_bytes(at.as_chunks().0[0]) >> bit)));
    } else {
        let wide = |at: &[u8], bit| (u128::from_le_bytes(at.as_chunks().0[0]) >> bit) as u64;
        values.extend(starts.map(|(at, bit)| value(wide(at, bit))));
    }
    Ok(())
}

fn greatest_common_divisor(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
