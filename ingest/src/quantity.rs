//! Kubernetes quantities, in exact integers.

use stowage_solver::model::Amounts;

use crate::Error;
use crate::error::quoted;

/// Thousandths of a unit: the precision at which the API server stores a quantity.
pub(crate) type Millis = u128;

const MAX: Millis = Amounts::MAX as Millis * 1000;
/// As many digits as leave room to multiply by `Ei`.
const MANTISSA_LIMIT: u128 = 10u128.pow(19);

/// Reads a quantity such as `250m` or `8Gi`: millicores for `cpu`, else bytes or units, rounded up.
pub fn parse_quantity(resource: &str, text: &str) -> Result<u64, Error> {
    millis(text).map(|millis| amount(resource, millis)).map_err(|message| Error::invalid("", message))
}

pub(crate) fn amount(resource: &str, millis: Millis) -> u64 {
    let amount = match u64::try_from(millis) {
        _ if resource == Amounts::CPU => millis,
        Ok(small) => small.div_ceil(1000).into(),
        Err(_) => millis.div_ceil(1000),
    };
    amount.min(Amounts::MAX.into()) as u64
}

/// Rounds up, and stops at the largest quantity, as Kubernetes does.
pub(crate) fn millis(text: &str) -> Result<Millis, String> {
    let trimmed = text.trim();
    let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
    let end = unsigned.bytes().position(|b| !b.is_ascii_digit() && b != b'.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (Some((mantissa, scale)), Some((shift, power))) = (decimal(number), multiplier(suffix)) else {
        return Err(format!("{} is not a quantity{}", quoted(text), hint(number, suffix)));
    };
    if mantissa > 0 && trimmed.starts_with('-') {
        return Err(format!("{} is negative", quoted(text)));
    }
    let (value, power) = (mantissa << shift, scale + power + 3);
    let ten_to = |power: i64| u32::try_from(power).ok().and_then(|power| 10u128.checked_pow(power));
    Ok(match power {
        _ if value == 0 => 0,
        0.. => ten_to(power).and_then(|factor| value.checked_mul(factor)).map_or(MAX, |v| v.min(MAX)),
        _ => ten_to(-power).map_or(1, |divisor| value.div_ceil(divisor)).min(MAX),
    })
}

/// A mantissa and its power of ten. Digits that do not fit round it up.
fn decimal(number: &str) -> Option<(u128, i64)> {
    let (mut mantissa, mut scale, mut fraction, mut dropped) = (0u128, 0, false, false);
    for byte in number.bytes() {
        if byte == b'.' {
            if std::mem::replace(&mut fraction, true) {
                return None;
            }
        } else if mantissa < MANTISSA_LIMIT {
            mantissa = mantissa * 10 + u128::from(byte - b'0');
            scale -= i64::from(fraction);
        } else {
            dropped |= byte != b'0';
            scale += i64::from(!fraction);
        }
    }
    (number.len() > usize::from(fraction)).then_some((mantissa + u128::from(dropped), scale))
}

/// A suffix as powers of two and of ten.
fn multiplier(suffix: &str) -> Option<(u32, i64)> {
    let rank = |letters: &[u8], letter| letters.iter().position(|l| l == letter).map(|at| at as u32 + 1);
    match suffix.as_bytes() {
        [] => Some((0, 0)),
        [small @ (b'm' | b'u' | b'n')] => Some((0, -3 * i64::from(rank(b"mun", small)?))),
        [letter] => Some((0, 3 * i64::from(rank(b"kMGTPE", letter)?))),
        [letter, b'i'] => Some((10 * rank(b"KMGTPE", letter)?, 0)),
        [b'e' | b'E', ..] => Some((0, suffix[1..].parse::<i32>().ok()?.into())),
        _ => None,
    }
}

fn hint(number: &str, suffix: &str) -> String {
    let unit = suffix.trim().to_ascii_uppercase();
    match unit.trim_end_matches('B').trim_end_matches('I') {
        _ if decimal(number).is_none() || number.len() > 20 => "; write it like 250m, 2 or 8Gi".into(),
        "K" => format!("; write {number}Ki (binary) or {number}k (decimal)"),
        letter @ ("M" | "G" | "T" | "P" | "E") => {
            format!("; write {number}{letter}i (binary) or {number}{letter} (decimal)")
        }
        _ if suffix.starts_with(',') => "; write a point for decimals, and no thousands separators".into(),
        _ => "; write it like 250m, 2 or 8Gi".into(),
    }
}
